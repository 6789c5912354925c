"""A colour image with its depth, and the windows of it that the parts network takes as input."""

from typing import NamedTuple

import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.camera import project, rays

# A window's side in lengths of the object, with a small margin. It thus covers as many metres at any distance.
WINDOW_SPAN = 1.1
# The network predicts once for each cell: a square of this many of a window's pixels on a side.
OUTPUT_STRIDE = 2
# An object's extent in the image is taken between these quantiles, so that stray pixels do not widen it.
_EXTENT_QUANTILES = (0.02, 0.98)


class RgbdWindow(NamedTuple):
    """Where a window lies in its image, and how far away it expects the object."""

    centre: np.ndarray  # (2,) in the image's pixels
    distance: float  # metres along the optical axis
    step: float  # the image's pixels for one of the window's
    size: tuple[int, int]  # the window's width and height, in its own pixels
    angle: float = 0.0  # radians

    @property
    def crop(self) -> Crop:
        """The window without its distance."""
        return Crop(self.centre, self.step, self.size, self.angle)

    def cell_pixels(self) -> np.ndarray:
        """Return (rows, columns, 2): the image's whole pixel (u, v) at the centre of each cell."""
        columns, rows = np.array(self.size) // OUTPUT_STRIDE
        image_from_cell = self.crop.image_from_crop(OUTPUT_STRIDE)
        column_offsets = np.arange(columns)[:, None] * image_from_cell[:, 0]
        row_offsets = np.arange(rows)[:, None, None] * image_from_cell[:, 1]
        return np.rint(column_offsets + row_offsets + image_from_cell[:, 2]).astype(int)


class RgbdImage:
    """An (H, W, 3) colour image, its registered depth, and the lens.

    `depth` is (H, W) float32 metres along the optical axis, with 0 for a hole.
    """

    def __init__(
        self, color: np.ndarray, depth: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None
    ) -> None:
        self.pyramid = ImagePyramid(color)
        self.depth = depth
        self.K = K
        self.distortion = distortion

    def window(
        self, centre: np.ndarray, distance: float, object_length: float, side: int, angle: float = 0.0
    ) -> RgbdWindow:
        """Return the square window of `side` pixels that frames an object of this length and distance, in metres."""
        side_in_image = WINDOW_SPAN * object_length * self.K[0, 0] / distance
        return RgbdWindow(centre, distance, step=side_in_image / side, size=(side, side), angle=angle)

    def crop(self, window: RgbdWindow) -> tuple[np.ndarray, np.ndarray]:
        """Return a window's colour and depth. Depths are never blended, and both are zero beyond the image."""
        color = crop_image(self.pyramid, window.crop, border="zero")
        depth = crop_image(self.depth, window.crop, "nearest", border="zero")
        return color, depth

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (n, 3) rays through (n, 2) pixels, in the camera's frame and with z = 1."""
        return rays(pixels, self.K, self.distortion)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., n, 2) pixels of (..., n, 3) points in the camera's frame."""
        pixels, _ = project(points, np.eye(4), self.K, self.distortion)
        return pixels


def centre_and_distance(pixels: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the (2,) centre and the distance of the window for an object that shows at (n, 2) pixels."""
    centre = np.quantile(pixels, _EXTENT_QUANTILES, axis=0).mean(axis=0)
    return centre, float(np.median(depths))
