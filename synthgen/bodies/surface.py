"""What shading needs of a mesh: the faces that can be seen, facing out, and their normals."""

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

CREASE = np.radians(38)  # faces that meet at a larger angle keep a sharp edge
_RAYS = 64
_FACINGS = 100  # steps in a unit normal's components


def seen_sides(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """For each face, whether its front and whether its back can be seen from outside the mesh."""
    triangles = mesh.triangles
    normals = unit(area_vectors(triangles))
    lift = 2e-5 * length(np.ptp(mesh.bounds, axis=0))
    rng = np.random.default_rng(0)
    seen = np.zeros((2, len(triangles)), bool)
    for side, sign in enumerate((1.0, -1.0)):
        for ray in range(_RAYS):
            # A face whose front is seen nearly always has the inside behind it: fewer rays will do.
            todo = np.flatnonzero(~seen[side] & ~(seen[0] & (ray >= _RAYS // 4)))
            if not len(todo):
                break
            weights = rng.dirichlet(np.ones(3), len(todo))
            outward = sign * normals[todo]
            origins = np.einsum("nc,ncx->nx", weights, triangles[todo]) + lift * outward
            spread = 0.0 if ray % 16 == 0 else 0.999  # the bottom of a deep hole is seen only head on
            distance, _ = mesh.cast(origins, outward + spread * unit(rng.normal(size=(len(todo), 3))))
            seen[side, todo[np.isinf(distance)]] = True
    return seen[0], seen[1]


def outer_faces(mesh: Mesh) -> np.ndarray:
    """The faces that can be seen, each wound to face the viewer; twice if both sides can be seen.

    Back-face culling is then right for any file, with flipped, open or buried faces.
    """
    front, back = seen_sides(mesh)
    hidden = ~front & ~back
    kept = []
    for seen, faces in ((front, mesh.faces), (back, mesh.faces[:, ::-1])):
        # A hidden face with a seen neighbour may be a crevice that every ray missed.
        touched = np.zeros(len(mesh.vertices), bool)
        touched[faces[seen]] = True
        kept.append(faces[seen | (hidden & (touched[faces].sum(axis=1) >= 2))])
    return np.concatenate(kept)


def corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(m, 3, 3) normals, smooth except across creases. Weighting by area keeps large flat faces flat."""
    triangles = vertices[faces]
    areas = area_vectors(triangles)
    edges = unit(np.roll(triangles, -1, axis=1) - triangles)
    angles = np.arccos(np.clip(-dot(edges, np.roll(edges, 1, axis=1)), -1, 1))
    weighted = (areas[:, None, :] * angles[..., None]).reshape(-1, 3)
    flat = np.repeat(unit(areas), 3, axis=0)
    place = distinct_rows(np.round(vertices * 1e6))[1][faces].ravel()
    # Corners that face the same way are paired as one, or a fan of n faces would make n x n pairs.
    first, alike = distinct_rows(np.column_stack([place, np.round(flat * _FACINGS)]))
    place, flat = place[first], flat[first]
    summed = np.column_stack([np.bincount(alike, column) for column in weighted.T])
    at = sparse.csr_matrix((np.ones(len(place), bool), (np.arange(len(place)), place)))
    pairs = (at @ at.T).tocoo()
    smooth = dot(flat[pairs.row], flat[pairs.col]) > np.cos(CREASE)
    blend = sparse.csr_matrix((smooth.astype(float), (pairs.row, pairs.col)), shape=pairs.shape)
    return unit(blend @ summed)[alike].reshape(-1, 3, 3)
