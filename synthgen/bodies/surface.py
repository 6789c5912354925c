"""What shading needs of a mesh: the faces that can be seen, wound to face out, and their normals."""

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import WELD_STEPS_PER_METRE, Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

# Faces that meet at a larger angle keep a sharp edge. So a 45-degree chamfer is sharp, and a ten-sided prism smooth.
_CREASE_ANGLE = np.radians(38)
_NORMAL_STEPS = 100  # A unit normal's components are rounded to one part in this many, to find those that are alike.

_MAX_RAYS = 64  # From each side of a face, before it counts as hidden. More rays find narrower openings.
_MAX_RAYS_BEHIND_VISIBLE = 16  # A face whose front is seen nearly always has the inside behind it.
# A sparse search gives a face rays by its area, and all of them only if it touches a visible face. Small faces come in
# crowds, so an opening that shows them is still found, and is then followed from face to face.
_SPARSE_RAYS = 100_000  # For each side of the whole surface.
_MIN_RAYS = 2
_HEAD_ON_EVERY = 16  # One ray in this many follows the normal, since the bottom of a deep hole is seen only head on.
_RAY_SPREAD = 0.999  # The length of the random vector added to the unit normal. Below 1, the ray leaves the face.
_RAY_OFFSET = 2e-5  # Share of the mesh's diagonal. A ray starts this far from its face, so as not to hit it.


def visible_sides(mesh: Mesh, sparse_search: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return two (m,) masks: whether each face's front, and whether its back, can be seen from outside the mesh.

    A side is visible if a random ray from it escapes without hitting the mesh. `sparse_search` suits large meshes.
    """
    search = _EscapeSearch(mesh, sparse_search)
    front = search.run(1.0, np.full(len(mesh.faces), _MAX_RAYS))
    back = search.run(-1.0, np.where(front, _MAX_RAYS_BEHIND_VISIBLE, _MAX_RAYS))
    return front, back


class _EscapeSearch:
    """Casts rays from a mesh's faces, in rounds, until each face has had one escape or has used up its rays."""

    def __init__(self, mesh: Mesh, is_sparse: bool) -> None:
        self._mesh = mesh
        self._is_sparse = is_sparse
        self._triangles = mesh.triangles
        areas = area_vectors(self._triangles)
        self._normals = unit(areas)
        self._rays_by_area = np.full(len(areas), _MAX_RAYS)
        if is_sparse:
            shares = length(areas) / length(areas).sum()
            self._rays_by_area = np.ceil(shares * _SPARSE_RAYS).astype(int).clip(_MIN_RAYS)
        self._offset = _RAY_OFFSET * mesh.diagonal
        self._rng = np.random.default_rng(0)

    def run(self, side: float, max_rays: np.ndarray) -> np.ndarray:
        """Return (m,): whether one of `max_rays` escapes from each face's front (side 1) or back (side -1)."""
        corners = np.ascontiguousarray(self._mesh.faces.T, np.intp)
        is_on_visible_face = np.zeros(len(self._mesh.vertices), bool)
        is_visible = np.zeros(len(max_rays), bool)
        rays_cast = np.zeros(len(max_rays), int)
        allowed = np.minimum(self._rays_by_area, max_rays)
        for _ in range(_MAX_RAYS):
            pending = np.flatnonzero(~is_visible & (rays_cast < allowed))
            if not len(pending):
                break
            # In a sparse search, each round doubles the rays that a face has had.
            done = rays_cast[pending]
            counts = done.clip(1, allowed[pending] - done) if self._is_sparse else np.ones_like(done)
            faces = np.repeat(pending, counts)
            ray_numbers = np.arange(len(faces)) + np.repeat(done + counts - np.cumsum(counts), counts)
            escaped = faces[self._escapes(faces, side, head_on=ray_numbers % _HEAD_ON_EVERY == 0)]
            is_visible[escaped] = True
            rays_cast[pending] += counts
            if self._is_sparse:
                is_on_visible_face[corners[:, escaped]] = True
                allowed = np.where(is_on_visible_face[corners].any(axis=0), max_rays, allowed)
        return is_visible

    def _escapes(self, faces: np.ndarray, side: float, head_on: np.ndarray) -> np.ndarray:
        """Cast one ray from a random point of each of the faces, and return whether it misses the mesh."""
        barycentric = self._rng.dirichlet(np.ones(3), len(faces))
        outward = side * self._normals.take(faces, axis=0)
        origins = np.einsum("nc,ncx->nx", barycentric, self._triangles.take(faces, axis=0)) + self._offset * outward
        spread = np.where(head_on, 0.0, _RAY_SPREAD)
        directions = outward + spread[:, None] * unit(self._rng.normal(size=(len(faces), 3)))
        return ~self._mesh.blocks(origins, directions)


def outer_faces(mesh: Mesh, sparse_search: bool = False) -> np.ndarray:
    """Return the (k, 3) faces that can be seen, each wound to face the viewer, and twice if both sides can be seen.

    Back-face culling is then right for any file, with flipped, open or buried faces.
    """
    front, back = visible_sides(mesh, sparse_search)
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
    triangles = vertices.take(faces, axis=0)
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
    cosines = dot(group_normals.take(pairs.row, axis=0), group_normals.take(pairs.col, axis=0))
    is_smooth = cosines > np.cos(_CREASE_ANGLE)
    blend = sparse.csr_matrix((is_smooth.astype(float), (pairs.row, pairs.col)), shape=pairs.shape)
    return unit(blend @ group_sums)[group_of_corner].reshape(-1, 3, 3)


def _pairs_with_equal_ids(ids: np.ndarray) -> sparse.coo_matrix:
    """Return an (n, n) matrix with an entry at (i, j) wherever ids[i] equals ids[j]."""
    one_hot = sparse.csr_matrix((np.ones(len(ids), bool), (np.arange(len(ids)), ids)))
    return (one_hot @ one_hot.T).tocoo()
