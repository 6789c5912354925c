"""Meshes and textures on the GPU. Each is uploaded when first drawn, and then only reused."""

from pathlib import Path
from typing import Any

import cv2
import gpu
import numpy as np
import simplejpeg

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import Mesh, distinct_rows
from synthgen.bodies.shape import Drawable
from synthgen.geometry.transforms import stack_components
from synthgen.render.raster.atlas import build_atlas
from synthgen.render.weak_cache import weak_cache


class GpuMeshes:
    """Caches a GPUBatch for each way in which a mesh is drawn."""

    def __init__(self) -> None:
        self.shaded = weak_cache(_upload_shaded)
        self.positions_only = weak_cache(_upload_positions)


def screen_triangle() -> Any:
    """Return a GPUBatch of one triangle that covers the viewport."""
    return upload_triangles(None, position=np.array([[-1, -1, 0], [3, -1, 0], [-1, 3, 0]]))


def screen_grid(cells: int) -> Any:
    """Return a GPUBatch that covers the viewport with `cells` by `cells` squares."""
    steps = np.linspace(-1, 1, cells + 1)
    grid = Mesh.grid(stack_components(steps[:, None], steps, 0.0))
    return upload_triangles(grid.faces, position=grid.vertices)


def upload_background(path: Path) -> Any:
    """Return a GPUTexture of a JPEG file, without mip levels."""
    return _upload_pixels(simplejpeg.decode_jpeg(path.read_bytes()))


def upload_texture(path: Path) -> Any:
    """Return a GPUTexture with the atlas of a JPEG file."""
    return _upload_pixels(build_atlas(simplejpeg.decode_jpeg(path.read_bytes())))


def upload_model_texture(look: Drawable) -> Any:
    """Return a GPUTexture with the atlas of a texture from a model's file."""
    return _upload_pixels(build_atlas(look.pixels))


def _upload_pixels(pixels: np.ndarray) -> Any:
    """Upload (H, W, 3) uint8 pixels. Blender takes only floats."""
    height, width = pixels.shape[:2]
    floats = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) * np.float32(1 / 255)
    return gpu.types.GPUTexture((width, height), format="RGBA8", data=gpu.types.Buffer("FLOAT", floats.shape, floats))


def _upload_shaded(level: Level, with_model_look: bool) -> Any:
    """For the colour image. A normal's fourth component is the axis along which the texture is projected."""
    attributes = {"position": level.vertices, "normal": np.column_stack([level.normals, level.axes])}
    if with_model_look:
        attributes["color"] = level.colors / 255
        attributes["uv"] = level.uv
    return upload_triangles(level.faces, **attributes)


def _upload_positions(level: Level) -> Any:
    """For shadows. Vertices that differ only in their normals are merged."""
    distinct, inverse = distinct_rows(level.vertices)
    return upload_triangles(inverse[level.faces], position=level.vertices[distinct])


def upload_triangles(faces: np.ndarray | None, **attributes: np.ndarray) -> Any:
    """Return a GPUBatch with (n, k) vertex attributes. Without faces, every three vertices are a triangle."""
    vertex_format = gpu.types.GPUVertFormat()
    for name, values in attributes.items():
        vertex_format.attr_add(id=name, comp_type="F32", len=values.shape[1], fetch_mode="FLOAT")
    vertices = gpu.types.GPUVertBuf(vertex_format, len(attributes["position"]))
    for name, values in attributes.items():
        vertices.attr_fill(name, np.ascontiguousarray(values, np.float32))
    if faces is None:
        return gpu.types.GPUBatch(type="TRIS", buf=vertices)
    indices = gpu.types.GPUIndexBuf(type="TRIS", seq=np.ascontiguousarray(faces, np.int32))
    return gpu.types.GPUBatch(type="TRIS", buf=vertices, elem=indices)
