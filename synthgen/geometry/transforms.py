"""Rigid transforms as (..., 4, 4) arrays. `a_from_b` takes coordinates in frame b to frame a."""

import numpy as np
from numpy.typing import ArrayLike

X, Y, Z = np.eye(3)


def rigid(rotation: ArrayLike | None = None, translation: ArrayLike = (0.0, 0.0, 0.0)) -> np.ndarray:
    """The transform with a (..., 3, 3) rotation and a (..., 3) translation, broadcast together."""
    rotation = np.eye(3) if rotation is None else np.asarray(rotation)
    translation = np.asarray(translation)
    out = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    out[..., :3, :3] = rotation
    out[..., :3, 3] = translation
    out[..., 3, 3] = 1.0
    return out


def vectors(*components: ArrayLike) -> np.ndarray:
    """Components, broadcast together and stacked along a new last axis."""
    return np.stack(np.broadcast_arrays(*components), axis=-1).astype(float, copy=False)


def cross_matrix(axis: np.ndarray) -> np.ndarray:
    """The (..., 3, 3) matrices K with K @ v = axis x v."""
    out = np.zeros((*axis.shape, 3))
    out[..., 2, 1], out[..., 0, 2], out[..., 1, 0] = axis[..., 0], axis[..., 1], axis[..., 2]
    return out - np.swapaxes(out, -1, -2)


def rotation_about(axis: np.ndarray, angle: ArrayLike) -> np.ndarray:
    """(..., 3, 3) rotations by `angle` about a unit `axis`."""
    angle = np.asarray(angle, float)[..., None, None]
    k = cross_matrix(axis)
    return np.eye(3) + np.sin(angle) * k + (1.0 - np.cos(angle)) * (k @ k)


def rotation_from_rpy(rpy: np.ndarray) -> np.ndarray:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    return rotation_about(Z, rpy[..., 2]) @ rotation_about(Y, rpy[..., 1]) @ rotation_about(X, rpy[..., 0])


def is_rotation(matrix: np.ndarray, tolerance: float = 0.02) -> bool:
    """Of a 3x3 matrix that may have been typed with a few decimals."""
    return bool(np.abs(matrix @ matrix.T - np.eye(3)).max() <= tolerance and np.linalg.det(matrix) > 0)


def invert(a_from_b: np.ndarray) -> np.ndarray:
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    return rigid(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def rotate(a_from_b: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(..., n, 3) directions in frame b, expressed in frame a."""
    return directions @ np.swapaxes(a_from_b[..., :3, :3], -1, -2)


def apply(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., n, 3) points in frame b, expressed in frame a."""
    return rotate(a_from_b, points) + a_from_b[..., None, :3, 3]


def length(v: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(v, v))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis, of size 3. Spelt out, since NumPy reduces short axes slowly."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def unit(v: np.ndarray) -> np.ndarray:
    """Vectors scaled to length one; zero stays zero."""
    return v / np.maximum(length(v), 1e-30)[..., None]


def bearing(v: np.ndarray) -> np.ndarray:
    """The angle of vectors about z, from x."""
    # With AVX-512, NumPy rounds a strided array differently if the result happens to lie just after it in memory.
    return np.arctan2(v[..., 1].copy(), v[..., 0].copy())


def heading(a_from_b: np.ndarray) -> np.ndarray:
    """The angle of b's x axis about a's z axis, counter-clockwise seen from above."""
    return bearing(a_from_b[..., 0])


def wrap(angle: np.ndarray, period: ArrayLike) -> np.ndarray:
    """Angles in [0, period). A bare `%` returns the period itself for tiny negative angles."""
    return np.mod(np.mod(angle, period), period)


def centred(angle: ArrayLike, period: float = 2 * np.pi) -> np.ndarray:
    """Angles within half a period of zero."""
    return np.add(angle, period / 2) % period - period / 2


def box_corners(bounds: np.ndarray) -> np.ndarray:
    """The (..., 8, 3) corners of (..., 2, 3) bounds. Corner i is high in x, y, z for bits 4, 2, 1 of i."""
    high = np.indices((2, 2, 2), dtype=int).reshape(3, 8).T.astype(bool)
    return np.where(high, bounds[..., 1:, :], bounds[..., :1, :])
