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
        edge_quadrics = quadrics.take(edges[:, 0], axis=1) + quadrics.take(edges[:, 1], axis=1)
        starts = vertices.take(edges[:, 0], axis=0)
        ends = vertices.take(edges[:, 1], axis=0)
        positions = starts if keep_appearance else _optimal_positions(edge_quadrics, (starts + ends) / 2)
        costs = _collapse_costs(starts - ends, edge_quadrics, positions)

        batch = _cheapest_batch(vertices, faces, edges, positions, costs)
        if not len(batch):
            return
        # An edge is chosen only if it comes before all its neighbours. Costs vary smoothly over a surface, so in their
        # order few edges would. In a random order many do.
        batch = rng.permutation(batch)
        chosen = batch[_independent_edges(faces, edges[batch], len(vertices))]

        survivors = edges[chosen, 0]
        vertices[survivors] = positions[chosen]
        quadrics[:, survivors] = edge_quadrics[:, chosen]
        remaining, faces = _collapse(faces, edges[chosen], len(vertices))
        vertices = vertices.take(remaining, axis=0)
        quadrics = quadrics.take(remaining, axis=1)
        original_index = original_index[remaining]
        yield Mesh(
            vertices=vertices + centre,
            faces=faces.compress(has_area(vertices.take(faces, axis=0)), axis=0).astype(np.int32),
            colors=mesh.colors.take(original_index, axis=0),
            uv=mesh.uv.take(original_index, axis=0),
            image=mesh.image,
        )


def _without_duplicates(faces: np.ndarray) -> np.ndarray:
    first, _ = distinct_faces(faces)
    return faces.take(first, axis=0)


def _edge_keys(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """Return (m, 3): a number for each edge of each face, from which `divmod` by `vertex_count` gives its ends."""
    next_corners = faces[:, [1, 2, 0]]
    return np.minimum(faces, next_corners) * vertex_count + np.maximum(faces, next_corners)


def _find_edges(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (e, 2) edges, one face that has each edge, and the number of faces that have it."""
    keys, first_corner, face_counts = np.unique(_edge_keys(faces, vertex_count), return_index=True, return_counts=True)
    edges = np.column_stack(np.divmod(keys, vertex_count))
    return edges, first_corner // 3, face_counts


def _candidate_edges(faces: np.ndarray, is_pinned: np.ndarray, both_ways: bool) -> np.ndarray:
    """Return the (e, 2) edges that may collapse. The first vertex of each stays, and the second is removed."""
    kept, removed = np.divmod(np.unique(_edge_keys(faces, len(is_pinned))), len(is_pinned))
    if both_ways:
        kept, removed = np.concatenate([kept, removed]), np.concatenate([removed, kept])
    faces_per_vertex = np.bincount(faces.ravel())
    may_collapse = (faces_per_vertex[kept] + faces_per_vertex[removed] <= _MAX_FAN) & ~is_pinned[removed]
    return np.stack([kept[may_collapse], removed[may_collapse]]).T


def _incidence_matrix(elements: np.ndarray, vertex_count: int) -> sparse.csr_matrix:
    """Return a (vertices, n) matrix with a one wherever a vertex belongs to one of n edges or faces."""
    starts = np.arange(len(elements) + 1) * elements.shape[1]
    return sparse.csc_matrix((np.ones(elements.size), elements.ravel(), starts), (vertex_count, len(elements))).tocsr()


def _vertex_quadrics(
    vertices: np.ndarray, faces: np.ndarray, border_edges: np.ndarray, border_faces: np.ndarray
) -> np.ndarray:
    """Return (10, n): for each vertex, the form that sums a point's squared distances from its faces' planes.

    A form is a symmetric 4x4 matrix, stored as its upper triangle: xx xy xz xw yy yz yw zz zw ww. The planes are
    weighted by area. `border_faces` holds the one face of each of the open `border_edges`.
    """

    def sum_planes(elements: np.ndarray, normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        planes = np.column_stack([normals, -dot(normals, vertices[elements[:, 0]])])
        rows, columns = np.triu_indices(4)
        forms = planes[:, rows] * planes[:, columns] * weights[:, None]
        return np.ascontiguousarray((_incidence_matrix(elements, len(vertices)) @ forms).T)

    areas = area_vectors(vertices[faces])
    face_quadrics = sum_planes(faces, unit(areas), length(areas))
    # A plane that stands upright on each open edge keeps the surface from shrinking away from it.
    edge_vectors = vertices[border_edges[:, 1]] - vertices[border_edges[:, 0]]
    border_normals = unit(np.cross(edge_vectors, areas[border_faces]))
    border_quadrics = sum_planes(border_edges, border_normals, dot(edge_vectors, edge_vectors))
    return face_quadrics + border_quadrics


def _quadric_areas(quadrics: np.ndarray) -> np.ndarray:
    """Return the area that each quadric stands for, which is the trace of its 3x3 part. It is never quite zero."""
    xx, _, _, _, yy, _, _, zz, _, _ = quadrics
    return xx + yy + zz + 1e-30


def _optimal_positions(quadrics: np.ndarray, midpoints: np.ndarray) -> np.ndarray:
    """Return (e, 3): the point of least error for each edge's quadric, which is where its ends should meet.

    The 3x3 systems are solved by Cramer's rule, since LAPACK's rounding varies with the processor.
    """
    xx, xy, xz, xw, yy, yz, yw, zz, zw = quadrics[:-1] / _quadric_areas(quadrics)
    xx += _MIDPOINT_WEIGHT
    yy += _MIDPOINT_WEIGHT
    zz += _MIDPOINT_WEIGHT
    right_x = _MIDPOINT_WEIGHT * midpoints[:, 0] - xw
    right_y = _MIDPOINT_WEIGHT * midpoints[:, 1] - yw
    right_z = _MIDPOINT_WEIGHT * midpoints[:, 2] - zw

    cofactor_xx = yy * zz - yz * yz
    cofactor_xy = yz * xz - xy * zz
    cofactor_xz = xy * yz - yy * xz
    cofactor_yy = zz * xx - xz * xz
    cofactor_yz = xz * xy - yz * xx
    cofactor_zz = xx * yy - xy * xy
    determinants = xx * cofactor_xx + xy * cofactor_xy + xz * cofactor_xz
    x = cofactor_xx * right_x + cofactor_xy * right_y + cofactor_xz * right_z
    y = cofactor_xy * right_x + cofactor_yy * right_y + cofactor_yz * right_z
    z = cofactor_xz * right_x + cofactor_yz * right_y + cofactor_zz * right_z
    return (np.stack([x, y, z]) / determinants).T


def _collapse_costs(edge_vectors: np.ndarray, quadrics: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (e,): the quadric error p.A.p + 2 b.p + c at each edge's new position, and a little for its length."""
    xx, xy, xz, xw, yy, yz, yw, zz, zw, ww = quadrics
    x, y, z = positions.T
    errors = x * (xx * x + xy * y + xz * z + 2 * xw)
    errors += y * (xy * x + yy * y + yz * z + 2 * yw)
    errors += z * (xz * x + yz * y + zz * z + 2 * zw)
    errors += ww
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
    # There is a row for each face at each end of each edge.
    ends = edges.ravel()
    faces_at_ends = _incidence_matrix(faces, len(vertices))[ends]
    face = faces_at_ends.indices
    end = np.repeat(np.arange(len(ends)), np.diff(faces_at_ends.indptr))
    edge = end // 2
    corners = np.ascontiguousarray(faces.T).take(face, axis=1)
    # A face with one of an edge's ends is deformed. One with both ends disappears.
    is_deformed = (corners != ends[end ^ 1]).all(axis=0)

    moved_corners = np.where(corners == ends[end], len(vertices) + edge, corners)
    coordinates = np.concatenate([vertices, positions]).T.copy()
    areas_after = area_vectors(coordinates.take(moved_corners, axis=1).T)
    normals_before = unit(area_vectors(vertices.take(faces, axis=0))).take(face, axis=0)
    is_folded = dot(normals_before, areas_after) < _MIN_NORMAL_COSINE * length(areas_after)
    return np.bincount(edge[is_deformed & is_folded], minlength=len(edges)) > 0


def _independent_edges(faces: np.ndarray, edges: np.ndarray, vertex_count: int) -> np.ndarray:
    """Return the indices of edges of which no two touch the same face. Earlier edges are preferred."""
    no_edge = len(edges)
    corners = np.ascontiguousarray(faces.T)
    ends = np.ascontiguousarray(edges.T)
    chosen = []
    available = np.arange(len(edges))
    for _ in range(_SELECTION_PASSES):
        # An edge is chosen if it is the first of those that touch the faces around its ends.
        available_ends = ends.take(available, axis=1)
        first_at_vertex = np.full(vertex_count, no_edge)
        np.minimum.at(first_at_vertex, available_ends.ravel(), np.tile(available, 2))
        first_at_face = first_at_vertex[corners].min(axis=0)
        first_around_vertex = np.full(vertex_count, no_edge)
        np.minimum.at(first_around_vertex, corners.ravel(), np.tile(first_at_face, 3))
        is_first = first_around_vertex[available_ends].min(axis=0) == available
        chosen.append(available[is_first])

        is_taken = np.zeros(vertex_count, bool)
        is_taken[available_ends[:, is_first]] = True
        is_taken[corners.compress(is_taken[corners].any(axis=0), axis=1)] = True
        available = available[~is_taken[available_ends].any(axis=0)]
        corners = corners.compress(first_at_face < no_edge, axis=1)  # The others can no longer matter.
    return np.concatenate(chosen)


def _collapse(faces: np.ndarray, edges: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge each edge's second vertex into its first. Return the vertices still in use, and faces that index those."""
    merged_into = np.arange(vertex_count)
    merged_into[edges[:, 1]] = edges[:, 0]
    faces = merged_into[faces]
    a, b, c = faces.T
    faces = _without_duplicates(faces.compress((a != b) & (b != c) & (c != a), axis=0))
    is_used = np.zeros(vertex_count, bool)
    is_used[faces] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[faces]
