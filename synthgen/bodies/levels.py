"""Levels of detail, each with its measured distance from the full mesh."""

from dataclasses import dataclass, fields, replace

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.bodies.stored import stored

FINEST = 200_000  # triangles that a larger mesh is brought down to for its first level, as far as its seams allow
_COARSEST = 40
_OFTEN_DRAWN = 4000  # triangles, below which levels lie closer together


@dataclass(frozen=True, eq=False)
class Level:
    """Triangles ready to draw: facing out, with vertices split at creases and seams."""

    error: float  # metres
    vertices: np.ndarray  # (n, 3) float32
    faces: np.ndarray  # (m, 3) int32
    normals: np.ndarray  # (n, 3) float32
    axes: np.ndarray  # (n,) the axis that each vertex's faces are most nearly square to, for box mapping
    colors: np.ndarray  # (n, 3) uint8
    uv: np.ndarray  # (n, 2) float32


def levels(mesh: Mesh, with_looks: bool = False) -> tuple[Level, ...]:
    """Ever coarser versions of a welded mesh. `with_looks` keeps its colours, uv and their seams."""
    names = [field.name for field in fields(Level)]

    def build() -> dict[str, np.ndarray]:
        return {
            f"{i}_{name}": getattr(level, name) for i, level in enumerate(_build(mesh, with_looks)) for name in names
        }

    arrays = stored("levels", f"{mesh.digest} {with_looks}", build)
    return tuple(
        Level(float(arrays[f"{i}_error"]), *(arrays[f"{i}_{name}"] for name in names[1:]))
        for i in range(len(arrays) // len(names))
    )


def _build(mesh: Mesh, with_looks: bool) -> list[Level]:
    from synthgen.bodies.deviation import Surface, deviation, slip
    from synthgen.bodies.simplify import collapsing
    from synthgen.bodies.surface import outer_faces

    coarser = collapsing(mesh, with_looks)
    while len(mesh.faces) > FINEST and (following := next(coarser, None)):
        mesh = following
    count, full = len(mesh.faces), Surface(replace(mesh, faces=outer_faces(mesh)))
    built = [_level(full.mesh, 0.0)]
    for coarse in coarser:
        if len(coarse.faces) < _COARSEST:
            break
        if len(coarse.faces) > count * (0.82 if count < _OFTEN_DRAWN else 0.45):
            continue
        count, coarse = len(coarse.faces), replace(coarse, faces=outer_faces(coarse))
        if len(coarse.faces) < 0.9 * len(built[-1].faces):
            surface = Surface(coarse)
            error = max(deviation(full, surface), slip(full, surface) if with_looks else 0.0)
            if np.isinf(error):
                break
            # The error does not always grow, and a finer level that is no better is useless.
            built = [built[0], *(level for level in built[1:] if level.error < error), _level(coarse, error)]
    return built


def _level(outer: Mesh, error: float) -> Level:
    from synthgen.bodies.surface import corner_normals

    corners = outer.faces.ravel()
    normals = corner_normals(outer.vertices, outer.faces).reshape(-1, 3)
    axes = np.repeat(np.abs(area_vectors(outer.triangles)).argmax(axis=1), 3)
    first, merged = distinct_rows(np.column_stack([corners, np.round(normals * 30), axes]))
    return Level(
        error,
        outer.vertices[corners[first]].astype(np.float32),
        merged.reshape(-1, 3).astype(np.int32),
        normals[first].astype(np.float32),
        axes[first].astype(np.uint8),
        outer.colors[corners[first]],
        outer.uv[corners[first]].astype(np.float32),
    )
