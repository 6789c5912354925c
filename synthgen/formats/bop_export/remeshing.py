"""Spreads a mesh's vertices evenly. BOP's pose errors are measured at vertices, so their spread matters."""

import numpy as np

from synthgen.bodies.mesh import Mesh, distinct_faces
from synthgen.geometry.transforms import length

_CELLS_ALONG_DIAGONAL = 64  # Of the bounding box. BOP's own evaluation models are about as dense.
_THINNING_SUBDIVISIONS = 4  # Of a cell's side, for the first pass. A finer grid loses less detail, and thins less.


def remesh_uniformly(mesh: Mesh) -> Mesh:
    """Return the geometry with about one vertex in each cell of a grid. Every vertex lies on the surface."""
    diagonal = float(length(np.ptp(mesh.bounds, axis=0)))
    spacing = diagonal / _CELLS_ALONG_DIAGONAL
    # Thinning first, on a finer grid, spares us from splitting thousands of slivers.
    thinned = _cluster_vertices(mesh.vertices, mesh.faces, spacing / _THINNING_SUBDIVISIONS)
    vertices = _bisect_triangles(thinned.triangles, spacing).reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 3)
    return _cluster_vertices(vertices, faces, spacing)


def _bisect_triangles(triangles: np.ndarray, max_edge: float) -> np.ndarray:
    """Halve (n, 3, 3) triangles until no edge is longer. Neighbours split a shared edge alike, so no cracks open."""
    finished = []
    while len(triangles):
        edge_lengths = length(np.roll(triangles, -1, axis=1) - triangles)
        is_small = edge_lengths.max(axis=1) <= max_edge
        finished.append(triangles[is_small])
        # The corners of the others are rotated so that the longest edge runs from the first to the second.
        longest_edge = edge_lengths[~is_small].argmax(axis=1)
        corner_order = (longest_edge[:, None] + np.arange(3)) % 3
        rotated = np.take_along_axis(triangles[~is_small], corner_order[..., None], axis=1)
        start, end, apex = rotated.swapaxes(0, 1)
        middle = (start + end) / 2
        first_halves = np.stack([start, middle, apex], axis=1)
        second_halves = np.stack([middle, end, apex], axis=1)
        triangles = np.concatenate([first_halves, second_halves])
    return np.concatenate(finished)


def _cluster_vertices(vertices: np.ndarray, faces: np.ndarray, spacing: float) -> Mesh:
    """Merge each cell's vertices into the one farthest from the mesh's centre, which keeps outer corners and edges."""
    centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    offsets = vertices - centre
    # The centre is a corner of the grid, so the two faces of a thin plate stay apart.
    cells = np.floor(offsets / spacing).astype(np.int64)
    cells -= cells.min(axis=0)
    cell_ids = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    outermost_first = np.argsort(-length(offsets), kind="stable")
    occupied_ids, first_in_cell = np.unique(cell_ids[outermost_first], return_index=True)
    kept_vertices = vertices[outermost_first[first_in_cell]]

    merged_faces = np.searchsorted(occupied_ids, cell_ids)[faces]
    has_three_corners = (merged_faces != np.roll(merged_faces, 1, axis=1)).all(axis=1)
    merged_faces = merged_faces[has_three_corners]
    if not len(merged_faces):
        return Mesh.plain(vertices, faces)
    distinct, _ = distinct_faces(merged_faces)
    return Mesh.plain(kept_vertices, merged_faces[distinct]).welded()
