"""Makes Blender meshes with the attributes that a CyclesMaterial reads."""

from typing import Any

import bpy
import numpy as np

from synthgen.bodies.levels import Level
from synthgen.bodies.outside import deduplicate_faces

_SIDE_OFFSET = 0.37  # Repeats. It is arbitrary, and keeps the textures of a box's sides from mirroring one another.
# A face is textured along the two axes that it does not face. These are u's and v's, by the axis that it faces.
_U_AXES = np.array([1, 0, 0])
_V_AXES = np.array([2, 2, 1])


def make_mesh(level: Level, has_model_look: bool) -> Any:
    """Return a mesh to be drawn in the colours of its file, or else with box mapping."""
    # Rays see both sides of a face, and would be caught between the two copies of a doubled one.
    faces, two_sided = deduplicate_faces(level)
    mesh = bpy.data.meshes.new("mesh")
    mesh.vertices.add(len(level.vertices))
    mesh.loops.add(faces.size)
    mesh.polygons.add(len(faces))
    mesh.vertices.foreach_set("co", level.vertices.ravel())
    mesh.loops.foreach_set("vertex_index", faces.ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, 3, dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.materials.append(None)
    _add_attribute(mesh, "custom_normal", "POINT", level.normals)

    # The prefix keeps Cycles from taking `uv` and `color` for its own attributes.
    _add_attribute(mesh, "mesh_one_sided", "FACE", ~two_sided)
    tangents = _uv_tangents(level, faces) if has_model_look else _box_tangents(level, faces)
    for name, values in zip(("tangent", "bitangent"), tangents, strict=True):
        _add_attribute(mesh, f"mesh_{name}", "FACE", values)
    for name, values in _vertex_attributes(level, has_model_look).items():
        _add_attribute(mesh, f"mesh_{name}", "POINT", values)
    return mesh


def _add_attribute(mesh: Any, name: str, domain: str, values: np.ndarray) -> None:
    kind, field = ("FLOAT", "value") if values.ndim == 1 else ("FLOAT_VECTOR", "vector")
    mesh.attributes.new(name, kind, domain).data.foreach_set(field, values.astype(np.float32).ravel())


def _vertex_attributes(level: Level, has_model_look: bool) -> dict[str, np.ndarray]:
    """Return (n, 3) arrays by name: the file's own `uv` and `color`, or else the `u` and `v` of box mapping.

    The coordinate u is the dot product of `u` with (x's scale, y's scale, 1), where the scales are in repeats. For v,
    they are the scales of z and of y.
    """
    if has_model_look:
        return {"uv": np.pad(level.uv, ((0, 0), (0, 1))), "color": level.colors / 255}
    x, y, z = level.vertices.T
    faces_x = level.axes == 0
    faces_y = level.axes == 1
    faces_z = level.axes == 2
    return {
        "u": np.column_stack([x * ~faces_x, y * faces_x, _SIDE_OFFSET * faces_x]),
        "v": np.column_stack([z * ~faces_z, y * faces_z, _SIDE_OFFSET * faces_y]),
    }


def _box_tangents(level: Level, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m, 3) directions in which u and v grow on each face, under box mapping."""
    facing = level.axes[faces[:, 0]]
    return np.eye(3)[_U_AXES[facing]], np.eye(3)[_V_AXES[facing]]


def _uv_tangents(level: Level, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m, 3) directions, of any length, in which the file's u and v grow on each face."""
    first_edge, second_edge = (level.vertices[faces[:, corner]] - level.vertices[faces[:, 0]] for corner in (1, 2))
    first_u, first_v = (level.uv[faces[:, 1]] - level.uv[faces[:, 0]]).T[..., None]
    second_u, second_v = (level.uv[faces[:, 2]] - level.uv[faces[:, 0]]).T[..., None]
    determinant = first_u * second_v - second_u * first_v
    inverse = np.divide(1, determinant, out=np.zeros_like(determinant), where=np.abs(determinant) > 1e-20)
    tangents = (first_edge * second_v - second_edge * first_v) * inverse
    bitangents = (second_edge * first_u - first_edge * second_u) * inverse
    return tangents, bitangents
