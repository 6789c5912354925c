"""Reads STL, OBJ, DAE, GLB, PLY and other mesh files through trimesh."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from synthgen.bodies.mesh import GREY, Mesh, area_vectors, merge_by_texture
from synthgen.bodies.sources import record_file
from synthgen.errors import InputError
from synthgen.images import check_image_size, pillow_limit, to_rgb

FORMATS = (".stl", ".obj", ".dae", ".glb", ".gltf", ".ply", ".off", ".3mf")
MAX_TEXTURE_SIDE = 1024  # Pixels. Larger textures are scaled down, since every worker holds them all in memory.

_MAX_TRIANGLES = 1_000_000  # In one link or object. This bounds the time and the memory that simplifying takes.
_MAX_DISTANCE_FROM_ORIGIN = 10_000  # In lengths of the mesh itself. Rays and drawing have only single precision.
_Z_UP_FROM_Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_GAMMA = 2.2  # Approximates the sRGB curve.

# A binary STL is a header, a four-byte count of triangles, and the triangles. These are sizes in bytes.
_STL_HEADER = 80
_STL_PREAMBLE = 84
_STL_TRIANGLE = 50
_STL_SNIFFED = 512  # A zero byte in this much of the file, after the header, shows that it is not text.

# Unhandled, its warnings about bump maps and the like reach the terminal as tracebacks.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


class EmptyMeshError(InputError):
    """A mesh file is whole, and holds no triangles."""


class _RecordingResolver(trimesh.resolvers.FilePathResolver):
    """Finds the files that a mesh file refers to, such as its materials, textures and buffers."""

    def get(self, name: str) -> bytes:
        """Return a referenced file's bytes, and record it as one of the model's sources."""
        content = super().get(name)
        record_file(Path(self.parent, name.strip()), content)
        return content


@pillow_limit.lifted()  # trimesh opens the textures, and silently drops one that Pillow refuses.
def read_meshes(path: Path, color: tuple[int, ...] = GREY, gltf_y_up: bool = False) -> list[Mesh]:
    """Return the file's meshes, in its own frame. Those that bring no colour get `color`.

    COLLADA's unit is applied. Its up axis is not: RViz ignores it too. `gltf_y_up` turns glTF from y up to z up.
    A file that is whole and has no triangles raises `EmptyMeshError`.
    """
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: not a mesh format that can be read. Convert it to one of {', '.join(FORMATS)}.")
    if suffix == ".stl":
        _check_stl(path)
    record_file(path)
    meshes = _convert_scene(_load_scene(path), path, color)
    check_triangle_count(sum(len(mesh.faces) for mesh in meshes), str(path))
    meshes = [mesh for mesh in meshes if area_vectors(mesh.triangles).any()]
    if not meshes:
        raise EmptyMeshError(f"{path}: holds no triangles. It may be truncated, or a point cloud.")
    if gltf_y_up and suffix in (".glb", ".gltf"):
        meshes = [mesh.moved(_Z_UP_FROM_Y_UP) for mesh in meshes]
    _check_near_origin(meshes, path)
    return meshes


def read_in_metres(path: Path, unit: float) -> tuple[Mesh, ...]:
    """Read a file that is one rigid object, whose coordinates count `unit` metres each. Return one mesh a texture."""
    scaling = np.diag([unit, unit, unit, 1.0])
    return merge_by_texture([mesh.moved(scaling) for mesh in read_meshes(path)])


def check_triangle_count(count: int, where: str) -> None:
    """Raise an error that begins with `where` if `count` triangles are too many for one link or object."""
    if count > _MAX_TRIANGLES:
        raise InputError(
            f"{where}: {count:,} triangles, and a link or an object may have {_MAX_TRIANGLES:,}. "
            "Export it with a coarser tolerance, or decimate it."
        )


def texture_array(image: Image.Image) -> np.ndarray:
    """Return an image as an (h, w, 3) uint8 texture, scaled down to `MAX_TEXTURE_SIDE` if it is larger."""
    check_image_size(image, "A mesh's texture")
    image = to_rgb(image)
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.array(image)


def _check_stl(path: Path) -> None:
    """Check a binary STL's size. trimesh takes a truncated one for an ASCII file with nothing in it."""
    with path.open("rb") as file:
        start = file.read(_STL_SNIFFED)
    is_binary = len(start) >= _STL_PREAMBLE and b"\0" in start[_STL_HEADER:]
    if not is_binary:
        return
    count = int.from_bytes(start[_STL_HEADER:_STL_PREAMBLE], "little")
    size = path.stat().st_size
    if size != _STL_PREAMBLE + _STL_TRIANGLE * count:
        raise InputError(f"{path}: truncated or damaged: {count:,} triangles do not fit {size:,} bytes.")
    check_triangle_count(count, str(path))


def _check_near_origin(meshes: list[Mesh], path: Path) -> None:
    corners = np.vstack([mesh.bounds for mesh in meshes])
    distance = np.abs(corners).max() / np.ptp(corners, axis=0).max()
    if distance > _MAX_DISTANCE_FROM_ORIGIN:
        raise InputError(f"{path}: lies {distance:,.0f} times its own length from its origin. Move it to the origin.")


def _load_scene(path: Path) -> Any:
    try:
        # The resolver is told to follow `../textures/a.png`, which robot packages are full of.
        resolver = _RecordingResolver(str(path), allow_anywhere=True)
        return trimesh.load_scene(path, file_type=path.suffix.lower()[1:], resolver=resolver, process=False)
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{path}: cannot be read, and may be truncated ({error!r}).") from error


def _convert_scene(scene: Any, path: Path, color: tuple[int, ...]) -> list[Mesh]:
    """Return a mesh in the file's frame for each node of a trimesh scene that has triangles."""
    suffix = path.suffix.lower()
    meshes = []
    for node in sorted(scene.graph.nodes_geometry):
        file_from_node, name = scene.graph[node]
        geometry = scene.geometry[name]
        if not isinstance(geometry, trimesh.Trimesh) or not len(geometry.faces):
            continue
        if not np.isfinite(geometry.vertices).all() or geometry.faces.max() >= len(geometry.vertices):
            raise InputError(f"{path}: has vertices that are missing or not numbers.")
        metres = trimesh.units.unit_conversion(geometry.units or "m", "m") if suffix == ".dae" else 1.0
        mesh = _convert_geometry(geometry, color, is_linear=suffix in (".glb", ".gltf"))
        meshes.append(mesh.moved(np.diag([metres, metres, metres, 1.0]) @ file_from_node))
    return meshes


def _convert_geometry(geometry: Any, color: tuple[int, ...], is_linear: bool) -> Mesh:
    """Convert a trimesh with its colours or texture. `is_linear` says that colours are linear, as in glTF, not sRGB."""
    mesh = Mesh.plain(geometry.vertices, geometry.faces, color)
    visual = geometry.visual
    if visual.kind == "vertex":
        mesh.colors[:] = _to_srgb(visual.vertex_colors, is_linear)
    elif visual.kind == "face":  # Colours belong to vertices here, so each face gets three vertices of its own.
        mesh = Mesh.plain(mesh.triangles.reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))
        mesh.colors[:] = np.repeat(_to_srgb(visual.face_colors, is_linear), 3, axis=0)
    elif visual.kind == "texture":
        mesh = _apply_material(mesh, visual, is_linear)
    return mesh


def _apply_material(mesh: Mesh, visual: Any, is_linear: bool) -> Mesh:
    """Fill in the mesh's uv and colours from trimesh's `TextureVisuals`, and return it with its texture, if any."""
    has_uv = visual.uv is not None and len(visual.uv) == len(mesh.vertices)
    if has_uv:
        mesh.uv[:] = np.nan_to_num(visual.uv[:, :2])
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # Where an OBJ has uv and no material, trimesh makes one up, with a 2x2 grey image.
    if image is not None and image.size == (2, 2) and image.format is None:
        return mesh
    if image is None or not has_uv:
        mesh.colors[:] = _to_srgb(material.main_color, is_linear)
        return mesh
    factor = getattr(material, "baseColorFactor", None)
    mesh.colors[:] = 255 if factor is None else _to_srgb(factor, is_linear)
    return replace(mesh, image=texture_array(image))


def _to_srgb(colors: Any, is_linear: bool) -> np.ndarray:
    """Return (..., 3) uint8 sRGB for RGB or RGBA colours from 0 to 255."""
    values = np.asarray(colors)[..., :3] / 255
    if is_linear:
        values = values ** (1 / _GAMMA)
    return np.round(255 * values).astype(np.uint8)
