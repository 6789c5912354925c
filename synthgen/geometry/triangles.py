"""Cuts, orders and pairs up triangles without changing the surface that they make, and interpolates over them."""

import numpy as np

from synthgen.geometry.transforms import length

_MORTON_BITS = 8  # For each axis. More would order faces within groups that already fit the vertex cache.


def subdivide(
    vertices: np.ndarray, faces: np.ndarray, cells: np.ndarray, max_faces: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Halve edges until none is longer than 1 when scaled by the (3,) `cells`. Return None beyond `max_faces`.

    Whether and where an edge is cut depends on its ends alone. So neighbours cut it alike, and no crack opens.
    """
    finished = []
    count = len(faces)
    while True:
        triangles = vertices.take(faces, axis=0)
        squared_lengths = (np.roll(triangles, -1, axis=1) - triangles) ** 2 @ cells**2
        is_long = (squared_lengths > 1).any(axis=1)
        finished.append(faces[~is_long])
        if not is_long.any():
            return vertices, np.concatenate(finished)
        count += is_long.sum()
        if count > max_faces:
            return None

        longest = squared_lengths[is_long].argmax(axis=1)
        start, end, opposite = np.take_along_axis(faces[is_long], (longest[:, None] + [0, 1, 2]) % 3, axis=1).T
        middle = len(vertices) + np.arange(len(start))
        vertices = np.concatenate([vertices, (vertices[start] + vertices[end]) / 2])
        faces = np.concatenate([np.column_stack([start, middle, opposite]), np.column_stack([middle, end, opposite])])


def interpolate(vertices: np.ndarray, values: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Blend the vertices' (v, k) values at (n, 3) points, each of which lies on its row of the (n, 3) faces."""
    to_corners = vertices.take(faces.T, axis=0) - points
    areas = length(np.cross(to_corners[[1, 2, 0]], to_corners[[2, 0, 1]])) + 1e-30
    shares = areas / areas.sum(axis=0)
    return (shares[..., None] * values.take(faces.T, axis=0)).sum(axis=0)


def pair_sides(faces: np.ndarray) -> np.ndarray:
    """Return (2, e): the two sides of faces that make each edge. Side 3 f + c runs from corner c of face f to the next.

    An open border has the same side twice. Of more than two faces at one edge, the first and the last count.
    """
    starts = faces.ravel().astype(np.int64)
    ends = np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (starts.max() + 1) + np.maximum(starts, ends)
    _, first = np.unique(keys, return_index=True)
    _, from_end = np.unique(keys[::-1], return_index=True)
    return np.stack([first, len(keys) - 1 - from_end])


def sort_for_vertex_cache(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and the faces as `vertex_cache_order` orders them."""
    in_order, faces = vertex_cache_order(vertices, faces)
    return vertices[in_order], faces


def vertex_cache_order(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort faces along a Morton curve. Return the indices of their vertices by first use, and the faces renumbered.

    A rasterizer then transforms most vertices once, and not once for each of their faces.
    """
    steps = 2**_MORTON_BITS
    in_unit_cube = (vertices - vertices.min(axis=0)) / max(np.ptp(vertices, axis=0).max(), 1e-12)
    cells = (in_unit_cube.take(faces, axis=0).mean(axis=1) * steps).astype(int).clip(0, steps - 1)
    spread_bits = sum((np.arange(steps) >> bit & 1) << 3 * bit for bit in range(_MORTON_BITS))
    faces = faces[np.argsort(np.take(spread_bits, cells) @ [1, 2, 4], kind="stable")]

    used, first_use = np.unique(faces, return_index=True)
    in_order = used[np.argsort(first_use)]
    new_index = np.zeros(len(vertices), np.int32)
    new_index[in_order] = np.arange(len(in_order))
    return in_order, new_index[faces]
