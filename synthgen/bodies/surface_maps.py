"""Packs a material's normal, roughness and metallic maps into the one RGBA picture that the engines read.

Red and green are the normal's x and y, as (value - 128) / 127, with x along u and y along v, which points up. Blue is a
factor on the material's roughness, and alpha is one on its metallic value.
"""

import numpy as np
from PIL import Image

FLAT = 128  # The value of a normal's x or y that is zero.
NORMAL_STEPS = 127  # From there to one.


def pack_surface_map(
    size: tuple[int, int], normals: np.ndarray | None, roughness: np.ndarray | None, metallic: np.ndarray | None
) -> np.ndarray:
    """Return an (h, w, 4) uint8 surface map of this width and height.

    `normals` is a uint8 normal map in OpenGL's convention, and the other two are uint8 greys. Each may have any size.
    """
    width, height = size
    packed = np.full((height, width, 4), (FLAT, FLAT, 255, 255), np.uint8)
    normal_x, normal_y = (None, None) if normals is None else (normals[..., 0], normals[..., 1])
    for channel, values in enumerate([normal_x, normal_y, roughness, metallic]):
        if values is not None:
            packed[..., channel] = Image.fromarray(values).resize(size, Image.Resampling.BILINEAR)
    return packed


def scale_normals(normals: np.ndarray, factors: tuple[float, float]) -> np.ndarray:
    """Return the (h, w, 2) x and y of a uint8 normal map, each multiplied by its factor."""
    scaled = (normals[..., :2] - np.float32(FLAT)) * np.array(factors, np.float32)
    return np.rint(scaled + FLAT).clip(0, 255).astype(np.uint8)
