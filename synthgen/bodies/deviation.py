"""How far a simplified mesh strays from the full one."""

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.bodies.surface import closest
from synthgen.geometry.transforms import dot, length, unit

_PROBES = 6000
_QUANTILE = 0.99  # of the probes' distances: all but specks too small to cover a pixel
_PROTRUSION = 3  # times the result, that even a speck may stand out: a needle is little of a tool's surface


def deviation(full: Mesh, coarse: Mesh) -> float:
    """In metres, of meshes that face out: what the coarse one misses of the other's surface, or adds to its outline."""
    missed, cut_off = _offsets(full, *full.sample(_PROBES), coarse)
    _, added = _offsets(coarse, *_on_edges(coarse), full)
    return float(max(np.quantile(missed, _QUANTILE), np.quantile(added, _QUANTILE), cut_off.max() / _PROTRUSION))


def _on_edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Probes spread evenly along the edges, and the face of each. It is edges that make an outline."""
    starts = mesh.triangles.reshape(-1, 3)
    steps = np.roll(mesh.triangles, -1, axis=1).reshape(-1, 3) - starts
    along = np.append(0, np.cumsum(length(steps)))
    place = np.interp((np.arange(_PROBES) + 0.5) / _PROBES * along[-1], along, range(len(along)))
    edge = place.astype(int)
    return starts[edge] + (place - edge)[:, None] * steps[edge], edge // 3


def _offsets(source: Mesh, points: np.ndarray, face: np.ndarray, target: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """For probes on those faces of `source`: how far from `target` they are at most, and how far outside it."""
    normals = unit(area_vectors(source.triangles))[face]
    lift = 1e-5 * length(np.ptp(source.bounds, axis=0))  # a ray from on the target itself would miss it
    # Rays along the normal bound the distance cheaply, and only the farthest probes decide the result.
    distances = np.minimum(*(abs(target.cast(points - s * lift * normals, s * normals)[0] - lift) for s in (1, -1)))
    far, outside = distances >= np.sort(distances)[-_PROBES // 6], np.zeros(_PROBES)
    found, nearest = closest(target, points[far], normals[far])
    distances[far] = length(points[far] - found)
    outside[far] = dot(points[far] - found, unit(area_vectors(target.triangles[nearest])))
    return distances, outside
