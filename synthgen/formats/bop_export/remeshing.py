"""Spreads a mesh's vertices evenly. BOP's pose errors are measured at vertices, so their spread matters."""

import numpy as np

from synthgen.bodies.mesh import Mesh, distinct_faces
from synthgen.geometry.transforms import length

_THINNING_SUBDIVISIONS = 4  # Of a cell's side, for the first pass. A finer grid loses less detail, and thins less.


def remesh_uniformly(mesh: Mesh, cells_along_diagonal: int) -> Mesh:
    """Return the geometry with about one vertex in each cell of a grid. Every vertex lies on the surface."""
    diagonal = float(length(np.ptp(mesh.bounds, axis=0)))
    spacing = diagonal / cells_along_diagonal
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
    coordinates = np.ascontiguousarray(vertices.T)  # NumPy is slow along short axes.
    offsets = coordinates - (coordinates.min(axis=1) + coordinates.max(axis=1))[:, None] / 2
    # The centre is a corner of the grid, so the two faces of a thin plate stay apart.
    cells = np.floor(offsets / spacing).astype(np.int64)
    cells -= cells.min(axis=1, keepdims=True)
    cell_ids = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
    occupied_ids, cell_of_vertex = np.unique(cell_ids, return_inverse=True)
    radii = (offsets**2).sum(axis=0)
    largest_radii = np.zeros(len(occupied_ids))
    np.maximum.at(largest_radii, cell_of_vertex, radii)
    is_outermost = radii == largest_radii[cell_of_vertex]
    kept_vertices = np.zeros((len(occupied_ids), 3))
    kept_vertices[cell_of_vertex[is_outermost]] = vertices[is_outermost]

    merged_faces = cell_of_vertex[faces]
    first, second, third = merged_faces.T
    has_three_corners = (first != second) & (second != third) & (third != first)
    merged_faces = merged_faces[has_three_corners]
    if not len(merged_faces):
        return Mesh.plain(vertices, faces)
    distinct, _ = distinct_faces(merged_faces)
    return Mesh.plain(kept_vertices, merged_faces[distinct]).welded()
