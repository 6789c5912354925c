"""Lens distortion. Engines draw through a pinhole onto a canvas, which is then warped into the image."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from synthgen.geometry.camera import image_corners, rays
from synthgen.sampling.scene import Cameras
from synthgen.spec.model import Spec

_OVERSCAN = 1.125  # The canvas is this much larger than the image, to make up for the sharpness that warping takes.
_BORDER_POINTS = 8  # On each side of the image, to find the field of view. The sides are gentle curves.
_MARGIN_PX = 1  # On each side of the canvas, for interpolation.
# The warp is computed on a grid with this many cells in a focal length. Between its points it is off by about 0.01 px.
_CELLS_PER_FOCAL_LENGTH = 80
_MAX_CELL_PX = 16  # Larger cells would save next to no time.
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)  # iterations, and pixels


def canvas_size(spec: Spec) -> tuple[int, int]:
    """Return the width and height that an engine draws at. Without distortion they are the image's."""
    factor = _OVERSCAN if spec.camera.distorts else 1
    return round(spec.image.width * factor), round(spec.image.height * factor)


def canvas_intrinsics(spec: Spec, cameras: Cameras) -> np.ndarray:
    """Return (..., 3, 3): for each camera, the K of the pinhole whose canvas just holds all that the camera sees."""
    if not spec.camera.distorts:
        return cameras.K
    corners = image_corners(spec.image.width, spec.image.height)
    border = np.linspace(corners, np.roll(corners, 1, axis=0), _BORDER_POINTS, endpoint=False).reshape(-1, 2)
    normalized = rays(border, cameras.K, cameras.distortion)[..., :2]
    low = normalized.min(axis=-2)
    high = normalized.max(axis=-2)

    size = np.array(canvas_size(spec))
    focal = ((size - 2 * _MARGIN_PX) / (high - low)).min(axis=-1, keepdims=True)
    K = cameras.K.copy()
    K[..., [0, 1], [0, 1]] = focal
    K[..., :2, 2] = (size - 1) / 2 - focal * (low + high) / 2
    return K


@dataclass(frozen=True)
class PixelRays:
    """The ray (x, y, 1) through each pixel of an image. The arrays are shared, and must not be written to."""

    x: np.ndarray  # (H, W) float32
    y: np.ndarray  # (H, W) float32
    column_bounds: np.ndarray  # (2, W) the least and the greatest x in each column
    row_bounds: np.ndarray  # (2, H) the least and the greatest y in each row

    def band(self, rows: slice) -> "PixelRays":
        """Return the rays of some rows."""
        return PixelRays(self.x[rows], self.y[rows], self.column_bounds, self.row_bounds[:, rows])


def pixel_rays(camera: Cameras, width: int, height: int) -> PixelRays:
    """Return the rays of one camera."""
    return _pixel_rays(tuple(camera.K.flat), tuple(camera.distortion), width, height)


@functools.lru_cache(maxsize=1)  # The colour image and the passes of a view both need them.
def _pixel_rays(intrinsics: tuple[float, ...], distortion: tuple[float, ...], width: int, height: int) -> PixelRays:
    K = np.reshape(intrinsics, (3, 3))
    cell = _MAX_CELL_PX
    if any(distortion):
        cell = int(np.clip(K[0, 0] / _CELLS_PER_FOCAL_LENGTH, 1, _MAX_CELL_PX))
    columns = _cell_centres(width, cell)
    rows = _cell_centres(height, cell)
    grid = np.stack(np.meshgrid(columns, rows), axis=-1)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # They are one function since OpenCV 5.
    coarse = undistort(grid.reshape(-1, 1, 2), K, np.array(distortion), R=None, P=None, criteria=_UNDISTORT_CRITERIA)
    x, y = cv2.split(coarse.reshape(grid.shape).astype(np.float32))

    image = np.s_[cell : cell + height, cell : cell + width]
    return PixelRays(
        x=cv2.resize(x, None, fx=cell, fy=cell)[image],
        y=cv2.resize(y, None, fx=cell, fy=cell)[image],
        column_bounds=np.array([np.interp(np.arange(width), columns, ends) for ends in (x.min(0), x.max(0))]),
        row_bounds=np.array([np.interp(np.arange(height), rows, ends) for ends in (y.min(1), y.max(1))]),
    )


def _cell_centres(length: int, cell: int) -> np.ndarray:
    """Return the centres of the cells that cover `length` pixels, and of one more cell at each end.

    cv2.resize puts coarse sample i at the centre of the fine pixels [i * cell, (i + 1) * cell).
    """
    return np.arange(-1, math.ceil(length / cell) + 1) * cell + (cell - 1) / 2


def bend(canvas: np.ndarray, canvas_K: np.ndarray, camera: Cameras, width: int, height: int) -> np.ndarray:
    """Warp a canvas into the image of one distorting camera, and return that image."""
    pixels = pixel_rays(camera, width, height)
    (fx, _, cx), (_, fy, cy), _ = canvas_K.tolist()
    columns = cv2.addWeighted(pixels.x, fx, pixels.x, 0.0, cx)
    rows = cv2.addWeighted(pixels.y, fy, pixels.y, 0.0, cy)
    return cv2.remap(canvas, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
