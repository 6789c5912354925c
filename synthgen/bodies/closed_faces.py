"""Finds the faces whose back no camera outside a mesh can see, so that culling them changes no label."""

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, area_vectors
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
    shell_of_face, is_closed = _find_shells(mesh.faces)
    triangles = mesh.triangles
    centres = triangles.mean(axis=1)
    areas = area_vectors(triangles)
    signed_volumes = np.bincount(shell_of_face, dot(centres - mesh.bounds.mean(axis=0), areas))
    is_inverted = (signed_volumes < 0)[shell_of_face]

    # A closed shell that passes through itself can still show the backs of some faces.
    inward = unit(areas) * np.where(is_inverted, 1, -1)[:, None]
    is_exposed = ~mesh.blocks(centres + _RAY_OFFSET * mesh.diagonal * inward, inward)
    exposed_share = np.bincount(shell_of_face, is_exposed) / np.bincount(shell_of_face)
    is_one_sided = (is_closed & (exposed_share <= _MAX_EXPOSED_SHARE))[shell_of_face] & ~is_exposed

    outward_faces = np.where(is_inverted[:, None], mesh.faces[:, ::-1], mesh.faces)
    return {"closed": outward_faces[is_one_sided], "open": mesh.faces[~is_one_sided]}


def _find_shells(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (m,) shell of each face, and whether each shell is closed.

    A shell is the faces that edges connect. It is closed if they run along each edge as often one way as the other.
    """
    from scipy import sparse

    starts = faces.ravel().astype(np.int64)
    ends = np.roll(faces, -1, axis=1).ravel()
    edge_keys = np.minimum(starts, ends) * (starts.max() + 1) + np.maximum(starts, ends)
    _, first_corner, edge_of_corner = np.unique(edge_keys, return_index=True, return_inverse=True)
    first_face = first_corner // 3
    face_of_corner = np.arange(len(starts)) // 3
    links = (np.ones(len(starts), bool), (face_of_corner, first_face[edge_of_corner]))
    count, shell_of_face = sparse.csgraph.connected_components(sparse.coo_matrix(links, shape=(len(faces),) * 2))

    is_unbalanced = np.bincount(edge_of_corner, np.sign(ends - starts)) != 0
    is_closed = np.ones(count, bool)
    is_closed[shell_of_face[first_face[is_unbalanced]]] = False
    return shell_of_face, is_closed
