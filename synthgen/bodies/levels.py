"""Levels of detail, each with its measured distance from the full mesh."""

from dataclasses import dataclass, fields

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.bodies.stored import stored
from synthgen.geometry.transforms import length, unit

FINEST = 200_000  # triangles in the first level, at most
_COARSEST = 150
_RATIO = 0.7
_PROBES = 6000
_QUANTILE = 0.99  # of the probes' distances: all but specks too small to cover a pixel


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
    from synthgen.bodies.surface import outer_faces

    full = mesh if len(mesh.faces) <= FINEST else _simplified(mesh, FINEST, with_looks)
    outer = Mesh.plain(full.vertices, outer_faces(full))
    built = [_level(outer, mesh if with_looks else None, 0.0)]
    count = len(full.faces)
    while (count := int(count * _RATIO)) >= _COARSEST:
        coarse = _simplified(full, count, with_looks)
        if not len(coarse.faces) or len(coarse.faces) > count / _RATIO**2:
            break
        coarse = Mesh.plain(coarse.vertices, outer_faces(coarse))
        error = max(_distance(outer, coarse), _distance(coarse, full))
        if len(coarse.faces) < 0.9 * len(built[-1].faces):
            # The simplifier's error does not always grow, and a finer level that is no better is useless.
            built = [level for level in built if level.error < error]
            built.append(_level(coarse, mesh if with_looks else None, error))
    return built


def _simplified(mesh: Mesh, count: int, keep_seams: bool) -> Mesh:
    import fast_simplification

    # Its thresholds are absolute, and suit a mesh some hundreds of units across.
    scale = 300 / length(np.ptp(mesh.bounds, axis=0))
    vertices, faces = fast_simplification.simplify(
        mesh.vertices * scale, mesh.faces, target_count=count, agg=6.5, preserve_border=keep_seams
    )
    solid = length(area_vectors(vertices[faces])) > 1e-9
    return Mesh.plain(vertices / scale, faces[solid])


def _distance(source: Mesh, target: Mesh) -> float:
    from synthgen.bodies.surface import closest

    points, face = source.sample(_PROBES)
    found, _ = closest(target, points, unit(area_vectors(source.triangles))[face])
    return float(np.quantile(length(found - points), _QUANTILE))


def _level(outer: Mesh, looks: Mesh | None, error: float) -> Level:
    from synthgen.bodies.surface import corner_normals

    triangles = outer.triangles
    corners = triangles.reshape(-1, 3)
    normals = corner_normals(outer.vertices, outer.faces).reshape(-1, 3)
    axes = np.repeat(np.abs(area_vectors(triangles)).argmax(axis=1), 3)
    colors, uv = np.full((len(corners), 3), 255.0), np.zeros((len(corners), 2))
    if looks is not None:
        colors, uv = _looks_at_corners(looks, triangles)
    keys = np.column_stack([outer.faces.ravel(), np.round(normals * 30), axes, colors // 8, np.round(uv * 1024)])
    first, merged = distinct_rows(keys)
    return Level(
        error,
        corners[first].astype(np.float32),
        merged.reshape(-1, 3).astype(np.int32),
        normals[first].astype(np.float32),
        axes[first].astype(np.uint8),
        np.round(colors[first]).astype(np.uint8),
        uv[first].astype(np.float32),
    )


def _looks_at_corners(looks: Mesh, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colour and uv of `looks` at each corner, taken just inside its triangle to stay off seams."""
    from trimesh.triangles import points_to_barycentric

    from synthgen.bodies.surface import closest

    inside = (0.99 * triangles + 0.01 * triangles.mean(axis=1, keepdims=True)).reshape(-1, 3)
    found, face = closest(looks, inside, np.repeat(unit(area_vectors(triangles)), 3, axis=0))
    at_corner = found + triangles.reshape(-1, 3) - inside
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = points_to_barycentric(looks.triangles[face], at_corner)
    weights = np.nan_to_num(weights, nan=1 / 3).clip(0, 1)[..., None] + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    source = looks.faces[face]
    return (looks.colors[source] * weights).sum(axis=1), (looks.uv[source] * weights).sum(axis=1)
