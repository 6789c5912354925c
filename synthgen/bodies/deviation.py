"""How far a simplified mesh strays from the full one."""

import numpy as np
from scipy.spatial import cKDTree
from trimesh.triangles import closest_point, points_to_barycentric

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces
from synthgen.bodies.simplify import SAME_COLOR
from synthgen.geometry.transforms import dot, length, unit

_PROBES = 6000
_QUANTILE = 0.99  # of the probes' distances: all but specks too small to cover a pixel
_PROTRUSION = 3  # times the result, that even a speck may stand out: a needle is little of a tool's surface


class Surface:
    """A mesh that faces out, ready to be measured against."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.triangles = mesh, mesh.triangles
        self.normals = unit(area_vectors(self.triangles))
        twin = distinct_faces(mesh.faces)[1]
        self.two_sided = np.bincount(twin)[twin] > 1
        self.probes, self.probed = mesh.sample(_PROBES)
        self._tree = cKDTree(np.vstack([self.probes, self.triangles.mean(axis=1)]), balanced_tree=False)
        self._faces = np.append(self.probed, range(len(twin)))
        self._lift = 1e-5 * length(np.ptp(mesh.bounds, axis=0))  # a ray from on the surface itself would miss it

    def distances(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far probes are from it at most, and how far outside it. Only the farthest are measured exactly."""
        distances, struck = self._along(points, normals)
        far, outside = distances >= np.sort(distances)[-len(points) // 6], np.zeros(len(points))
        found, face = self._closest(points[far], struck[far])
        distances[far], outside[far] = length(points[far] - found), self._outside(points[far] - found, face)
        return distances, outside

    def farthest_outside(self, points: np.ndarray) -> float:
        nearest = self._tree.query(points)[1]
        rough = self._outside(points - self._tree.data[nearest], self._faces[nearest])
        points = points[np.argsort(rough, kind="stable")[-_PROBES // 20 :]]
        struck = [self._along(points, np.broadcast_to(axis, points.shape))[1] for axis in np.eye(3)]
        found, face = self._closest(points, np.hstack(struck))
        return float(self._outside(points - found, face).max())

    def nearest(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For probes near it, the closest point and its face."""
        return self._closest(points, self._along(points, normals)[1])

    def looks(self, points: np.ndarray, face: np.ndarray) -> np.ndarray:
        """(n, 5): the colour and the uv at points on those faces."""
        with np.errstate(invalid="ignore", divide="ignore"):
            weights = np.nan_to_num(points_to_barycentric(self.triangles[face], points), nan=1 / 3).clip(0, 1)
        return np.einsum("nc,ncx->nx", weights, np.hstack([self.mesh.colors, self.mesh.uv])[self.mesh.faces[face]])

    def _along(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearer hit along a normal and against it, and the (n, 2) faces hit."""
        hits = [self.mesh.cast(points - side * self._lift * normals, side * normals) for side in (1, -1)]
        return np.min([abs(far - self._lift) for far, _ in hits], axis=0), np.column_stack([face for _, face in hits])

    def _closest(self, points: np.ndarray, struck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The closest point found and its face, never nearer than the truth. Rays find slivers that the tree misses."""
        faces = np.column_stack([self._faces[self._tree.query(points, k=4)[1]], struck.clip(0)])
        with np.errstate(invalid="ignore", divide="ignore"):
            found = closest_point(self.triangles[faces.ravel()], np.repeat(points, faces.shape[1], axis=0))
        found = found.reshape(len(points), -1, 3)
        best = np.arange(len(points)), np.nan_to_num(length(found - points[:, None]), nan=np.inf).argmin(axis=1)
        return found[best], faces[best]

    def _outside(self, offsets: np.ndarray, face: np.ndarray) -> np.ndarray:
        """How far out offsets from those faces lead. A sheet has no inside."""
        return np.where(self.two_sided[face], length(offsets), dot(offsets, self.normals[face]))


def deviation(full: Surface, coarse: Surface) -> float:
    """In metres: what the coarse one misses of the other's surface, or adds to its outline."""
    missed, _ = coarse.distances(full.probes, full.normals[full.probed])
    points, face = _on_edges(coarse.triangles)
    _, added = full.distances(points, coarse.normals[face])
    cut_off = coarse.farthest_outside(full.mesh.vertices[np.unique(full.mesh.faces)])
    return float(max(np.quantile(missed, _QUANTILE), np.quantile(added, _QUANTILE), cut_off / _PROTRUSION))


def slip(full: Surface, coarse: Surface) -> float:
    """How far the texture has moved over the surface, in metres. Infinite if the vertices' colours are not kept."""
    points, face = full.probes[::2], full.probed[::2]
    found, beneath = coarse.nearest(points, full.normals[face])
    # Where two pieces of an assembly lie back to back, the other's colour is as near as a probe's own.
    same_side = (dot(full.normals[face], coarse.normals[beneath]) > 0) | coarse.two_sided[beneath]
    change = (coarse.looks(found, beneath) - full.looks(points, face)) * same_side[:, None]
    if np.quantile(abs(change[:, :3]).max(axis=1), _QUANTILE) > 2 * SAME_COLOR:
        return np.inf
    flat = np.pad(full.mesh.uv, ((0, 0), (0, 1)))[full.mesh.faces]
    area, uv_area = (length(area_vectors(triangles)).sum() for triangles in (full.triangles, flat))
    return float(np.quantile(np.hypot(*change[:, 3:].T), _QUANTILE) * np.sqrt(area / uv_area)) if uv_area else 0.0


def _on_edges(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probes spread evenly along the edges, and the face of each. It is edges that make an outline."""
    starts = triangles.reshape(-1, 3)
    steps = np.roll(triangles, -1, axis=1).reshape(-1, 3) - starts
    along = np.append(0, np.cumsum(length(steps)))
    place = np.interp((np.arange(_PROBES) + 0.5) / _PROBES * along[-1], along, range(len(along)))
    edge = place.astype(int)
    return starts[edge] + (place - edge)[:, None] * steps[edge], edge // 3
