"""What the dense networks are shown of an image, in training and in use alike."""

import numpy as np

BLOCK_SIDE = 80  # pixels
_BLOCK_SPAN = 2.6  # of the longest side that a block can have
_LIMBS = 1.25  # the keypoints lie inside the robot, which reaches beyond them


def robot_window(keypoints: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the side of the least square around a robot with (..., k, 2) keypoints, in an image of `size`."""
    inside = keypoints.clip(0, size - 1)
    low, high = inside.min(axis=-2), inside.max(axis=-2)
    return (low + high) / 2, np.maximum(_LIMBS * (high - low).max(axis=-1), 0.1 * size.min())


def block_span(longest: float, K: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The side of a window around a block at some depth, in pixels. Every such window shows as many metres."""
    return _BLOCK_SPAN * longest * K[..., 0, 0] / np.maximum(depth, longest)
