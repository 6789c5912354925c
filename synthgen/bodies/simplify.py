"""Simplifies a mesh by collapsing edges in the order of their quadric error (Garland and Heckbert), many at a time.

It takes any triangles, and closes holes and drops small pieces as it goes. No library with a wheel of modest size does
that: libigl needs a manifold, and fast-simplification stalls on the slivers of a CAD export.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces
from synthgen.geometry.transforms import dot, length, unit

_PICKS = 4  # times that a round looks for more edges that touch none of those picked
_PULL = 2e-4  # toward an edge's middle, which decides where a flat or straight surface leaves the choice open
_UPRIGHT = 0.2  # the least cosine between a face before and after
_SHORTER = 1e-9  # what an edge's squared length adds to its error, so that a flat surface thins out evenly
_MOST_AROUND = 128  # faces at an edge's ends. Checking a larger fan is slow, and it shrinks from its rim anyway
SAME_COLOR = 12  # of 255


def collapsing(mesh: Mesh, with_looks: bool = False) -> Iterator[Mesh]:
    """Ever coarser versions of a welded mesh, a few percent apart, until no edge can go.

    `with_looks` keeps its colours and uv right: vertices go, but do not move, and those stay that are on a seam or
    where the colour changes.
    """
    middle = mesh.bounds.mean(axis=0)
    vertices, own = mesh.vertices - middle, np.arange(len(mesh.vertices))
    faces = mesh.faces[distinct_faces(mesh.faces)[0]].astype(np.int64)  # the border of a two-sided sheet is open too
    edges, face, uses = _edges(faces, len(vertices))
    quadrics, rng = _quadrics(vertices, faces, edges[uses == 1], face[uses == 1]), np.random.default_rng(0)
    telling = (uses == 1) | (np.ptp(mesh.colors[edges], axis=1).max(axis=1) > SAME_COLOR)
    fixed = np.isin(own, edges[telling]) & with_looks
    while True:
        edges = _edges(faces, len(vertices))[0]
        edges = edges[np.bincount(faces.ravel())[edges].sum(axis=1) <= _MOST_AROUND]
        if with_looks:  # either end may be the one that stays, which is the first
            edges = np.concatenate([edges, edges[:, ::-1]])
        if not len(edges := edges[~fixed[own[edges[:, 1]]]]):
            return
        merged = quadrics[edges[:, 0]] + quadrics[edges[:, 1]]
        places = vertices[edges[:, 0]] if with_looks else _best_places(merged, vertices[edges].mean(axis=1))
        costs = dot(places, dot(merged[:, :3, :3], places[:, None]) + 2 * merged[:, :3, 3]) + merged[:, 3, 3]
        along = vertices[edges[:, 0]] - vertices[edges[:, 1]]
        costs += _SHORTER * dot(along, along) * _weight(merged)
        # A round takes from the cheapest share of the edges. The last rounds shape the result most, and get the least.
        for some in np.array_split(np.argsort(costs, kind="stable"), np.clip(100_000 // len(edges), 4, 20)):
            if len(some := some[~_folds(vertices, faces, edges[some], places[some])]):
                break
        else:
            return
        some = rng.permutation(some)  # in the order of their costs, each would wait for a neighbour
        picked = some[_apart(faces, edges[some], len(vertices))]
        kept, gone = edges[picked].T
        vertices[kept], quadrics[kept] = places[picked], merged[picked]
        renamed = np.arange(len(vertices))
        renamed[gone] = kept
        faces = renamed[faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        used, faces = np.unique(faces[distinct_faces(faces)[0]], return_inverse=True)
        vertices, faces, quadrics, own = vertices[used], faces.reshape(-1, 3), quadrics[used], own[used]
        solid = faces[length(area_vectors(vertices[faces])) > 1e-14].astype(np.int32)
        yield Mesh(vertices + middle, solid, mesh.colors[own], mesh.uv[own], mesh.image)


def _edges(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (e, 2) edges; for each, a face that has it, and how many do."""
    following = np.roll(faces, -1, axis=1)
    keys = np.minimum(faces, following) * count + np.maximum(faces, following)
    keys, first, uses = np.unique(keys, return_index=True, return_counts=True)
    return np.column_stack(np.divmod(keys, count)), first // 3, uses


def _incidence(corners: np.ndarray, count: int) -> sparse.csr_matrix:
    """Ones where each of `count` vertices is in a row of `corners`."""
    rows = np.repeat(np.arange(len(corners)), corners.shape[1])
    return sparse.csr_matrix((np.ones(corners.size), (corners.ravel(), rows)), (count, len(corners)))


def _quadrics(vertices: np.ndarray, faces: np.ndarray, border: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """For each vertex, the 4x4 form that sums a point's squared distances from its faces' planes, by area.

    `border` is the open edges, and `beside` the face of each.
    """

    def summed(corners: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        planes = np.column_stack([normals, -dot(normals, vertices[corners[:, 0]])])
        forms = (planes[:, :, None] * planes[:, None] * weights[:, None, None]).reshape(-1, 16)
        return (_incidence(corners, len(vertices)) @ forms).reshape(-1, 4, 4)

    areas = area_vectors(vertices[faces])
    along = vertices[border[:, 1]] - vertices[border[:, 0]]
    # A plane that stands on each open edge keeps the surface from shrinking away from it.
    fences = summed(border, unit(np.cross(along, areas[beside])), dot(along, along))
    return summed(faces, unit(areas), length(areas)) + fences


def _weight(quadrics: np.ndarray) -> np.ndarray:
    """The area that each stands for."""
    return quadrics[:, 0, 0] + quadrics[:, 1, 1] + quadrics[:, 2, 2] + 1e-30


def _best_places(quadrics: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Where each edge's ends should meet. By Cramer's rule, since LAPACK's rounding varies with the processor."""
    scaled = quadrics[:, :3] / _weight(quadrics)[:, None, None]
    x, y, z = (scaled[..., :3] + _PULL * np.eye(3)).transpose(1, 0, 2)
    goal, adjugate = _PULL * middles - scaled[..., 3], (np.cross(y, z), np.cross(z, x), np.cross(x, y))
    return np.column_stack([dot(row, goal) for row in adjugate]) / dot(x, adjugate[0])[:, None]


def _folds(vertices: np.ndarray, faces: np.ndarray, edges: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Whether each collapse would turn a face over."""
    shared = (_incidence(edges, len(vertices)).T.tocsr() @ _incidence(faces, len(vertices))).tocoo()
    edge, face = shared.row[shared.data == 1], shared.col[shared.data == 1]
    moves = (faces[face] == edges[edge, :1]) | (faces[face] == edges[edge, 1:])
    after = area_vectors(np.where(moves[..., None], places[edge, None], vertices[faces[face]]))
    turned = dot(unit(area_vectors(vertices[faces]))[face], after) < _UPRIGHT * length(after)
    return np.bincount(edge[turned], minlength=len(edges)) > 0


def _apart(faces: np.ndarray, edges: np.ndarray, count: int) -> np.ndarray:
    """Picks edges of which no two touch the same face, and prefers the earlier."""

    def least_around(chosen: np.ndarray) -> np.ndarray:
        """For each edge, the first of those chosen that touches a face that it does."""
        at, around = np.full((2, count), len(edges))
        np.minimum.at(at, edges[chosen].ravel(), np.repeat(chosen, 2))
        np.minimum.at(around, faces.ravel(), np.repeat(at[faces].min(axis=1), 3))
        return around[edges].min(axis=1)

    picked, free = np.zeros(0, int), np.arange(len(edges))
    for _ in range(_PICKS):
        picked = np.append(picked, free[least_around(free)[free] == free])
        free = np.flatnonzero(least_around(picked) == len(edges))
    return picked
