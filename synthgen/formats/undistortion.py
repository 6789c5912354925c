"""Turns a view through a distorting lens into a pinhole camera's, for formats that describe no other."""

import warnings
from typing import Any

import cv2
import numpy as np

from synthgen.dataset.manifest import Manifest, can_distort
from synthgen.geometry.camera import rays

_POINTS_PER_SIDE = 65  # They trace the image's curved border. The count is odd, so that one is in the middle.
_MAX_RELATIVE_DEPTH_STEP = 0.05  # Neighbours whose depths differ by more than this are taken to lie across an edge.


def announce_undistortion(manifest: Manifest, format_name: str) -> None:
    """Warn that the images will change, if the dataset's lens can distort."""
    if can_distort(manifest["spec"]):
        warnings.warn(
            f"{format_name} has no lens distortion, so each image is undistorted, cropped to leave no empty border, "
            "and given the K that goes with that.",
            stacklevel=2,
        )


class Resampler:
    """Resamples images at (H, W) float32 positions `x` and `y`, into a pinhole's image of the same size."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        height, width = x.shape
        # (H, W): where each of the pinhole's pixels lies in the distorted image, and the pixel nearest to that.
        self._source_x = x.clip(0, width - 1)
        self._source_y = y.clip(0, height - 1)
        self._nearest_columns = np.rint(self._source_x).astype(np.intp)
        self._nearest_rows = np.rint(self._source_y).astype(np.intp)

    def resample_colour(self, image: np.ndarray) -> np.ndarray:
        """Return an (H, W, 3) image undistorted by bicubic interpolation."""
        return _remap(image, self._source_x, self._source_y, cv2.INTER_CUBIC)

    def resample_nearest(self, values: np.ndarray) -> np.ndarray:
        """Return an (H, W) or (H, W, 3) pass undistorted, with no values blended."""
        return values[self._nearest_rows, self._nearest_columns]

    def resample_depth(self, depth: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return (H, W) depths undistorted. They are interpolated within a surface, and never across an edge."""
        nearest = self.resample_nearest(depth)
        is_one_object = np.ptp(self.gather_neighbours(mask), axis=0) == 0
        is_continuous = np.ptp(self.gather_neighbours(depth), axis=0) < _MAX_RELATIVE_DEPTH_STEP * nearest
        # The inverse of a plane's depth is linear in the image.
        inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
        interpolated = _remap(inverse, self._source_x, self._source_y, cv2.INTER_LINEAR)
        return np.divide(1, interpolated, out=nearest, where=is_one_object & is_continuous)

    def gather_neighbours(self, values: np.ndarray) -> np.ndarray:
        """Return (4, H, W): an (H, W) pass at the four distorted pixels around each of the pinhole's."""
        left = np.floor(self._source_x)
        top = np.floor(self._source_y)
        source = values.astype(np.float32)
        offsets = ((0, 0), (1, 0), (0, 1), (1, 1))
        return np.stack([_remap(source, left + dx, top + dy, cv2.INTER_NEAREST) for dx, dy in offsets])


class Undistortion(Resampler):
    """Resamples images to the widest pinhole view, of the same size and pose, that lies wholly within a label's camera.

    `K` is that view's (3, 3) intrinsics.
    """

    def __init__(self, camera: dict[str, Any]) -> None:
        self._source_K = np.array(camera["K"])
        self._distortion = np.array(camera["distortion"])
        width = camera["width"]
        height = camera["height"]
        self.K = self._fit_intrinsics(last_pixel=np.array([width - 1, height - 1]))
        x, y = cv2.initUndistortRectifyMap(
            self._source_K, self._distortion, np.eye(3), self.K, (width, height), cv2.CV_32FC1
        )
        super().__init__(x, y)

    def nearest_rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return (n, 3): the rays of the distorted pixels that `resample_nearest` takes for n of the pinhole's."""
        pixels = np.column_stack([self._nearest_columns[rows, columns], self._nearest_rows[rows, columns]])
        return rays(pixels, self._source_K, self._distortion)

    def _fit_intrinsics(self, last_pixel: np.ndarray) -> np.ndarray:
        """Return the K whose view just fits into the largest upright rectangle within the distorted image's border."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * last_pixel
        sides = np.linspace(corners, np.roll(corners, -1, axis=0), _POINTS_PER_SIDE, axis=1)
        top, right, bottom, left = rays(sides, self._source_K, self._distortion)
        # The rectangle's corners, on the plane z = 1.
        low = np.array([left[:, 0].max(), top[:, 1].max()])
        high = np.array([right[:, 0].min(), bottom[:, 1].min()])
        # Both focal lengths change by one factor, so that the pixels keep their shape.
        source_focal = np.diag(self._source_K)[:2]
        zoom = (last_pixel / (source_focal * (high - low))).max()
        focal = source_focal * zoom
        K = np.diag([*focal, 1.0])
        K[:2, 2] = last_pixel / 2 - focal * (low + high) / 2
        return K


def _remap(image: np.ndarray, x: np.ndarray, y: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
