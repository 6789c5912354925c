"""Finds the faces whose back no camera outside a mesh can see, so that culling them changes no label."""

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, unit

_RAY_OFFSET = 2e-5  # Share of the mesh's diagonal. A ray starts this far behind its face, so as not to hit it.
# Of a shell's faces. If more of them show their backs, the shell is turned inside out in places, and none is trusted.
_MAX_EXPOSED_SHARE = 0.01
_CODE = ["bodies/closed_faces.py", "bodies/mesh.py"]


def split_faces(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Return the (k, 3) faces of a welded mesh's closed shells, wound to face out, and the (m - k, 3) other faces."""
    arrays = cached_arrays("closed", mesh.digest, lambda: _split_faces(mesh), _CODE)
    return arrays["closed"], arrays["open"]


def _split_faces(mesh: Mesh) -> dict[str, np.ndarray]:
    faces = _wind_consistently(mesh.faces)
    shell_of_face, is_closed = _find_shells(faces)
    triangles = mesh.vertices.take(faces, axis=0)
    centres = triangles.mean(axis=1)
    areas = area_vectors(triangles)
    signed_volumes = np.bincount(shell_of_face, dot(centres - mesh.bounds.mean(axis=0), areas))
    is_inverted = (signed_volumes < 0)[shell_of_face]

    # A closed shell that passes through itself can still show the backs of some faces.
    inward = unit(areas) * np.where(is_inverted, 1, -1)[:, None]
    is_exposed = ~mesh.blocks(centres + _RAY_OFFSET * mesh.diagonal * inward, inward)
    exposed_share = np.bincount(shell_of_face, is_exposed) / np.bincount(shell_of_face)
    is_one_sided = (is_closed & (exposed_share <= _MAX_EXPOSED_SHARE))[shell_of_face] & ~is_exposed

    return {"closed": _flip(faces, is_inverted)[is_one_sided], "open": mesh.faces[~is_one_sided]}


def _wind_consistently(faces: np.ndarray) -> np.ndarray:
    """Flip faces so that any two which alone share an edge run along it in opposite directions, where that can be."""
    edge_of_corner, first_corner, directions = _find_edges(faces)
    partners = first_corner[edge_of_corner]
    is_second = partners != np.arange(len(partners))
    corners = np.flatnonzero(is_second & (np.bincount(edge_of_corner) == 2)[edge_of_corner])
    partners = partners[corners]

    # Node 2f is face f as it is, and node 2f + 1 is that face flipped. Nodes that go together are linked.
    nodes = corners // 3 * 2
    partner_nodes = partners // 3 * 2 + (directions[corners] == directions[partners])
    groups = _connected_groups(2 * len(faces), np.append(nodes, nodes ^ 1), np.append(partner_nodes, partner_nodes ^ 1))
    return _flip(faces, groups[1::2] < groups[::2])


def _find_shells(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m,) shell of each face, and whether each shell is closed.

    A shell is the faces that edges connect. It is closed if they run along each edge as often one way as the other.
    """
    edge_of_corner, first_corner, directions = _find_edges(faces)
    first_face = first_corner // 3
    shell_of_face = _connected_groups(len(faces), np.arange(faces.size) // 3, first_face[edge_of_corner])
    is_unbalanced = np.bincount(edge_of_corner, directions) != 0
    is_closed = np.ones(shell_of_face.max() + 1, bool)
    is_closed[shell_of_face[first_face[is_unbalanced]]] = False
    return shell_of_face, is_closed


def _find_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (3m,) edge that leaves each corner, each edge's first corner, and the (3m,) directions, 1 or -1."""
    starts = faces.ravel()
    ends = np.roll(faces, -1, axis=1).ravel()
    first_corner, edge_of_corner = distinct_rows(np.column_stack([np.minimum(starts, ends), np.maximum(starts, ends)]))
    return edge_of_corner, first_corner, np.where(starts < ends, 1, -1)


def _connected_groups(count: int, nodes: np.ndarray, linked_nodes: np.ndarray) -> np.ndarray:
    """Return the (count,) group of each node of a graph. Groups are numbered in the order of their first nodes."""
    from scipy.sparse import coo_matrix, csgraph

    links = coo_matrix((np.ones(len(nodes), bool), (nodes, linked_nodes)), shape=(count, count))
    _, groups = csgraph.connected_components(links, directed=False)
    return groups


def _flip(faces: np.ndarray, is_flipped: np.ndarray) -> np.ndarray:
    return np.where(is_flipped[:, None], faces[:, ::-1], faces)
