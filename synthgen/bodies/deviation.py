"""Measures how far a simplified mesh, and its texture, deviate from the full one."""

import numpy as np
from scipy.spatial import cKDTree

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces
from synthgen.bodies.simplify import COLOR_TOLERANCE
from synthgen.geometry.transforms import dot, length, unit

_PROBE_COUNT = 6000  # Points at which a distance is measured. More find smaller defects, and take longer.
_QUANTILE = 0.99  # Of the probes' distances. It leaves out only specks that are too small to cover a pixel.
# Even a speck may stand out by only this many times the reported error, since a needle is little of a tool's surface.
_MAX_PROTRUSION = 3
_MAX_COLOR_ERROR = 2 * COLOR_TOLERANCE  # Of 255. It leaves room for the changes of successive collapses to add up.

# Exact distances are slow, so they are found only for the points that a rough measure puts farthest away.
_EXACT_ONE_IN = 6  # Of the probes.
_EXACT_VERTICES = _PROBE_COUNT // 20
_NEIGHBOURS = 4  # Nearby samples whose faces are searched for a closest point.
_RAY_OFFSET = 1e-5  # Share of the mesh's diagonal. A ray that started on the surface itself would miss it.


class ProbedSurface:
    """A mesh whose faces point out, with probe points spread over it and closest-point queries against it."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.triangles = mesh.triangles
        self.normals = unit(area_vectors(self.triangles))
        _, face_ids = distinct_faces(mesh.faces)
        self.two_sided = np.bincount(face_ids)[face_ids] > 1
        self.probes, self.probe_faces = mesh.sample(_PROBE_COUNT)

        samples = np.vstack([self.probes, self.triangles.mean(axis=1)])
        self._sample_tree = cKDTree(samples, balanced_tree=False)
        self._sample_faces = np.append(self.probe_faces, range(len(mesh.faces)))
        self._ray_offset = _RAY_OFFSET * mesh.diagonal

    def distances(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an upper bound on the distance of (n, 3) points from the surface, and how far outside it they are.

        Both are (n,), in metres. Only the farthest points are measured exactly, and the others count as not outside.
        """
        distances, hit_faces = self._cast_both_ways(points, normals)
        is_far = distances >= np.sort(distances)[-len(points) // _EXACT_ONE_IN]
        closest, faces = self._closest_points(points[is_far], hit_faces[is_far])
        offsets = points[is_far] - closest
        distances[is_far] = length(offsets)
        outside = np.zeros(len(points))
        outside[is_far] = self._signed_distances(offsets, faces)
        return distances, outside

    def farthest_outside(self, points: np.ndarray) -> float:
        """Return the largest distance, in metres, by which any of (n, 3) points lies outside the surface."""
        _, nearest = self._sample_tree.query(points)
        rough = self._signed_distances(points - self._sample_tree.data[nearest], self._sample_faces[nearest])
        points = points[np.argsort(rough, kind="stable")[-_EXACT_VERTICES:]]
        hit_faces = [self._cast_both_ways(points, np.broadcast_to(axis, points.shape))[1] for axis in np.eye(3)]
        closest, faces = self._closest_points(points, np.hstack(hit_faces))
        return float(self._signed_distances(points - closest, faces).max())

    def nearest(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, 3) points near the surface, return the (n, 3) closest points on it and their (n,) faces."""
        _, hit_faces = self._cast_both_ways(points, normals)
        return self._closest_points(points, hit_faces)

    def appearance_at(self, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Return (n, 5): the interpolated colour and uv at (n, 3) points that lie on the (n,) faces."""
        from trimesh.triangles import points_to_barycentric  # It is slow to import, and cached results do without.

        with np.errstate(invalid="ignore", divide="ignore"):
            barycentric = points_to_barycentric(self.triangles[faces], points)
        weights = np.nan_to_num(barycentric, nan=1 / 3).clip(0, 1)
        attributes = np.hstack([self.mesh.colors, self.mesh.uv])
        return np.einsum("nc,ncx->nx", weights, attributes[self.mesh.faces[faces]])

    def _cast_both_ways(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cast rays along the normals and against them. Return the nearer hit's distance and the (n, 2) faces hit."""
        distances = []
        faces = []
        for sign in (1, -1):
            distance, face = self.mesh.cast(points - sign * self._ray_offset * normals, sign * normals)
            distances.append(abs(distance - self._ray_offset))
            faces.append(face)
        return np.min(distances, axis=0), np.column_stack(faces)

    def _closest_points(self, points: np.ndarray, hit_faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the closest point on a few candidate faces, and its face. It is never nearer than the true one.

        The candidates are the faces of nearby samples, and `hit_faces`, since rays find slivers that samples miss.
        """
        from trimesh.triangles import closest_point  # It is slow to import, and cached results do without.

        _, neighbours = self._sample_tree.query(points, k=_NEIGHBOURS)
        faces = np.column_stack([self._sample_faces[neighbours], hit_faces.clip(0)])
        with np.errstate(invalid="ignore", divide="ignore"):
            candidates = closest_point(self.triangles[faces.ravel()], np.repeat(points, faces.shape[1], axis=0))
        candidates = candidates.reshape(len(points), -1, 3)
        distances = np.nan_to_num(length(candidates - points[:, None]), nan=np.inf)
        rows = np.arange(len(points))
        best = distances.argmin(axis=1)
        return candidates[rows, best], faces[rows, best]

    def _signed_distances(self, offsets: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Return how far out of the surface (n, 3) offsets from the faces lead. A two-sided sheet has no inside."""
        return np.where(self.two_sided[faces], length(offsets), dot(offsets, self.normals[faces]))


def geometric_error(full: ProbedSurface, coarse: ProbedSurface) -> float:
    """Return how far, in metres, the coarse mesh misses the full one's surface or adds to its outline."""
    missed, _ = coarse.distances(full.probes, full.normals[full.probe_faces])
    edge_points, edge_faces = _sample_edges(coarse.triangles)
    _, added = full.distances(edge_points, coarse.normals[edge_faces])
    protrusion = coarse.farthest_outside(full.mesh.vertices[np.unique(full.mesh.faces)])
    return float(max(np.quantile(missed, _QUANTILE), np.quantile(added, _QUANTILE), protrusion / _MAX_PROTRUSION))


def texture_error(full: ProbedSurface, coarse: ProbedSurface) -> float:
    """Return how far the texture has slid over the surface, in metres, or infinity if vertex colours are not kept."""
    points = full.probes[::2]
    faces = full.probe_faces[::2]
    coarse_points, coarse_faces = coarse.nearest(points, full.normals[faces])
    # Where two pieces of an assembly lie back to back, the other piece's colour is as near as a probe's own.
    same_side = (dot(full.normals[faces], coarse.normals[coarse_faces]) > 0) | coarse.two_sided[coarse_faces]
    change = coarse.appearance_at(coarse_points, coarse_faces) - full.appearance_at(points, faces)
    change = change * same_side[:, None]

    color_errors = abs(change[:, :3]).max(axis=1)
    if np.quantile(color_errors, _QUANTILE) > _MAX_COLOR_ERROR:
        return np.inf

    uv_triangles = np.pad(full.mesh.uv, ((0, 0), (0, 1)))[full.mesh.faces]
    uv_area = length(area_vectors(uv_triangles)).sum()
    if not uv_area:
        return 0.0
    metres_per_uv = np.sqrt(length(area_vectors(full.triangles)).sum() / uv_area)
    uv_errors = np.hypot(change[:, 3], change[:, 4])
    return float(np.quantile(uv_errors, _QUANTILE) * metres_per_uv)


def _sample_edges(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points spread evenly along the triangles' edges, and the face of each. Edges make the outline."""
    starts = triangles.reshape(-1, 3)
    edge_vectors = np.roll(triangles, -1, axis=1).reshape(-1, 3) - starts
    cumulative_length = np.append(0, np.cumsum(length(edge_vectors)))
    arc_lengths = (np.arange(_PROBE_COUNT) + 0.5) / _PROBE_COUNT * cumulative_length[-1]
    fractional_edge = np.interp(arc_lengths, cumulative_length, range(len(cumulative_length)))
    edge = fractional_edge.astype(int)
    points = starts[edge] + (fractional_edge - edge)[:, None] * edge_vectors[edge]
    return points, edge // 3
