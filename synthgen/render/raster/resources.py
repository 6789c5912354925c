"""Uploads triangles and textures to the GPU."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import gpu
import numpy as np
import simplejpeg
from PIL import Image

from synthgen.render.raster.atlas import atlas_uniform, build_atlas


@dataclass(frozen=True)
class Atlas:
    """A texture's mip levels on the GPU."""

    texture: Any  # A GPUTexture.
    uniform: tuple[float, float, float, float]  # The shaders' `atlas`.
    mean: tuple[float, ...]  # Of each of four channels, from 0 to 1.


def screen_triangle() -> Any:
    """Return a GPUBatch of one triangle that covers the viewport."""
    return upload_triangles(None, position=np.array([[-1, -1, 0], [3, -1, 0], [-1, 3, 0]]))


def upload_background(path: Path) -> Any:
    """Return a GPUTexture of a JPEG file, without mip levels."""
    return upload_pixels(simplejpeg.decode_jpeg(path.read_bytes(), "RGBA"))


def upload_texture(path: Path) -> Atlas:
    """Return the atlas of a JPEG file."""
    return upload_atlas(simplejpeg.decode_jpeg(path.read_bytes(), "RGBA"))


def upload_surface_map(path: Path) -> Atlas:
    """Return the atlas of a PNG file with four channels."""
    with Image.open(path) as image:
        return upload_atlas(np.asarray(image))


def upload_atlas(pixels: np.ndarray) -> Atlas:
    """Return the atlas of (H, W, 3) or (H, W, 4) uint8 pixels."""
    texture = upload_pixels(build_atlas(pixels))
    mean = tuple(channel / 255 for channel in cv2.mean(pixels))
    return Atlas(texture, atlas_uniform(texture.width, texture.height), mean)


def upload_pixels(pixels: np.ndarray) -> Any:
    """Return a GPUTexture of (H, W, 3) or (H, W, 4) uint8 pixels. Blender takes only floats."""
    height, width, channels = pixels.shape
    if channels == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    floats = pixels * np.float32(1 / 255)
    return gpu.types.GPUTexture((width, height), format="RGBA8", data=gpu.types.Buffer("FLOAT", floats.shape, floats))


def upload_triangles(faces: np.ndarray | None, **attributes: np.ndarray) -> Any:
    """Return a GPUBatch with (n, k) vertex attributes. Without faces, every three vertices are a triangle."""
    vertices = upload_vertices(**attributes)
    if faces is None:
        return gpu.types.GPUBatch(type="TRIS", buf=vertices)
    return index_batch(vertices, faces)


def upload_vertices(**attributes: np.ndarray) -> Any:
    """Return a GPUVertBuf with (n, k) attributes, one of which is `position`."""
    vertex_format = gpu.types.GPUVertFormat()
    for name, values in attributes.items():
        vertex_format.attr_add(id=name, comp_type="F32", len=values.shape[1], fetch_mode="FLOAT")
    vertices = gpu.types.GPUVertBuf(vertex_format, len(attributes["position"]))
    for name, values in attributes.items():
        vertices.attr_fill(name, np.ascontiguousarray(values, np.float32))
    return vertices


def index_batch(vertices: Any, faces: np.ndarray) -> Any:
    """Return a GPUBatch of (m, 3) faces on a GPUVertBuf, which other batches may share."""
    indices = gpu.types.GPUIndexBuf(type="TRIS", seq=np.ascontiguousarray(faces, np.int32))
    return gpu.types.GPUBatch(type="TRIS", buf=vertices, elem=indices)
