"""The square windows of an image that the dense networks are shown, in training and in use alike."""

import numpy as np

BLOCK_WINDOW_PX = 80  # The side of the block network's input. The longest block is about 30 of these pixels.
_BLOCK_WINDOW_SIDES = 2.6  # In longest sides of a block. One that is off the centre still fits, with its surroundings.
_ROBOT_OVERHANG = 1.25  # The robot's size over that of its keypoints, which lie inside it.
_MIN_ROBOT_WINDOW = 0.1  # Of the image's shorter side. A robot that is out of view still gets a window.
MAX_ROBOT_WINDOW = 1.1  # Of the image's longer side. A larger window would only add border.


def robot_window(keypoints: np.ndarray, image_size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (..., 2) centre and the (...,) side, in pixels, of the tightest window around the robot.

    `keypoints` are (..., K, 2) pixels, and `image_size` is a width and a height.
    """
    inside = keypoints.clip(0, image_size - 1)
    low = inside.min(axis=-2)
    high = inside.max(axis=-2)
    side = _ROBOT_OVERHANG * (high - low).max(axis=-1)
    return (low + high) / 2, np.maximum(side, _MIN_ROBOT_WINDOW * image_size.min())


def block_window_side(max_side: float, K: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return the side, in pixels, of the window around a block at `depth`. Every such window shows as many metres.

    `max_side` is the longest side that a block can have. It and `depth` are in metres.
    """
    return _BLOCK_WINDOW_SIDES * max_side * K[..., 0, 0] / np.maximum(depth, max_side)
