"""A box on the support as nine numbers: x, y, heading, the logarithms of its sides, two tilts and its lift."""

import numpy as np

from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry.transforms import X, Y, Z, apply, box_corners, rigid, rotation_about, vectors

# The signs of the corners' coordinates: the upper four, the lower four, and then the centre.
CORNERS = np.vstack([box_corners(np.array([[-1.0] * 3, [1.0] * 3]))[[1, 3, 5, 7, 0, 2, 4, 6]], np.zeros(3)])
KINDS = [1] * 4 + [2] * 4 + [0]  # of the block network's keypoint, for each of those
EDGES = np.array([(a, b) for a in range(8) for b in range(a) if np.abs(CORNERS[a] - CORNERS[b]).sum() == 2])
_TILT, LIFT = np.radians(1.5), 0.0015  # how much of each is usual
_NUDGE = 1e-6


def usual(values: np.ndarray, sides: tuple[float, float]) -> Gaussian:
    """What is known before looking: next to nothing of its pose, a size like training's, and that it lies flat."""
    deviations = np.r_[1, 1, 10, [max(np.log(sides[1] / sides[0]) / 3, 0.3)] * 3, _TILT, _TILT, LIFT]
    return Gaussian(np.r_[values[:3], [np.log(sides).mean()] * 3, 0, 0, 0], np.diag(deviations**-2))


def frame(values: np.ndarray) -> np.ndarray:
    """(..., 4, 4) `support_from_box`, for (..., 9) values."""
    x, y, heading, _, _, height, roll, pitch, lift = np.moveaxis(values, -1, 0)
    turn = rotation_about(X, roll) @ rotation_about(Y, pitch) @ rotation_about(Z, heading)
    return rigid(turn, vectors(x, y, np.exp(height) / 2 + lift))


def points(values: np.ndarray, signs: np.ndarray = CORNERS) -> np.ndarray:
    """(..., n, 3): the points that lie at (n, 3) shares of the half sides from the centre."""
    return apply(frame(values), signs * np.exp(values[..., None, 3:6]) / 2)


def derivatives(values: np.ndarray, signs: np.ndarray = CORNERS) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) points, and how they change with the values: (n, 3, 9)."""
    nudged = points(values + _NUDGE * np.eye(10, 9), signs)
    return nudged[-1], np.moveaxis(nudged[:-1] - nudged[-1], 0, -1) / _NUDGE


def edges_seen(values: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """The (e, 2, 3) signs of the ends of the edges that a face turned to the eye has."""
    pose, ends = frame(values), CORNERS[EDGES]
    local = (eye - pose[:3, 3]) @ pose[:3, :3] / (np.exp(values[3:6]) / 2)
    return ends[(ends.mean(axis=1) * local > 1).any(axis=1)]
