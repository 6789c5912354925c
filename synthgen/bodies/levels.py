"""Levels of detail of a mesh, each with its measured distance from the full mesh."""

from dataclasses import dataclass, fields, replace

import numpy as np

from synthgen.bodies.cache import cached_arrays, is_cached
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows

# A larger mesh is brought down to this many triangles for its first level, as far as its seams allow.
_MAX_FACES = 200_000
_LARGE_MESH_FACES = 1500  # A larger mesh is searched sparsely for the faces that show. No shipped mesh is larger.
_MIN_FACES = 40  # Fewer triangles would save next to nothing in drawing.

# A level has at most this share of the triangles of the one before. Measuring a level is slow, so only the small ones,
# which are drawn most often, lie close together.
_LARGE_LEVEL_RATIO = 0.45
_SMALL_LEVEL_RATIO = 0.82
_SMALL_LEVEL_FACES = 4000
_MAX_VISIBLE_RATIO = 0.9  # The same share among visible triangles. A level that lost only buried ones is no gain.

_CODE = [f"bodies/{name}.py" for name in ("deviation", "levels", "mesh", "simplify", "surface")]  # That makes levels.
_NORMAL_STEPS = 30  # Corners share a vertex if their normals agree to one part in this many, or about 2 degrees.


@dataclass(frozen=True, eq=False)
class Level:
    """One level of detail, ready to draw: its triangles face out, and its vertices are split at creases and seams."""

    error: float  # How far it is from the full mesh, in metres.
    vertices: np.ndarray  # (n, 3) float32
    faces: np.ndarray  # (m, 3) int32
    normals: np.ndarray  # (n, 3) float32
    axes: np.ndarray  # (n,) The axis that each vertex's faces are most nearly square to, for box mapping.
    colors: np.ndarray  # (n, 3) uint8
    uv: np.ndarray  # (n, 2) float32


_ARRAY_FIELDS = [field.name for field in fields(Level) if field.name != "error"]


def levels_of_detail(
    mesh: Mesh, keep_appearance: bool = False, quick: bool = False, finest_only: bool = False
) -> tuple[Level, ...]:
    """Return the levels of detail of a welded mesh, finest first. They are cached on disk.

    `keep_appearance` keeps the mesh's colours, its uv and their seams. `finest_only` takes a tenth of the time.
    `quick` means the same, except that the other levels are returned too if the cache has them.
    """
    key = f"{mesh.digest} {keep_appearance}"
    finest_only = finest_only or (quick and not is_cached("levels", key, _CODE))
    if finest_only:
        key += " finest"
    arrays = cached_arrays("levels", key, lambda: _pack(_build_levels(mesh, keep_appearance, finest_only)), _CODE)
    return _unpack(arrays)


def _pack(built: list[Level]) -> dict[str, np.ndarray]:
    arrays = {"errors": np.array([level.error for level in built])}
    for index, level in enumerate(built):
        for name in _ARRAY_FIELDS:
            arrays[f"{index}_{name}"] = getattr(level, name)
    return arrays


def _unpack(arrays: dict[str, np.ndarray]) -> tuple[Level, ...]:
    unpacked = []
    for index, error in enumerate(arrays["errors"]):
        level_arrays = {name: arrays[f"{index}_{name}"] for name in _ARRAY_FIELDS}
        unpacked.append(Level(error=float(error), **level_arrays))
    return tuple(unpacked)


def _build_levels(mesh: Mesh, keep_appearance: bool, finest_only: bool) -> list[Level]:
    """Simplify the mesh step by step, and measure and keep those steps that are far enough apart."""
    from synthgen.bodies.deviation import ProbedSurface, geometric_error, texture_error
    from synthgen.bodies.simplify import simplify_progressively
    from synthgen.bodies.surface import outer_faces

    is_large = len(mesh.faces) > _LARGE_MESH_FACES
    steps = simplify_progressively(mesh, keep_appearance)
    if len(mesh.faces) > _MAX_FACES:
        for coarse in steps:
            mesh = coarse
            if len(mesh.faces) <= _MAX_FACES:
                break

    outer = replace(mesh, faces=outer_faces(mesh, is_large))
    finest = _make_level(outer, error=0.0)
    built = [finest]
    if finest_only:
        return built

    full = ProbedSurface(outer)
    face_count = len(mesh.faces)
    for coarse in steps:
        if len(coarse.faces) < _MIN_FACES:
            break
        ratio = _SMALL_LEVEL_RATIO if face_count < _SMALL_LEVEL_FACES else _LARGE_LEVEL_RATIO
        if len(coarse.faces) > face_count * ratio:
            continue
        face_count = len(coarse.faces)
        outer = replace(coarse, faces=outer_faces(coarse, is_large))
        if len(outer.faces) >= _MAX_VISIBLE_RATIO * len(built[-1].faces):
            continue

        surface = ProbedSurface(outer)
        sliding = texture_error(full, surface) if keep_appearance else 0.0
        error = max(geometric_error(full, surface), sliding)
        if np.isinf(error):
            break
        # The error does not always grow, and a finer level that is no better is useless.
        better = [level for level in built[1:] if level.error < error]
        built = [finest, *better, _make_level(outer, error)]
    return built


def _make_level(outer: Mesh, error: float) -> Level:
    """Give normals to a mesh that faces out, splitting each vertex whose corners differ in normal or mapping axis."""
    from synthgen.bodies.surface import corner_normals

    corners = outer.faces.ravel()
    normals = corner_normals(outer.vertices, outer.faces).reshape(-1, 3)
    face_axes = np.abs(area_vectors(outer.triangles)).argmax(axis=1)
    axes = np.repeat(face_axes, 3)
    first_corner, vertex_of_corner = distinct_rows(np.column_stack([corners, np.round(normals * _NORMAL_STEPS), axes]))
    source_vertices = corners[first_corner]
    return Level(
        error=error,
        vertices=outer.vertices[source_vertices].astype(np.float32),
        faces=vertex_of_corner.reshape(-1, 3).astype(np.int32),
        normals=normals[first_corner].astype(np.float32),
        axes=axes[first_corner].astype(np.uint8),
        colors=outer.colors[source_vertices],
        uv=outer.uv[source_vertices].astype(np.float32),
    )
