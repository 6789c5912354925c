"""The lines of a mesh that a drawing shows: its silhouette, its open borders and its long creases."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.geometry.transforms import dot, length, unit
from synthgen.geometry.triangles import pair_sides
from synthgen.methods.rigid.contours import CREASE_COSINE

# Of the mesh's diagonal. A CAD part's creases join up into long chains, and a scan's are specks of its noise.
_MIN_CHAIN_SHARE = 0.15


class MeshLines:
    """A mesh's edges, each with two faces that meet in it. Nothing here depends on how the faces are wound."""

    def __init__(self, mesh: Mesh) -> None:
        welded = weld_geometry([mesh])
        vertices = welded.vertices
        edges, opposite, is_border = _edges_with_opposite_corners(welded.faces)
        self._ends = vertices[edges]
        start = self._ends[:, 0]
        along = self._ends[:, 1] - start
        # (e, 2, 3): both faces' normals, turned so that they are opposed where the surface is flat.
        self._normals = unit(np.cross(along[:, None], vertices[opposite] - start[:, None]))
        is_crease = ~is_border & (-dot(self._normals[:, 0], self._normals[:, 1]) < CREASE_COSINE)
        is_fixed = is_crease | is_border
        chain_lengths = _chain_lengths(edges[is_fixed], length(along[is_fixed]), len(vertices))
        is_fixed[is_fixed] = chain_lengths >= _MIN_CHAIN_SHARE * welded.diagonal
        self._is_always_drawn = is_fixed

    def seen_from(self, camera_position: np.ndarray) -> np.ndarray:
        """Return the (n, 2, 3) ends of the lines, hidden or not, for a camera at a (3,) point of the mesh's frame."""
        to_camera = camera_position - self._ends[:, 0]
        sides = dot(self._normals, to_camera[:, None])
        # On the silhouette, both faces lie on one side of the plane through the edge and the camera.
        is_silhouette = sides[:, 0] * sides[:, 1] > 0
        return self._ends[is_silhouette | self._is_always_drawn]


def split_lines(ends: np.ndarray, max_length: float) -> np.ndarray:
    """Cut the lines with (n, 2, 3) ends into pieces of at most `max_length`, and return the (m, 2, 3) ends of those."""
    along = ends[:, 1] - ends[:, 0]
    piece_counts = np.ceil(length(along) / max_length).astype(int)
    line = np.repeat(np.arange(len(ends)), piece_counts)
    first_pieces = np.cumsum(piece_counts) - piece_counts
    piece = np.arange(len(line)) - first_pieces[line]
    shares = (piece[:, None] + [0, 1]) / piece_counts[line, None]
    return ends[line, :1] + shares[..., None] * along[line, None]


def _edges_with_opposite_corners(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (e, 2) vertices of each edge, the (e, 2) third corners of two of its faces, and whether it has one."""
    sides = pair_sides(faces)
    starts, ends, third_corners = (np.roll(faces, -shift, axis=1).ravel() for shift in range(3))
    first, last = sides
    return np.column_stack([starts[first], ends[first]]), third_corners[sides.T], first == last


def _chain_lengths(edges: np.ndarray, lengths: np.ndarray, vertex_count: int) -> np.ndarray:
    """Return, for each of (n, 2) edges, the total length of those that it is connected with."""
    graph = coo_array((np.ones(len(edges)), edges.T), shape=(vertex_count, vertex_count))
    _, chain_of_vertex = connected_components(graph, directed=False)
    chain = chain_of_vertex[edges[:, 0]]
    return np.bincount(chain, lengths)[chain]
