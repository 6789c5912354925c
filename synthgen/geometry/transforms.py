"""Rigid transforms as (..., 4, 4) arrays. `a_from_b` takes coordinates in frame b to frame a."""

import numpy as np
from numpy.typing import ArrayLike

X, Y, Z = np.eye(3)

# (12, 2): the edges of a box, as indices into `box_corners`. An edge's two corners differ in one bit.
BOX_EDGES = np.array([(a, b) for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1])


def rigid_transform(rotation: ArrayLike | None = None, translation: ArrayLike = (0.0, 0.0, 0.0)) -> np.ndarray:
    """Return the transform with a (..., 3, 3) rotation and a (..., 3) translation, broadcast together."""
    rotation = np.eye(3) if rotation is None else np.asarray(rotation)
    translation = np.asarray(translation)
    out = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    out[..., :3, :3] = rotation
    out[..., :3, 3] = translation
    out[..., 3, 3] = 1.0
    return out


def stack_components(*components: ArrayLike) -> np.ndarray:
    """Broadcast the components together, and stack them along a new last axis as floats."""
    return np.stack(np.broadcast_arrays(*components), axis=-1).astype(float, copy=False)


def cross_matrix(axis: np.ndarray) -> np.ndarray:
    """Return the (..., 3, 3) skew-symmetric matrices K of (..., 3) vectors, for which K @ v = axis x v."""
    out = np.zeros((*axis.shape, 3))
    out[..., 2, 1] = axis[..., 0]
    out[..., 0, 2] = axis[..., 1]
    out[..., 1, 0] = axis[..., 2]
    return out - np.swapaxes(out, -1, -2)


def rotation_about(axis: np.ndarray, angle: ArrayLike) -> np.ndarray:
    """Return the (..., 3, 3) rotations by `angle` radians about a unit `axis`, by Rodrigues' formula."""
    angle = np.asarray(angle, float)[..., None, None]
    k = cross_matrix(axis)
    return np.eye(3) + np.sin(angle) * k + (1.0 - np.cos(angle)) * (k @ k)


def rotation_from_rpy(rpy: np.ndarray) -> np.ndarray:
    """Return (..., 3, 3) rotations for (..., 3) roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    return rotation_about(Z, rpy[..., 2]) @ rotation_about(Y, rpy[..., 1]) @ rotation_about(X, rpy[..., 0])


def is_rotation(matrix: np.ndarray, tolerance: float = 0.02) -> bool:
    """Return whether a 3x3 matrix is a rotation. The default tolerance allows for one typed with a few decimals."""
    is_orthonormal = np.abs(matrix @ matrix.T - np.eye(3)).max() <= tolerance
    return bool(is_orthonormal and np.linalg.det(matrix) > 0)


def invert(a_from_b: np.ndarray) -> np.ndarray:
    """Return `b_from_a`, the inverse of (..., 4, 4) rigid transforms."""
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    translation = -(rotation @ a_from_b[..., :3, 3:])[..., 0]
    return rigid_transform(rotation, translation)


def rotate(a_from_b: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Take (..., n, 3) directions from frame b to frame a."""
    return directions @ np.swapaxes(a_from_b[..., :3, :3], -1, -2)


def transform_points(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Take (..., n, 3) points from frame b to frame a."""
    return rotate(a_from_b, points) + a_from_b[..., None, :3, 3]


def length(v: np.ndarray) -> np.ndarray:
    """Return the Euclidean lengths of (..., 3) vectors."""
    return np.sqrt(dot(v, v))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the dot products of (..., 3) vectors. The sum is spelt out, since NumPy reduces short axes slowly."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def unit(v: np.ndarray) -> np.ndarray:
    """Scale (..., 3) vectors to length one. A zero vector stays zero."""
    return v / np.maximum(length(v), 1e-30)[..., None]


def bearing(v: np.ndarray) -> np.ndarray:
    """Return the angle of vectors about z, in radians from the x axis."""
    # With AVX-512, NumPy rounds a strided array differently if the result happens to lie just after it in memory.
    return np.arctan2(v[..., 1].copy(), v[..., 0].copy())


def heading(a_from_b: np.ndarray) -> np.ndarray:
    """Return the yaw in radians: the angle of b's x axis about a's z axis, counter-clockwise seen from above."""
    return bearing(a_from_b[..., 0])


def wrap(angle: np.ndarray, period: ArrayLike) -> np.ndarray:
    """Wrap angles into [0, period). A single `%` returns the period itself for tiny negative angles."""
    return np.mod(np.mod(angle, period), period)


def wrap_around_zero(angle: ArrayLike, period: float = 2 * np.pi) -> np.ndarray:
    """Wrap angles to within half a period of zero."""
    return np.add(angle, period / 2) % period - period / 2


def box_corners(bounds: np.ndarray) -> np.ndarray:
    """Return the (..., 8, 3) corners of (..., 2, 3) bounds. Corner i is high in x, y, z for bits 4, 2, 1 of i."""
    high = np.indices((2, 2, 2), dtype=int).reshape(3, 8).T.astype(bool)
    return np.where(high, bounds[..., 1:, :], bounds[..., :1, :])
