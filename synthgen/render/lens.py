"""Lens distortion. Engines draw through a pinhole onto a canvas, which is then bent into the image."""

import cv2
import numpy as np

from synthgen.geometry.camera import image_corners, rays
from synthgen.sampling.scene import Cameras
from synthgen.spec.model import Spec

_OVERSCAN = 1.125  # makes up for the sharpness that resampling takes
_STEPS = 80  # across a focal length, at which the bend is computed. Between them it is off by about 0.01 px


def canvas_size(spec: Spec) -> tuple[int, int]:
    factor = _OVERSCAN if spec.camera.distorts else 1
    return round(spec.image.width * factor), round(spec.image.height * factor)


def canvas_intrinsics(spec: Spec, cameras: Cameras) -> np.ndarray:
    """(..., 3, 3): the pinhole whose canvas just holds all that each camera sees."""
    if not spec.camera.distorts:
        return cameras.K
    corners = image_corners(spec.image.width, spec.image.height)
    border = np.linspace(corners, np.roll(corners, 1, axis=0), 8, endpoint=False).reshape(-1, 2)
    seen = rays(border, cameras.K, cameras.distortion)[..., :2]
    low, high = seen.min(axis=-2), seen.max(axis=-2)
    size = np.array(canvas_size(spec))
    focal = ((size - 2) / (high - low)).min(axis=-1, keepdims=True)
    K = cameras.K.copy()
    K[..., [0, 1], [0, 1]], K[..., :2, 2] = focal, (size - 1) / 2 - focal * (low + high) / 2
    return K


def pinhole_places(camera: Cameras, pinhole_K: np.ndarray, width: int, height: int) -> np.ndarray:
    """(H, W, 2) float32: where a pinhole camera sees what each of this camera's pixels does."""
    step = int(np.clip(camera.K[0, 0] / _STEPS, 1, 16)) if camera.distortion.any() else 16
    # cv2.resize puts coarse sample i at the centre of fine pixels [i * step, (i + 1) * step).
    columns, rows = (np.arange(-1, -(-side // step) + 1) * step + (step - 1) / 2 for side in (width, height))
    grid = np.stack(np.meshgrid(columns, rows), axis=-1)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since OpenCV 5
    coarse = undistort(grid.reshape(-1, 1, 2), camera.K, camera.distortion, R=None, P=pinhole_K, criteria=until)
    fine = cv2.resize(coarse.reshape(grid.shape).astype(np.float32), None, fx=step, fy=step)
    return fine[step : step + height, step : step + width]


def bend(canvas: np.ndarray, canvas_K: np.ndarray, camera: Cameras, width: int, height: int) -> np.ndarray:
    """The image of one distorting camera, from its canvas."""
    source = pinhole_places(camera, canvas_K, width, height)
    return cv2.remap(canvas, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
