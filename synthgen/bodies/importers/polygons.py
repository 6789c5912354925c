"""Splits polygons, which may be concave, into triangles."""

import mapbox_earcut
import numpy as np

from synthgen.bodies.importers.model import FormatError
from synthgen.geometry.transforms import dot


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (m, 3) triangles as indices into `corners`, and the (m,) polygon of each. Lines and points give none.

    `corners` has the vertex indices of all the polygons in a row, and `sizes` the number that each polygon has.
    """
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise FormatError("has faces whose vertices are missing.")
    starts = np.cumsum(sizes) - sizes
    triangles = [np.zeros((0, 3), int)]
    for size in np.unique(sizes[sizes >= 3]):
        rings = starts[sizes == size, None] + np.arange(size)
        is_convex = np.ones(len(rings), bool)
        if size > 3:
            points = vertices[corners[rings]].astype(float)
            points -= points[:, :1]
            edges = np.roll(points, -1, axis=1) - points
            normals = np.cross(points, edges).sum(axis=1)
            turns = dot(np.cross(np.roll(edges, 1, axis=1), edges), normals[:, None])
            is_convex = (turns > 0).all(axis=1)
            for index in np.flatnonzero(~is_convex):
                triangles.append(rings[index][clip_ears(points[index], [size])])
        fan = [(0, corner, corner + 1) for corner in range(1, size - 1)]
        triangles.append(rings[is_convex][:, fan].reshape(-1, 3))
    all_triangles = np.concatenate(triangles)
    return all_triangles, np.repeat(np.arange(len(sizes)), sizes)[all_triangles[:, 0]]


def clip_ears(points: np.ndarray, ring_sizes: list[int]) -> np.ndarray:
    """Return the (k, 3) triangles of one polygon, wound as it is. Its (n, 3) points are its outline and its holes."""
    outline = points[: ring_sizes[0]] - points[0]
    normal = np.cross(outline, np.roll(outline, -1, axis=0)).sum(axis=0)
    flat = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    triangles = (
        mapbox_earcut.triangulate_float64(flat, np.cumsum(ring_sizes, dtype=np.uint32)).reshape(-1, 3).astype(int)
    )
    first, second, third = points[triangles.T]
    is_reversed = np.cross(second - first, third - first).sum(axis=0) @ normal < 0
    return triangles[:, ::-1] if is_reversed else triangles


def strip_triangles(strip: np.ndarray) -> np.ndarray:
    """Return the (m, 3) triangles of a strip of vertex indices, all wound as the first is."""
    triangles = np.column_stack([strip[:-2], strip[1:-1], strip[2:]])
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles
