"""What the dense networks are shown of an image, in training and in use alike."""

import cv2
import numpy as np

BLOCK_SIDE = 80  # pixels
MULTIPLE = 32  # the sides of a window for the robot or the parts network are multiples of it: their coarsest stride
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


class Pyramid:
    """An image that can be sampled at any scale without aliasing."""

    def __init__(self, image: np.ndarray) -> None:
        self.image, self.size = image, np.array(image.shape[1::-1])
        self._levels = [np.ascontiguousarray(image)]

    def level(self, step: float) -> tuple[np.ndarray, int]:
        """The image for samples `step` pixels apart, and how many times smaller it is."""
        number = int(np.log2(max(step, 1)))
        while len(self._levels) <= number:
            self._levels.append(cv2.pyrDown(self._levels[-1]))  # pixel i is centred on pixel 2i of the one before
        return self._levels[number], 2**number

    def window(self, middle: np.ndarray, step: float, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`size` samples around a point, and where the first one is. Beyond the image its edge repeats."""
        image, shrunk = self.level(step)
        first = middle - step * (size - 1) / 2
        matrix, flags = np.column_stack([step * np.eye(2), first]) / shrunk, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE), first
