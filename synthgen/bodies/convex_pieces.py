"""Covers a mesh with a few convex pieces, which is what a physics engine can collide.

Planes cut the surface into patches, and each piece is the convex hull of one patch. So the pieces hold the whole
surface, whether or not it is closed, and they err only by filling hollows. The piece that fills most is cut next. In
the end, neighbours are merged where that fills no more.
"""

import heapq
import itertools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

_SURFACE_SAMPLES = 20_000  # The distance to the nearest of them bounds the distance to the surface.
_PROBES = 200  # On a piece's hull, where its depth above the surface is measured.
_ESCAPE_RAYS = 6  # From each probe. If none escapes, the probe is inside the solid, or out of anything's reach.
_FACE_PLANES = 5  # A cut is tried along this many of a patch's largest flat faces.
_TRIAL_TRIANGLES = 250  # A cut is tried on this many of a patch's triangles.
_NEAR_FACES = 3  # Of a hull. A point's distance is measured to those that it is highest above.
_NORMAL_STEPS = 200  # Faces can lie in one plane if their normals agree to one part in this many.
# No cut of a ring gains anything at first. A cut must gain this share of the excess to beat the one that halves it.
_MIN_GAIN = 0.05
_NEGLIGIBLE_DEPTH = 0.02  # In tolerances. A piece's excess is negligible if, over the whole hull, it is this thin.
_MAX_COUNTED_AREA = (
    1e6  # Of that hull, in square tolerances. A long conveyor's details matter as much as a short one's.
)
_EPSILON = 0.004  # In tolerances. A point that is nearer to a plane lies on it.
_MIN_THICKNESS = 0.2  # In tolerances. A flat piece is thickened to this, since it needs a volume.


@dataclass(frozen=True, eq=False)
class _Piece:
    """The convex hull of a patch of the surface."""

    triangles: np.ndarray  # (m, 3, 3) the patch
    vertices: np.ndarray  # (k, 3) of the hull
    excess: float  # The volume that the hull adds outside the solid, beyond the tolerance.
    deepest: np.ndarray  # (3,) the point of the hull that is farthest from the surface
    inward: np.ndarray  # (3,) the direction from there to the surface


def convex_pieces(mesh: Mesh, tolerance: float, max_pieces: int) -> list[np.ndarray]:
    """Return the (k, 3) vertices of each of at most `max_pieces` pieces. The mesh's faces must point out.

    A hollow that is shallower than `tolerance` is filled. A convex mesh is one piece.
    """
    centre = mesh.bounds.mean(axis=0)
    cutter = _Cutter(Mesh.plain((mesh.vertices - centre) / tolerance, mesh.faces))
    pieces = cutter.merge(cutter.cut(max_pieces))
    return [piece.vertices * tolerance + centre for piece in pieces]


def thinned_hull(vertices: np.ndarray, tolerance: float) -> np.ndarray:
    """Return few of a hull's (k, 3) vertices, such that none of the others is over `tolerance` outside their hull."""
    from trimesh.triangles import closest_point  # It is slow to import, and workers seldom need it.

    centred = (vertices - vertices.mean(axis=0)) / tolerance
    whitened, _, _ = np.linalg.svd(centred, full_matrices=False)  # However flat the hull, these points are round.
    directions = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
    kept = np.unique((whitened @ directions.T).argmax(axis=0))
    while True:
        hull = ConvexHull(centred[kept], qhull_options="QJ")
        heights = centred @ hull.equations[:, :3].T + hull.equations[:, 3]
        outside = np.setdiff1d(np.flatnonzero(heights.max(axis=1) > _EPSILON), kept)
        # Beyond a sharp edge, a vertex is much further from the hull than from the planes of its faces.
        faces = np.argsort(-heights[outside], axis=1)[:, :_NEAR_FACES]
        points = np.repeat(centred[outside], faces.shape[1], axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            closest = closest_point(hull.points[hull.simplices[faces.ravel()]], points)
        distances = np.nan_to_num(length(closest - points), nan=np.inf).reshape(faces.shape).min(axis=1)
        if not (distances > 1).any():
            return vertices[kept]
        farthest_first = np.argsort(-distances)[: (distances > 1).sum()]
        _, first_of_face = np.unique(faces[farthest_first, 0], return_index=True)
        kept = np.union1d(kept, outside[farthest_first[first_of_face]])


class _Cutter:
    """Cuts and merges the pieces of one mesh, whose unit of length is the tolerance."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._samples = cKDTree(mesh.sample(_SURFACE_SAMPLES)[0], balanced_tree=False, compact_nodes=False)
        self._rng = np.random.default_rng(0)
        self._scatter = unit(self._rng.normal(size=(_ESCAPE_RAYS, _PROBES, 3)))
        self._negligible = _NEGLIGIBLE_DEPTH * min(_hull_of(mesh.vertices).area, _MAX_COUNTED_AREA)

    def cut(self, max_pieces: int) -> list[_Piece]:
        """Cut the worst piece in two, until all are good enough or there are `max_pieces`."""
        pieces = [self._measure(self._mesh.triangles, self._mesh.vertices)]
        finished: list[_Piece] = []
        while pieces and len(pieces) + len(finished) < max_pieces:
            worst = max(pieces, key=lambda piece: piece.excess)
            if worst.excess <= self._negligible:
                break
            pieces.remove(worst)
            halves = _split(worst.triangles, *self._best_plane(worst))
            if all(len(half) for half in halves):
                pieces += [self._measure(half, half.reshape(-1, 3)) for half in halves]
            else:
                finished.append(worst)
        return pieces + finished

    def merge(self, pieces: list[_Piece]) -> list[_Piece]:
        """Merge pieces that touch, for as long as that adds a negligible excess."""
        alive = dict(enumerate(pieces))
        new_ids = itertools.count(len(pieces))
        queue: list[tuple[float, int, int, _Piece]] = []

        def consider(first_id: int, second_id: int) -> None:
            first = alive[first_id]
            second = alive[second_id]
            if _bounds_touch(first.vertices, second.vertices):
                union = self._measure(np.empty((0, 3, 3)), np.vstack([first.vertices, second.vertices]))
                added = union.excess - first.excess - second.excess
                if added <= self._negligible:
                    heapq.heappush(queue, (added, first_id, second_id, union))

        for pair in itertools.combinations(alive, 2):
            consider(*pair)
        while queue:
            _, first_id, second_id, union = heapq.heappop(queue)
            if first_id in alive and second_id in alive:
                del alive[first_id], alive[second_id]
                others = list(alive)
                union_id = next(new_ids)
                alive[union_id] = union
                for other_id in others:
                    consider(other_id, union_id)
        return list(alive.values())

    def _measure(self, triangles: np.ndarray, points: np.ndarray) -> _Piece:
        """Return the piece that is the hull of (n, 3) points, with how far it stands out from the surface."""
        hull = _hull_of(points)
        probes, faces = Mesh.plain(hull.points, hull.simplices).sample(_PROBES)
        normals = hull.equations[faces, :3]
        origins = probes + _MIN_THICKNESS * normals
        # A ray is exact above a face, where the nearest sample may be some way off.
        depths, _ = self._mesh.cast(origins, -normals)
        depths -= _MIN_THICKNESS

        suspects = np.flatnonzero(depths > 1)
        directions = normals[suspects] + self._scatter[:, suspects]
        starts = np.broadcast_to(origins[suspects], directions.shape)
        is_blocked = self._mesh.blocks(starts.reshape(-1, 3), directions.reshape(-1, 3))
        exposed = suspects[~is_blocked.reshape(_ESCAPE_RAYS, -1).all(axis=0)]
        vertices = hull.points[hull.vertices]
        if not len(exposed):
            return _Piece(triangles, vertices, 0.0, probes[0], -normals[0])

        distances, nearest = self._samples.query(probes[exposed])
        depths = np.minimum(depths[exposed], distances)
        excess = np.maximum(depths - 1, 0).sum() * hull.area / _PROBES
        worst = depths.argmax()
        deepest = probes[exposed[worst]]
        return _Piece(triangles, vertices, float(excess), deepest, unit(self._samples.data[nearest[worst]] - deepest))

    def _best_plane(self, piece: _Piece) -> tuple[np.ndarray, float]:
        """Return the normal and the offset of the cut whose halves have the smallest hulls."""
        triangles = piece.triangles
        if len(triangles) > _TRIAL_TRIANGLES:
            areas = length(area_vectors(triangles))
            order = np.argsort(-areas / self._rng.exponential(size=len(areas)))  # Large ones are the likeliest.
            triangles = triangles[order[:_TRIAL_TRIANGLES]]

        _, principal_axes = np.linalg.eigh(np.cov(piece.vertices.T))
        normals = [piece.inward, *np.eye(3), *principal_axes.T]
        planes = [(normal, float(normal @ piece.deepest)) for normal in normals]
        planes.append((principal_axes[:, -1], float(principal_axes[:, -1] @ piece.vertices.mean(axis=0))))
        planes += _face_planes(piece)

        volumes = np.full(len(planes), np.inf)
        for index, plane in enumerate(planes):
            halves = _split(triangles, *plane)
            if all(len(half) for half in halves):
                volumes[index] = sum(_hull_of(half.reshape(-1, 3)).volume for half in halves)
        volumes[0] -= _MIN_GAIN * piece.excess
        return planes[volumes.argmin()]


def _face_planes(piece: _Piece) -> list[tuple[np.ndarray, float]]:
    """Return the planes of a patch's largest flat faces that pass through its hull. They cut a CAD part exactly."""
    areas = area_vectors(piece.triangles)
    normals = unit(areas)
    offsets = dot(normals, piece.triangles[:, 0])
    first, plane_of_face = distinct_rows(np.round(np.column_stack([normals * _NORMAL_STEPS, offsets])))
    largest = first[np.argsort(-np.bincount(plane_of_face, length(areas)), kind="stable")[:_TRIAL_TRIANGLES]]
    heights = (piece.vertices @ normals[largest].T).max(axis=0) - offsets[largest]
    return [(normals[face], float(offsets[face])) for face in largest[heights > 2 * _MIN_THICKNESS][:_FACE_PLANES]]


def _split(triangles: np.ndarray, normal: np.ndarray, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m, 3, 3) triangles below a plane and those above it. One that lies in it goes to its solid's side."""
    heights = triangles @ normal - offset
    reaches_above = (heights > _EPSILON).any(axis=1)
    reaches_below = (heights < -_EPSILON).any(axis=1)
    is_crossing = reaches_above & reaches_below
    is_above = reaches_above & ~is_crossing
    in_plane = np.flatnonzero(~reaches_above & ~reaches_below)
    is_above[in_plane] = area_vectors(triangles[in_plane]) @ normal < 0

    # Turn each crossing triangle so that its first corner is alone on its side.
    sides = heights[is_crossing] > 0
    is_tip_above = sides.sum(axis=1) == 1
    order = ((sides == is_tip_above[:, None]).argmax(axis=1)[:, None] + np.arange(3)) % 3
    rows = np.flatnonzero(is_crossing)[:, None]
    tip, left, right = triangles[rows, order].transpose(1, 0, 2)
    tip_height, left_height, right_height = heights[rows, order].T[..., None]
    left_cut = tip + (left - tip) * tip_height / (tip_height - left_height)
    right_cut = tip + (right - tip) * tip_height / (tip_height - right_height)
    fragments = np.concatenate(
        [
            np.stack([tip, left_cut, right_cut], axis=1),
            np.stack([left_cut, left, right], axis=1),
            np.stack([left_cut, right, right_cut], axis=1),
        ]
    )
    is_fragment_above = np.concatenate([is_tip_above, ~is_tip_above, ~is_tip_above])
    has_area = length(area_vectors(fragments)) > _EPSILON**2
    below = np.concatenate([triangles[~is_above & ~is_crossing], fragments[~is_fragment_above & has_area]])
    above = np.concatenate([triangles[is_above], fragments[is_fragment_above & has_area]])
    return below, above


def _hull_of(points: np.ndarray) -> ConvexHull:
    """Return the hull of (n, 3) points, thickened along each axis on which they are flat."""
    centred = points - points.mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    for axis in axes.T[np.ptp(centred @ axes, axis=0) < _MIN_THICKNESS / 2]:
        points = np.vstack([points - axis * _MIN_THICKNESS / 2, points + axis * _MIN_THICKNESS / 2])
    return ConvexHull(points, qhull_options="QJ")


def _bounds_touch(first: np.ndarray, second: np.ndarray) -> bool:
    gaps = np.maximum(first.min(axis=0) - second.max(axis=0), second.min(axis=0) - first.max(axis=0))
    return bool(gaps.max() < _MIN_THICKNESS)
