"""A mesh with evenly spread vertices. BOP's pose errors are measured at vertices, so their spread matters."""

import numpy as np

from synthgen.bodies.mesh import Mesh, distinct_faces
from synthgen.geometry.transforms import length

_CELLS = 64  # Along the diagonal of the bounding box. BOP's own evaluation models are about as dense.


def remesh_uniformly(mesh: Mesh) -> Mesh:
    """The geometry with about one vertex in each cell of a grid. Every vertex lies on the surface."""
    spacing = float(length(np.ptp(mesh.bounds, axis=0))) / _CELLS
    # Thinning first, on a finer grid, spares us from splitting thousands of slivers.
    thinned = _cluster(mesh.vertices, mesh.faces, spacing / 4)
    corners = _bisect(thinned.triangles, spacing).reshape(-1, 3)
    return _cluster(corners, np.arange(len(corners)).reshape(-1, 3), spacing)


def _bisect(triangles: np.ndarray, longest: float) -> np.ndarray:
    """Halve (n, 3, 3) triangles until no edge is longer. Neighbours split a shared edge alike, so no cracks open."""
    finished = []
    while len(triangles):
        edges = length(np.roll(triangles, -1, axis=1) - triangles)
        is_small = edges.max(axis=1) <= longest
        finished.append(triangles[is_small])
        order = (edges[~is_small].argmax(axis=1)[:, None] + np.arange(3)) % 3
        start, end, apex = np.take_along_axis(triangles[~is_small], order[..., None], axis=1).swapaxes(0, 1)
        middle = (start + end) / 2
        triangles = np.concatenate([np.stack([start, middle, apex], axis=1), np.stack([middle, end, apex], axis=1)])
    return np.concatenate(finished)


def _cluster(vertices: np.ndarray, faces: np.ndarray, spacing: float) -> Mesh:
    """Merge each cell's vertices into the one farthest from the middle, which keeps outer corners and edges."""
    offsets = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    # The middle is a corner of the grid, so the two faces of a thin plate stay apart.
    cells = np.floor(offsets / spacing).astype(np.int64)
    cells -= cells.min(axis=0)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    outermost_first = np.argsort(-length(offsets), kind="stable")
    kept_keys, first = np.unique(keys[outermost_first], return_index=True)
    merged = np.searchsorted(kept_keys, keys)[faces]
    merged = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
    if not len(merged):
        return Mesh.plain(vertices, faces)
    return Mesh.plain(vertices[outermost_first[first]], merged[distinct_faces(merged)[0]]).welded()
