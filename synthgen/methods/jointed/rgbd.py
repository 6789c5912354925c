"""A colour image with its depth, and the windows of it that the parts network is shown."""

from typing import NamedTuple

import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.camera import project, rays

SPAN = 1.1  # of a window, over the object's length. It shows as many metres at any distance
STRIDE = 2  # pixels of a window for each of the network's answers


class Patch(NamedTuple):
    """Where a window is."""

    middle: np.ndarray
    distance: float  # at which the object is expected
    step: float  # the image's pixels in one of the window's
    size: tuple[int, int]
    turn: float = 0.0

    @property
    def crop(self) -> Crop:
        return Crop(self.middle, self.step, self.size, self.turn)

    def cells(self) -> np.ndarray:
        """(rows, columns, 2): the pixel of the image that each of the network's answers is about."""
        (width, height), matrix = np.array(self.size) // STRIDE, self.crop.image_from_crop(STRIDE)
        across, down = np.arange(width)[:, None] * matrix[:, 0], np.arange(height)[:, None, None] * matrix[:, 1]
        return np.rint(across + down + matrix[:, 2]).astype(int)


class Rgbd:
    def __init__(
        self, image: np.ndarray, depth: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None
    ) -> None:
        """`depth` is float32 metres along the optical axis, for the image's own pixels, with 0 for a hole."""
        self.pyramid, self.depth, self.K, self.distortion = ImagePyramid(image), depth, K, distortion

    def patch(self, middle: np.ndarray, distance: float, length: float, side: int, turn: float = 0.0) -> Patch:
        """The window for an object of this length."""
        return Patch(middle, distance, SPAN * length * self.K[0, 0] / distance / side, (side, side), turn)

    def cut(self, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
        """Colour and depth. Depths are never blended, and beyond the image there are none."""
        color = crop_image(self.pyramid, patch.crop, border="zero")
        return color, crop_image(self.depth, patch.crop, "nearest", border="zero")

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        return rays(pixels, self.K, self.distortion)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Of (..., n, 3) points in the camera's frame."""
        return project(points, np.eye(4), self.K, self.distortion)[0]


def at(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """An image's values at (..., 2) whole pixels, and zero beyond it."""
    u, v, (height, width) = pixels[..., 0], pixels[..., 1], values.shape
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    return values.ravel()[np.where(inside, v * width + u, 0)] * inside


def around(pixels: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, float]:
    """The middle and the distance of the window for an object that shows at (n, 2) pixels."""
    return np.quantile(pixels, [0.02, 0.98], axis=0).mean(axis=0), float(np.median(depths))
