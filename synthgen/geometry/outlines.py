"""Convex outlines in the xy plane, and tests of the upright prisms that stand on them.

An outline is the polygon around a shape whose sides face SIDES evenly spread directions. It is stored as the
(..., SIDES) distances of those sides from the origin. The x and y axes are among the directions, so a box is exact.
"""

import numpy as np

SIDES = 32  # The outline of a disc is then within 0.5% of its radius.
_STEP = 2 * np.pi / SIDES
DIRECTIONS = np.column_stack([np.cos(_STEP * np.arange(SIDES)), np.sin(_STEP * np.arange(SIDES))])
_ALONG_SIDES = DIRECTIONS @ [[0, 1], [-1, 0]]  # Counter-clockwise.


def around(points: np.ndarray) -> np.ndarray:
    """Return the outlines of (..., k, 2) points."""
    return (points @ DIRECTIONS.T).max(axis=-2)


def of_box(half_size: np.ndarray) -> np.ndarray:
    """Return the outlines of boxes around the origin, with (..., 3) half sizes."""
    return half_size[..., :2] @ np.abs(DIRECTIONS).T


def corners(outline: np.ndarray) -> np.ndarray:
    """Return the (..., SIDES, 2) points at which each side meets the next."""
    along = (np.roll(outline, -1, axis=-1) - outline * np.cos(_STEP)) / np.sin(_STEP)
    return outline[..., None] * DIRECTIONS + along[..., None] * _ALONG_SIDES


def widths(outline: np.ndarray) -> np.ndarray:
    """Return the (..., SIDES / 2) extent along each of the first half of the directions."""
    return outline[..., : SIDES // 2] + outline[..., SIDES // 2 :]


def is_beyond_a_side(outline: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return (n,): whether an outline has a side beyond which all of its row's (n, k, 2) points lie."""
    return ((points @ DIRECTIONS.T).min(axis=1) > outline).any(axis=1)


def overlap(outline_a: np.ndarray, outline_b: np.ndarray, a_from_b: np.ndarray) -> np.ndarray:
    """Return (n,): whether pairs of outlines overlap. The (n, 4, 4) poses turn about z only."""
    rotation = a_from_b[:, :2, :2]
    translation = a_from_b[:, None, :2, 3]
    b_in_a = corners(outline_b) @ rotation.swapaxes(1, 2) + translation
    a_in_b = (corners(outline_a) - translation) @ rotation
    return ~(is_beyond_a_side(outline_a, b_in_a) | is_beyond_a_side(outline_b, a_in_b))


def prism_touches_triangle(outline: np.ndarray, half_height: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return (n,): whether each of (n, 3, 3) triangles touches a prism that reaches `half_height` up and down."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    # Cut each edge down to the part within the prism's heights. What is left of the triangle is a convex polygon.
    rise = np.where(np.abs(edges[..., 2]) < 1e-15, 1e-15, edges[..., 2])
    at_bottom = (-half_height[:, None] - triangles[..., 2]) / rise
    at_top = (half_height[:, None] - triangles[..., 2]) / rise
    enters = np.maximum(np.minimum(at_bottom, at_top), 0)
    leaves = np.minimum(np.maximum(at_bottom, at_top), 1)
    is_kept = enters <= leaves
    shares = np.stack([enters, leaves], axis=2).clip(0, 1)
    ends = triangles[:, :, None, :2] + shares[..., None] * edges[:, :, None, :2]
    first_kept = ends[np.arange(len(ends)), is_kept.argmax(axis=1)]
    polygon = np.where(is_kept[..., None, None], ends, first_kept[:, None]).reshape(-1, 6, 2)

    # Seen from above, the polygon's sides are the triangle's own, and those of the cuts, which are level lines.
    normal = np.cross(edges[:, 0], edges[:, 1])
    axes = np.concatenate([edges[..., [1, 0]] * [1, -1], normal[:, None, :2]], axis=1).swapaxes(1, 2)
    of_polygon = polygon @ axes
    of_prism = corners(outline) @ axes
    is_apart = (of_polygon.min(axis=1) > of_prism.max(axis=1)) | (of_polygon.max(axis=1) < of_prism.min(axis=1))
    return is_kept.any(axis=1) & ~is_apart.any(axis=1) & ~is_beyond_a_side(outline, polygon)
