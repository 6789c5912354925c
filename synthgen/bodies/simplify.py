"""Simplifies a mesh by collapsing edges in the order of their quadric error (Garland and Heckbert), many at a time.

It takes any triangles, and closes holes and drops small pieces as it goes. No library with a wheel of modest size does
that: libigl needs a manifold, and fast-simplification stalls on the slivers of a CAD export.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces, has_area
from synthgen.geometry.transforms import dot, length, unit

COLOR_TOLERANCE = 12  # Of 255. Vertices that differ by no more in any channel count as having one colour.

_SELECTION_PASSES = 4  # Times that a round looks for more independent edges. More passes make fewer, slower rounds.
_MIDPOINT_WEIGHT = 2e-4  # Draws a merged vertex to its edge's middle where a flat surface leaves the choice open.
_MIN_NORMAL_COSINE = 0.2  # Between a face before and after a collapse. A turn of over 78 degrees counts as a fold.
_LENGTH_WEIGHT = 1e-9  # What an edge's squared length adds to its cost, so that a flat surface thins out evenly.
_MAX_FAN = 128  # Faces at an edge's ends. Checking a larger fan is slow, and it shrinks from its rim anyway.

# A round sorts the edges by cost, splits them into equal batches, and collapses edges of the cheapest batch only. The
# number of batches is this constant divided by the number of edges, clipped to the range. So the last rounds, which
# shape the result most, collapse a smaller share of the edges.
_BATCHES_TIMES_EDGES = 100_000
_BATCH_COUNT_RANGE = (4, 20)


def simplify_progressively(mesh: Mesh, keep_appearance: bool = False) -> Iterator[Mesh]:
    """Yield ever coarser versions of a welded mesh, a few percent apart, until no edge can be collapsed.

    With `keep_appearance`, the mesh's colours and uv stay valid: vertices are removed but never moved. A vertex on an
    open border, such as a texture's seam, or at a change of colour, is never removed.
    """
    centre = mesh.bounds.mean(axis=0)
    vertices = mesh.vertices - centre
    original_index = np.arange(len(vertices))
    # A two-sided sheet has each face twice. Only without the copies do the edges of its rim count as a border.
    faces = _without_duplicates(mesh.faces).astype(np.int64)

    edges, face_of_edge, face_counts = _find_edges(faces, len(vertices))
    is_border = face_counts == 1
    quadrics = _vertex_quadrics(vertices, faces, edges[is_border], face_of_edge[is_border])
    is_pinned = np.zeros(len(vertices), bool)
    if keep_appearance:
        changes_color = np.ptp(mesh.colors[edges], axis=1).max(axis=1) > COLOR_TOLERANCE
        is_pinned[edges[is_border | changes_color]] = True

    rng = np.random.default_rng(0)
    while True:
        edges = _candidate_edges(faces, is_pinned[original_index], both_ways=keep_appearance)
        if not len(edges):
            return
        edge_quadrics = quadrics[edges[:, 0]] + quadrics[edges[:, 1]]
        if keep_appearance:
            positions = vertices[edges[:, 0]]
        else:
            positions = _optimal_positions(edge_quadrics, vertices[edges].mean(axis=1))
        costs = _collapse_costs(vertices, edges, edge_quadrics, positions)

        batch = _cheapest_batch(vertices, faces, edges, positions, costs)
        if not len(batch):
            return
        # An edge is chosen only if it comes before all its neighbours. Costs vary smoothly over a surface, so in their
        # order few edges would. In a random order many do.
        batch = rng.permutation(batch)
        chosen = batch[_independent_edges(faces, edges[batch], len(vertices))]

        survivors = edges[chosen, 0]
        vertices[survivors] = positions[chosen]
        quadrics[survivors] = edge_quadrics[chosen]
        remaining, faces = _collapse(faces, edges[chosen], len(vertices))
        vertices = vertices[remaining]
        quadrics = quadrics[remaining]
        original_index = original_index[remaining]
        yield Mesh(
            vertices=vertices + centre,
            faces=faces[has_area(vertices[faces])].astype(np.int32),
            colors=mesh.colors[original_index],
            uv=mesh.uv[original_index],
            image=mesh.image,
        )


def _without_duplicates(faces: np.ndarray) -> np.ndarray:
    first, _ = distinct_faces(faces)
    return faces[first]


def _find_edges(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (e, 2) edges, one face that has each edge, and the number of faces that have it."""
    next_corners = np.roll(faces, -1, axis=1)
    keys = np.minimum(faces, next_corners) * vertex_count + np.maximum(faces, next_corners)
    keys, first_corner, face_counts = np.unique(keys, return_index=True, return_counts=True)
    edges = np.column_stack(np.divmod(keys, vertex_count))
    return edges, first_corner // 3, face_counts


def _candidate_edges(faces: np.ndarray, is_pinned: np.ndarray, both_ways: bool) -> np.ndarray:
    """Return the (e, 2) edges that may collapse. The first vertex of each stays, and the second is removed."""
    edges, _, _ = _find_edges(faces, len(is_pinned))
    faces_per_vertex = np.bincount(faces.ravel())
    edges = edges[faces_per_vertex[edges].sum(axis=1) <= _MAX_FAN]
    if both_ways:
        edges = np.concatenate([edges, edges[:, ::-1]])
    return edges[~is_pinned[edges[:, 1]]]


def _incidence_matrix(elements: np.ndarray, vertex_count: int) -> sparse.csr_matrix:
    """Return a (vertices, n) matrix with a one wherever a vertex belongs to one of n edges or faces."""
    columns = np.repeat(np.arange(len(elements)), elements.shape[1])
    return sparse.csr_matrix((np.ones(elements.size), (elements.ravel(), columns)), (vertex_count, len(elements)))


def _vertex_quadrics(
    vertices: np.ndarray, faces: np.ndarray, border_edges: np.ndarray, border_faces: np.ndarray
) -> np.ndarray:
    """Return (n, 4, 4): for each vertex, the form that sums a point's squared distances from its faces' planes.

    The planes are weighted by area. `border_faces` holds the one face of each of the open `border_edges`.
    """

    def sum_planes(elements: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        planes = np.column_stack([normals, -dot(normals, vertices[elements[:, 0]])])
        forms = planes[:, :, None] * planes[:, None] * weights[:, None, None]
        sums = _incidence_matrix(elements, len(vertices)) @ forms.reshape(-1, 16)
        return sums.reshape(-1, 4, 4)

    areas = area_vectors(vertices[faces])
    face_quadrics = sum_planes(faces, unit(areas), length(areas))
    # A plane that stands upright on each open edge keeps the surface from shrinking away from it.
    edge_vectors = vertices[border_edges[:, 1]] - vertices[border_edges[:, 0]]
    border_normals = unit(np.cross(edge_vectors, areas[border_faces]))
    border_quadrics = sum_planes(border_edges, border_normals, dot(edge_vectors, edge_vectors))
    return face_quadrics + border_quadrics


def _quadric_areas(quadrics: np.ndarray) -> np.ndarray:
    """Return the area that each quadric stands for, which is the trace of its 3x3 part. It is never quite zero."""
    return quadrics[:, 0, 0] + quadrics[:, 1, 1] + quadrics[:, 2, 2] + 1e-30


def _optimal_positions(quadrics: np.ndarray, midpoints: np.ndarray) -> np.ndarray:
    """Return (e, 3): the point of least error for each edge's quadric, which is where its ends should meet.

    The 3x3 systems are solved by Cramer's rule, since LAPACK's rounding varies with the processor.
    """
    normalized = quadrics[:, :3] / _quadric_areas(quadrics)[:, None, None]
    matrices = normalized[..., :3] + _MIDPOINT_WEIGHT * np.eye(3)
    right_side = _MIDPOINT_WEIGHT * midpoints - normalized[..., 3]
    row_0, row_1, row_2 = matrices.transpose(1, 0, 2)
    adjugate = (np.cross(row_1, row_2), np.cross(row_2, row_0), np.cross(row_0, row_1))
    determinants = dot(row_0, adjugate[0])
    return np.column_stack([dot(row, right_side) for row in adjugate]) / determinants[:, None]


def _collapse_costs(vertices: np.ndarray, edges: np.ndarray, quadrics: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (e,): the quadric error p.A.p + 2 b.p + c at each edge's new position, and a little for its length."""
    a_times_p = dot(quadrics[:, :3, :3], positions[:, None])
    errors = dot(positions, a_times_p + 2 * quadrics[:, :3, 3]) + quadrics[:, 3, 3]
    edge_vectors = vertices[edges[:, 0]] - vertices[edges[:, 1]]
    return errors + _LENGTH_WEIGHT * dot(edge_vectors, edge_vectors) * _quadric_areas(quadrics)


def _cheapest_batch(
    vertices: np.ndarray, faces: np.ndarray, edges: np.ndarray, positions: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Return the indices of the edges that fold no face, from the cheapest batch that has any. There may be none."""
    batch_count = np.clip(_BATCHES_TIMES_EDGES // len(edges), *_BATCH_COUNT_RANGE)
    for batch in np.array_split(np.argsort(costs, kind="stable"), batch_count):
        allowed = batch[~_would_fold(vertices, faces, edges[batch], positions[batch])]
        if len(allowed):
            return allowed
    return np.zeros(0, int)


def _would_fold(vertices: np.ndarray, faces: np.ndarray, edges: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (e,): whether collapsing each edge to its position would turn a face over."""
    edge_incidence = _incidence_matrix(edges, len(vertices)).T.tocsr()
    shared_vertices = (edge_incidence @ _incidence_matrix(faces, len(vertices))).tocoo()
    # A face with one of an edge's ends is deformed. One with both ends disappears.
    is_deformed = shared_vertices.data == 1
    edge = shared_vertices.row[is_deformed]
    face = shared_vertices.col[is_deformed]

    corners = faces[face]
    is_moved_corner = (corners == edges[edge, :1]) | (corners == edges[edge, 1:])
    normals_before = unit(area_vectors(vertices[faces]))[face]
    areas_after = area_vectors(np.where(is_moved_corner[..., None], positions[edge, None], vertices[corners]))
    is_folded = dot(normals_before, areas_after) < _MIN_NORMAL_COSINE * length(areas_after)
    return np.bincount(edge[is_folded], minlength=len(edges)) > 0


def _independent_edges(faces: np.ndarray, edges: np.ndarray, vertex_count: int) -> np.ndarray:
    """Return the indices of edges of which no two touch the same face. Earlier edges are preferred."""
    no_edge = len(edges)

    def first_neighbour(among: np.ndarray) -> np.ndarray:
        """For each edge, return the lowest index in `among` of an edge that touches a face that it touches."""
        first_at_vertex = np.full(vertex_count, no_edge)
        np.minimum.at(first_at_vertex, edges[among].ravel(), np.repeat(among, 2))
        first_at_face = first_at_vertex[faces].min(axis=1)
        first_around_vertex = np.full(vertex_count, no_edge)
        np.minimum.at(first_around_vertex, faces.ravel(), np.repeat(first_at_face, 3))
        return first_around_vertex[edges].min(axis=1)

    chosen = np.zeros(0, int)
    available = np.arange(len(edges))
    for _ in range(_SELECTION_PASSES):
        precedes_its_neighbours = first_neighbour(available)[available] == available
        chosen = np.append(chosen, available[precedes_its_neighbours])
        available = np.flatnonzero(first_neighbour(chosen) == no_edge)
    return chosen


def _collapse(faces: np.ndarray, edges: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge each edge's second vertex into its first. Return the vertices still in use, and faces that index those."""
    merged_into = np.arange(vertex_count)
    merged_into[edges[:, 1]] = edges[:, 0]
    faces = merged_into[faces]
    has_three_corners = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    remaining, corners = np.unique(_without_duplicates(faces[has_three_corners]), return_inverse=True)
    return remaining, corners.reshape(-1, 3)
