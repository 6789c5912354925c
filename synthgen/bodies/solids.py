"""The volume that a closed mesh holds, whichever way its faces are wound."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from synthgen.bodies.mesh import Mesh
from synthgen.geometry.transforms import dot, unit

_MAX_CAVITIES = 100  # Each costs a pass over the mesh. The largest matter most.


def volume_and_centroid(mesh: Mesh) -> tuple[float, np.ndarray]:
    """Return the volume of a welded mesh and its (3,) centroid. The volume is zero unless the mesh is closed.

    A shell that is inside out counts as solid, unless it lies within another shell, and so is a cavity.
    """
    origin = mesh.bounds.mean(axis=0)
    wound = _consistent_shells(mesh.faces)
    if wound is None:
        return 0.0, origin
    shells, face_signs = wound
    triangles = mesh.triangles - origin
    # Each face makes a tetrahedron with the origin.
    volumes = face_signs * np.linalg.det(triangles) / 6
    shell_volumes = np.bincount(shells, volumes)
    shell_signs = np.sign(shell_volumes)
    volumes *= shell_signs[shells]

    outward_signs = face_signs * shell_signs[shells]
    by_size = np.argsort(-np.abs(shell_volumes))
    is_inverted = shell_signs != shell_signs[by_size[0]]
    for shell in by_size[is_inverted[by_size]][:_MAX_CAVITIES]:
        others = shells != shell
        corners = triangles[~others].reshape(-1, 3)
        extremes = corners[np.concatenate([corners.argmin(axis=0), corners.argmax(axis=0)])]
        if all(_solid_angles(triangles[others] - point) @ outward_signs[others] > 3 * np.pi for point in extremes):
            volumes[~others] *= -1
    volume = volumes.sum()
    if volume <= 0:
        return 0.0, origin
    return volume, origin + volumes @ triangles.sum(axis=1) / (4 * volume)


def _consistent_shells(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each face's shell, and -1 for a face wound against most of its shell, or else 1.

    Return None unless every edge has two faces, and every shell has two sides.
    """
    count = len(faces)
    edges = np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2).astype(np.int64)
    keys = edges.min(axis=1) * (faces.max() + 1) + edges.max(axis=1)
    if (np.unique(keys, return_counts=True)[1] != 2).any():
        return None
    first, second = np.argsort(keys).reshape(-1, 2).T
    disagree = edges[first, 0] == edges[second, 0]
    # The graph has a node for the front of each face, and then one for each back. An edge joins the sides that meet.
    rows = np.concatenate([first // 3, first // 3 + count])
    columns = np.concatenate([second // 3 + count * disagree, second // 3 + count * ~disagree])
    graph = sparse.coo_matrix((np.ones(len(rows)), (rows, columns)), shape=(2 * count, 2 * count))
    side_count, sides = connected_components(graph, directed=False)
    fronts, backs = sides.reshape(2, count)
    if (fronts == backs).any():
        return None
    votes = np.bincount(fronts, minlength=side_count) + np.arange(side_count) / side_count  # The fraction breaks ties.
    _, shells = np.unique(np.minimum(fronts, backs), return_inverse=True)
    return shells, np.where(votes[fronts] > votes[backs], 1, -1)


def _solid_angles(triangles: np.ndarray) -> np.ndarray:
    """Return the signed solid angles of (m, 3, 3) triangles from the origin. Within a shell they add up to 4 pi."""
    corners = unit(triangles)
    cosines = dot(corners, np.roll(corners, 1, axis=1))
    return 2 * np.arctan2(np.linalg.det(corners), 1 + cosines.sum(axis=1))
