"""Meshes and textures on the GPU. Each is uploaded when first drawn, and then only reused."""

import functools
from pathlib import Path
from typing import Any

import cv2
import gpu
import numpy as np
import simplejpeg

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.bodies.shape import Look
from synthgen.geometry.transforms import unit, vectors
from synthgen.render.raster.atlas import atlas


def batch(faces: np.ndarray | None, **attributes: np.ndarray) -> Any:
    layout = gpu.types.GPUVertFormat()
    for name, values in attributes.items():
        layout.attr_add(id=name, comp_type="F32", len=values.shape[1], fetch_mode="FLOAT")
    vertices = gpu.types.GPUVertBuf(layout, len(attributes["position"]))
    for name, values in attributes.items():
        vertices.attr_fill(name, np.ascontiguousarray(values, np.float32))
    if faces is None:
        return gpu.types.GPUBatch(type="TRIS", buf=vertices)
    indices = gpu.types.GPUIndexBuf(type="TRIS", seq=np.ascontiguousarray(faces, np.int32))
    return gpu.types.GPUBatch(type="TRIS", buf=vertices, elem=indices)


def screen_grid(cells: int) -> Any:
    steps = np.linspace(-1, 1, cells + 1)
    grid = Mesh.grid(vectors(steps[:, None], steps, 0.0))
    return batch(grid.faces, position=grid.vertices)


class Meshes:
    def __init__(self) -> None:
        self.shaded = functools.cache(self._shaded)
        self.outline = functools.cache(self._outline)
        self.exact = functools.cache(self._exact)

    @staticmethod
    def _shaded(level: Level, own: bool) -> Any:
        looks = {"color": level.colors / 255, "uv": level.uv} if own else {}
        return batch(level.faces, position=level.vertices, normal=np.column_stack([level.normals, level.axes]), **looks)

    @staticmethod
    def _outline(level: Level) -> Any:
        first, merged = distinct_rows(level.vertices)
        return batch(merged[level.faces], position=level.vertices[first])

    @staticmethod
    def _exact(mesh: Mesh, with_normals: bool) -> Any:
        if not with_normals:
            return batch(mesh.faces, position=mesh.vertices)
        normals = np.repeat(unit(area_vectors(mesh.triangles)), 3, axis=0)
        return batch(None, position=mesh.triangles.reshape(-1, 3), normal=normals)


def uploaded(pixels: np.ndarray) -> Any:
    """Of (H, W, 3) uint8. Blender takes only floats."""
    floats = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) * np.float32(1 / 255)
    return gpu.types.GPUTexture(
        pixels.shape[1::-1], format="RGBA8", data=gpu.types.Buffer("FLOAT", floats.shape, floats)
    )


def picture(path: Path) -> Any:
    return uploaded(simplejpeg.decode_jpeg(path.read_bytes()))


def texture(path: Path) -> Any:
    return uploaded(atlas(simplejpeg.decode_jpeg(path.read_bytes())))


def own_texture(look: Look) -> Any:
    return uploaded(atlas(look.pixels))
