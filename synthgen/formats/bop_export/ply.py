"""Turns an object's meshes, with their colours or texture, into one PLY file as BOP's toolkit reads it."""

from dataclasses import replace

import numpy as np
import trimesh

from synthgen.bodies.mesh import Mesh, concatenate_meshes
from synthgen.bodies.surface_match import texels_at


def merge_for_ply(meshes: tuple[Mesh, ...]) -> Mesh:
    """Return one mesh. A PLY file names at most one texture, so meshes that need more get colours at their vertices."""
    first = meshes[0]
    if len(meshes) == 1 and first.image is not None and (first.colors == first.colors[0]).all():
        tinted = np.rint(first.colors[0] / 255 * first.image).astype(np.uint8)
        return replace(first, image=tinted).welded()
    return concatenate_meshes([_bake_texture(mesh) for mesh in meshes]).welded()


def encode_ply(vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray | None = None) -> bytes:
    """Return an ASCII PLY file with normals, and with the (n, 3) `colors` of the vertices if they are given."""
    return _export(trimesh.Trimesh(vertices, faces, vertex_colors=colors, process=False))


def encode_textured_ply(vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray, texture_name: str) -> bytes:
    """Return an ASCII PLY file with the comment and the properties by which BOP's toolkit finds a texture."""
    # trimesh itself would call them `s` and `t`.
    attributes = {"texture_u": uv[:, 0].astype(np.float32), "texture_v": uv[:, 1].astype(np.float32)}
    content = _export(trimesh.Trimesh(vertices, faces, vertex_attributes=attributes, process=False))
    return content.replace(b"element vertex", f"comment TextureFile {texture_name}\nelement vertex".encode(), 1)


def _export(mesh: trimesh.Trimesh) -> bytes:
    return bytes(mesh.export(file_type="ply", vertex_normal=True, encoding="ascii"))


def _bake_texture(mesh: Mesh) -> Mesh:
    """Return the mesh with its texture, if it has one, multiplied into the colours of its vertices."""
    colors = mesh.colors
    if mesh.image is not None:
        colors = (colors / 255 * texels_at(mesh.image, mesh.uv)).astype(np.uint8)
    return Mesh(mesh.vertices, mesh.faces, colors, np.zeros_like(mesh.uv))
