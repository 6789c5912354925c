"""Reads STL, OBJ, DAE, GLB, PLY and other mesh files through trimesh."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from synthgen.bodies.mesh import GREY, Mesh, area_vectors, by_texture
from synthgen.bodies.sources import record_file
from synthgen.errors import InputError
from synthgen.images import check_size, pillow_limit, rgb

MOST_TRIANGLES = 1_000_000
_FARTHEST = 10_000  # lengths of a mesh from its origin. Rays and drawing have single precision
LARGEST_TEXTURE = 1024
FORMATS = (".stl", ".obj", ".dae", ".glb", ".gltf", ".ply", ".off", ".3mf")

# Unhandled, its warnings about bump maps and the like reach the terminal as tracebacks.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


class _RecordingResolver(trimesh.resolvers.FilePathResolver):
    """Finds the files that a mesh file refers to, such as its materials, textures and buffers."""

    def get(self, name: str) -> bytes:
        content = super().get(name)
        record_file(Path(self.parent, name.strip()), content)
        return content


@pillow_limit.lifted()  # trimesh opens the textures, and silently drops one that Pillow refuses.
def read_meshes(path: Path, color: tuple[int, ...] = GREY) -> list[Mesh]:
    """The file's meshes, in its own frame. Those that bring no colour get `color`.

    COLLADA's unit is applied. Its up axis, and glTF's, are not: RViz ignores them too.
    """
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: not a mesh format that can be read. Convert it to one of {', '.join(FORMATS)}.")
    if suffix == ".stl":
        _check_stl(path)
    record_file(path)
    try:
        # The resolver is told to follow `../textures/a.png`, which robot packages are full of.
        resolver = _RecordingResolver(str(path), allow_anywhere=True)
        scene = trimesh.load_scene(path, file_type=suffix[1:], resolver=resolver, process=False)
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{path}: cannot be read, and may be truncated ({error!r}).") from error
    meshes = []
    for node in sorted(scene.graph.nodes_geometry):
        matrix, name = scene.graph[node]
        geometry = scene.geometry[name]
        if isinstance(geometry, trimesh.Trimesh) and len(geometry.faces):
            if not np.isfinite(geometry.vertices).all() or geometry.faces.max() >= len(geometry.vertices):
                raise InputError(f"{path}: has vertices that are missing or not numbers.")
            metres = trimesh.units.unit_conversion(geometry.units or "m", "m") if suffix == ".dae" else 1.0
            mesh = _with_looks(geometry, color, linear=suffix in (".glb", ".gltf"))
            meshes.append(mesh.moved(np.diag([metres, metres, metres, 1.0]) @ matrix))
    check_triangle_count(sum(len(mesh.faces) for mesh in meshes), str(path))
    if not (meshes := [mesh for mesh in meshes if area_vectors(mesh.triangles).any()]):
        raise InputError(f"{path}: holds no triangles. It may be truncated, or a point cloud.")
    whole = np.vstack([mesh.bounds for mesh in meshes])
    if (away := np.abs(whole).max() / np.ptp(whole, axis=0).max()) > _FARTHEST:
        raise InputError(f"{path}: lies {away:,.0f} times its own length from its origin. Move it to the origin.")
    return meshes


def read_in_metres(path: Path, unit: float) -> tuple[Mesh, ...]:
    """A file that is one rigid object, whose coordinates count `unit` metres each."""
    return by_texture([mesh.moved(np.diag([unit, unit, unit, 1.0])) for mesh in read_meshes(path)])


def check_triangle_count(count: int, what: str) -> None:
    if count > MOST_TRIANGLES:
        raise InputError(
            f"{what}: {count:,} triangles, and a link or an object may have {MOST_TRIANGLES:,}. "
            "Export it with a coarser tolerance, or decimate it."
        )


def _check_stl(path: Path) -> None:
    """trimesh takes a truncated binary STL for an ASCII one with nothing in it."""
    with path.open("rb") as file:
        head = file.read(512)
    if len(head) >= 84 and b"\0" in head[80:]:
        count, size = int.from_bytes(head[80:84], "little"), path.stat().st_size
        if size != 84 + 50 * count:
            raise InputError(f"{path}: truncated or damaged: {count:,} triangles do not fit {size:,} bytes.")
        check_triangle_count(count, str(path))


def texture_array(image: Image.Image) -> np.ndarray:
    check_size(image, "A mesh's texture")
    image = rgb(image)
    image.thumbnail((LARGEST_TEXTURE, LARGEST_TEXTURE))
    return np.array(image)


def _with_looks(geometry: Any, color: tuple[int, ...], linear: bool) -> Mesh:
    """`linear` says that the file's colours are in linear light, as glTF's are, and not in sRGB."""

    def srgb(colors: Any) -> np.ndarray:
        values = np.asarray(colors)[..., :3] / 255
        return np.round(255 * (values ** (1 / 2.2) if linear else values)).astype(np.uint8)

    mesh = Mesh.plain(geometry.vertices, geometry.faces, color)
    visual = geometry.visual
    if visual.kind == "vertex":
        mesh.colors[:] = srgb(visual.vertex_colors)
    elif visual.kind == "face":
        mesh = Mesh.plain(mesh.triangles.reshape(-1, 3), np.arange(mesh.faces.size).reshape(-1, 3))
        mesh.colors[:] = np.repeat(srgb(visual.face_colors), 3, axis=0)
    elif visual.kind == "texture":
        material = visual.material
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        has_uv = visual.uv is not None and len(visual.uv) == len(mesh.vertices)
        if has_uv:
            mesh.uv[:] = np.nan_to_num(visual.uv[:, :2])
        # Where an OBJ has uv and no material, trimesh makes one up, with a 2x2 grey image.
        made_up = image is not None and image.size == (2, 2) and image.format is None
        if has_uv and image is not None and not made_up:
            factor = getattr(material, "baseColorFactor", None)
            mesh.colors[:] = 255 if factor is None else srgb(factor)
            return Mesh(mesh.vertices, mesh.faces, mesh.colors, mesh.uv, texture_array(image))
        if not made_up:
            mesh.colors[:] = srgb(material.main_color)
    return mesh
