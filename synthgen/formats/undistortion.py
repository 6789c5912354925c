"""Turns a view through a distorting lens into a pinhole camera's, for formats that describe no other."""

import warnings
from typing import Any

import cv2
import numpy as np

from synthgen.dataset.manifest import Manifest
from synthgen.geometry.camera import rays

_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3")
_BORDER_POINTS = 65  # On each side of the image.
_SMOOTH = 0.05  # Neighbours whose depths differ by more than this share are taken to lie across an edge.


def announce_undistortion(manifest: Manifest, format_name: str) -> None:
    """Say that the images will change, if the dataset's lens can distort."""
    camera = manifest["spec"]["camera"]
    if camera["calibrated"]:
        distorts = any(any(each["distortion"]) for each in camera["calibrated"])
    else:
        distorts = any(camera["lens"][name] for name in _COEFFICIENTS)
    if distorts:
        warnings.warn(
            f"{format_name} has no lens distortion, so each image is undistorted, cropped to leave no empty border, "
            "and given the K that goes with that.",
            stacklevel=2,
        )


class Undistortion:
    """The widest pinhole view, of the same size and pose, that lies wholly within a label's `camera`."""

    def __init__(self, camera: dict[str, Any]) -> None:
        self._source_K = np.array(camera["K"])
        self._distortion = np.array(camera["distortion"])
        size = (camera["width"], camera["height"])
        self.K = self._fit_intrinsics(np.array(size) - 1)
        x, y = cv2.initUndistortRectifyMap(self._source_K, self._distortion, np.eye(3), self.K, size, cv2.CV_32FC1)
        # (H, W): where each of the pinhole's pixels lies in the distorted image.
        self._x = x.clip(0, size[0] - 1)
        self._y = y.clip(0, size[1] - 1)
        self._columns = np.rint(self._x).astype(np.intp)
        self._rows = np.rint(self._y).astype(np.intp)

    def colour(self, image: np.ndarray) -> np.ndarray:
        return cv2.remap(image, self._x, self._y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """A pass, (H, W) or (H, W, 3), with no values blended."""
        return values[self._rows, self._columns]

    def neighbours(self, values: np.ndarray) -> np.ndarray:
        """(4, H, W): an (H, W) pass at the four distorted pixels around each of the pinhole's."""
        left = np.floor(self._x)
        top = np.floor(self._y)
        source = values.astype(np.float32)
        return np.stack(
            [
                cv2.remap(source, left + across, top + down, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
                for down in (0, 1)
                for across in (0, 1)
            ]
        )

    def depth(self, depth: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """(H, W) depths, interpolated within a surface and never across an edge."""
        around = self.neighbours(depth)
        nearest = self.nearest(depth)
        is_smooth = (np.ptp(self.neighbours(mask), axis=0) == 0) & (np.ptp(around, axis=0) < _SMOOTH * nearest)
        # The inverse of a plane's depth is linear in the image.
        inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
        blended = cv2.remap(inverse, self._x, self._y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.divide(1, blended, out=nearest, where=is_smooth)

    def nearest_rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(n, 3): the directions of the distorted pixels that `nearest` takes for these n of the pinhole's."""
        pixels = np.column_stack([self._columns[rows, columns], self._rows[rows, columns]])
        return rays(pixels, self._source_K, self._distortion)

    def _fit_intrinsics(self, last_pixel: np.ndarray) -> np.ndarray:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * last_pixel
        sides = np.linspace(corners, np.roll(corners, -1, axis=0), _BORDER_POINTS, axis=1)
        top, right, bottom, left = rays(sides, self._source_K, self._distortion)
        low = np.array([left[:, 0].max(), top[:, 1].max()])
        high = np.array([right[:, 0].min(), bottom[:, 1].min()])
        # Both focal lengths change by one factor, so that the pixels keep their shape.
        focal = np.diag(self._source_K)[:2]
        focal = focal * (last_pixel / (focal * (high - low))).max()
        K = np.diag([*focal, 1.0])
        K[:2, 2] = last_pixel / 2 - focal * (low + high) / 2
        return K
