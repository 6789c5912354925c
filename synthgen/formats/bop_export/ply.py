"""Turns an object's meshes, with their colours or texture, into one PLY file as BOP's toolkit reads it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import orjson

from synthgen.bodies.mesh import Mesh, Surface, area_vectors, concatenate_meshes, merge_by_texture
from synthgen.bodies.texels import texels_at
from synthgen.geometry.transforms import unit

_NORMAL_DECIMALS = 4


def merge_for_ply(meshes: tuple[Mesh, ...]) -> Mesh:
    """Return one mesh. A PLY file names at most one texture, so meshes that need more get colours at their vertices."""
    meshes = merge_by_texture([replace(mesh, surface=Surface()) for mesh in meshes])  # A PLY file has no finishes.
    first = meshes[0]
    if len(meshes) == 1 and first.image is not None and (first.colors == first.colors[0]).all():
        tinted = np.rint(first.colors[0] / 255 * first.image).astype(np.uint8)
        return replace(first, image=tinted).welded()
    return concatenate_meshes([_bake_texture(mesh) for mesh in meshes]).welded()


def encode_ply(vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray | None = None) -> bytes:
    """Return an ASCII PLY file with normals, and with the (n, 3) `colors` of the vertices if they are given."""
    if colors is None:
        return _encode(vertices, faces)
    return _encode(vertices, faces, properties=["uchar red", "uchar green", "uchar blue"], values=colors)


def encode_textured_ply(vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray, texture_name: str) -> bytes:
    """Return an ASCII PLY file with the comment and the properties by which BOP's toolkit finds a texture."""
    properties = ["float texture_u", "float texture_v"]
    return _encode(vertices, faces, properties, uv.astype(np.float32), comments=[f"TextureFile {texture_name}"])


def _encode(
    vertices: np.ndarray,
    faces: np.ndarray,
    properties: Sequence[str] = (),
    values: np.ndarray | None = None,
    comments: Sequence[str] = (),
) -> bytes:
    """Return the file. The (n, k) `values` are those of the k further `properties` of the vertices."""
    header = [
        "ply",
        "format ascii 1.0",
        *(f"comment {comment}" for comment in comments),
        f"element vertex {len(vertices)}",
        *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")),
        *(f"property {typed_name}" for typed_name in properties),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header",
    ]
    areas = np.repeat(area_vectors(vertices.take(faces, axis=0)), 3, axis=0)
    normals = unit(np.column_stack([np.bincount(faces.ravel(), column, len(vertices)) for column in areas.T]))
    vertex_text = _as_text(np.hstack([vertices, normals.round(_NORMAL_DECIMALS)]).astype(np.float32))
    if values is not None:
        vertex_text = b"\n".join(
            map(b" ".join, zip(vertex_text.split(b"\n"), _as_text(values).split(b"\n"), strict=True))
        )
    face_text = _as_text(np.column_stack([np.full(len(faces), 3), faces]))
    return b"\n".join(["\n".join(header).encode(), vertex_text, face_text, b""])


def _as_text(table: np.ndarray) -> bytes:
    """Return a line for each row. orjson writes numbers ten times as fast as NumPy or Python do, and as exactly."""
    rows = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY)
    return rows[2:-2].replace(b"],[", b"\n").replace(b",", b" ")


def _bake_texture(mesh: Mesh) -> Mesh:
    """Return the mesh with its texture, if it has one, multiplied into the colours of its vertices."""
    colors = mesh.colors
    if mesh.image is not None:
        colors = (colors / 255 * texels_at(mesh.image, mesh.uv)).astype(np.uint8)
    return Mesh(mesh.vertices, mesh.faces, colors, np.zeros_like(mesh.uv))
