"""What shading needs of a mesh: the faces that can be seen, wound to face out, and their normals."""

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import WELD_STEPS_PER_METRE, Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, unit

# Faces that meet at a larger angle keep a sharp edge. So a 45-degree chamfer is sharp, and a ten-sided prism smooth.
_CREASE_ANGLE = np.radians(38)
_NORMAL_STEPS = 100  # A unit normal's components are rounded to one part in this many, to find those that are alike.

_MAX_RAYS = 64  # From each side of a face, before it counts as hidden. More rays find narrower openings.
_MAX_RAYS_BEHIND_VISIBLE = 16  # A face whose front is seen nearly always has the inside behind it.
_HEAD_ON_EVERY = 16  # One ray in this many follows the normal, since the bottom of a deep hole is seen only head on.
_RAY_SPREAD = 0.999  # The length of the random vector added to the unit normal. Below 1, the ray leaves the face.
_RAY_OFFSET = 2e-5  # Share of the mesh's diagonal. A ray starts this far from its face, so as not to hit it.


def visible_sides(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Return two (m,) masks: whether each face's front, and whether its back, can be seen from outside the mesh.

    A side is visible if a random ray from it escapes without hitting the mesh.
    """
    triangles = mesh.triangles
    normals = unit(area_vectors(triangles))
    offset = _RAY_OFFSET * mesh.diagonal
    rng = np.random.default_rng(0)
    front = np.zeros(len(triangles), bool)
    back = np.zeros(len(triangles), bool)
    for visible, sign in ((front, 1.0), (back, -1.0)):
        for ray in range(_MAX_RAYS):
            is_settled = visible if ray < _MAX_RAYS_BEHIND_VISIBLE else visible | front
            pending = np.flatnonzero(~is_settled)
            if not len(pending):
                break
            barycentric = rng.dirichlet(np.ones(3), len(pending))
            outward = sign * normals[pending]
            origins = np.einsum("nc,ncx->nx", barycentric, triangles[pending]) + offset * outward
            spread = 0.0 if ray % _HEAD_ON_EVERY == 0 else _RAY_SPREAD
            directions = outward + spread * unit(rng.normal(size=(len(pending), 3)))
            distances, _ = mesh.cast(origins, directions)
            visible[pending[np.isinf(distances)]] = True
    return front, back


def outer_faces(mesh: Mesh) -> np.ndarray:
    """Return the (k, 3) faces that can be seen, each wound to face the viewer, and twice if both sides can be seen.

    Back-face culling is then right for any file, with flipped, open or buried faces.
    """
    front, back = visible_sides(mesh)
    hidden = ~front & ~back
    kept = []
    for visible, faces in ((front, mesh.faces), (back, mesh.faces[:, ::-1])):
        # A hidden face with a visible neighbour may be a crevice that every ray missed.
        is_on_visible_face = np.zeros(len(mesh.vertices), bool)
        is_on_visible_face[faces[visible]] = True
        has_visible_neighbour = is_on_visible_face[faces].sum(axis=1) >= 2
        kept.append(faces[visible | (hidden & has_visible_neighbour)])
    return np.concatenate(kept)


def corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return (m, 3, 3): a unit normal for each corner of each face, smooth except across creases.

    The faces at a vertex are weighted by their angle there and by their area, which keeps large flat faces flat.
    """
    triangles = vertices[faces]
    areas = area_vectors(triangles)
    edge_directions = unit(np.roll(triangles, -1, axis=1) - triangles)
    corner_cosines = -dot(edge_directions, np.roll(edge_directions, 1, axis=1))
    corner_angles = np.arccos(np.clip(corner_cosines, -1, 1))
    weighted_normals = (areas[:, None, :] * corner_angles[..., None]).reshape(-1, 3)
    face_normals = np.repeat(unit(areas), 3, axis=0)
    _, position_of_vertex = distinct_rows(np.round(vertices * WELD_STEPS_PER_METRE))
    position_ids = position_of_vertex[faces].ravel()

    # Corners at one position that face the same way are grouped, or a fan of n faces would make n x n pairs below.
    keys = np.column_stack([position_ids, np.round(face_normals * _NORMAL_STEPS)])
    first_corner, group_of_corner = distinct_rows(keys)
    group_normals = face_normals[first_corner]
    group_sums = np.column_stack([np.bincount(group_of_corner, component) for component in weighted_normals.T])

    pairs = _pairs_with_equal_ids(position_ids[first_corner])
    is_smooth = dot(group_normals[pairs.row], group_normals[pairs.col]) > np.cos(_CREASE_ANGLE)
    blend = sparse.csr_matrix((is_smooth.astype(float), (pairs.row, pairs.col)), shape=pairs.shape)
    return unit(blend @ group_sums)[group_of_corner].reshape(-1, 3, 3)


def _pairs_with_equal_ids(ids: np.ndarray) -> sparse.coo_matrix:
    """Return an (n, n) matrix with an entry at (i, j) wherever ids[i] equals ids[j]."""
    one_hot = sparse.csr_matrix((np.ones(len(ids), bool), (np.arange(len(ids)), ids)))
    return (one_hot @ one_hot.T).tocoo()
