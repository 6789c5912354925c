"""Arrays as Blender images."""

from typing import Any

import bpy
import numpy as np


def image_from_array(pixels: np.ndarray, colorspace: str) -> Any:
    """From (h, w, 3) uint8 with the top row first; Blender keeps the bottom row first."""
    image = bpy.data.images.new("own", pixels.shape[1], pixels.shape[0], alpha=True)
    image.colorspace_settings.name = colorspace
    rgba = np.pad(pixels[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=255)
    image.pixels.foreach_set((rgba / np.float32(255)).ravel())
    return image
