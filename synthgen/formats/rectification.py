"""Undistorts photographs through the lenses that a fit does not model, such as ROS's rational and equidistant ones."""

import math

import cv2
import numpy as np

from synthgen.errors import InputError
from synthgen.formats.undistortion import Resampler
from synthgen.geometry.camera import project, rays
from synthgen.spec.camera_info import EQUIDISTANT, PLUMB_BOB, CameraInfo

# Across the longer side. A wider pinhole would spend its pixels on the border, and shrink what is in the middle.
_MAX_FIELD_OF_VIEW = math.radians(120)
_MAX_ZOOM = 3.0  # A lens that is valid only in a smaller part of its image has the wrong coefficients.
_MAX_SIDE = 32766  # Pixels. OpenCV resamples nothing larger.
_POINTS_PER_SIDE = 33
_STEPS_TO_BORDER = 24  # A polynomial that folds back shows between these steps from the centre.
_BISECTIONS = 16


class Rectification(Resampler):
    """Resamples a camera's images to the widest pinhole view in which every pixel has data.

    The view has the camera's pose, image size and principal point, and `K` is its (3, 3) intrinsics.
    """

    def __init__(self, camera: CameraInfo) -> None:
        assert camera.K is not None and camera.size is not None
        if max(camera.size) > _MAX_SIDE:
            raise InputError(f"{camera.source}: images with a side above {_MAX_SIDE} px cannot be undistorted.")
        self._camera = camera
        self._source_K = camera.K
        self._last_pixel = np.array(camera.size) - 1
        self.K = self._zoomed(self._least_zoom())
        lens_model = cv2.fisheye if camera.model == EQUIDISTANT else cv2
        x, y = lens_model.initUndistortRectifyMap(
            camera.K, camera.distortion, np.eye(3), self.K, camera.size, cv2.CV_32FC1
        )
        super().__init__(x, y)

    def _zoomed(self, zoom: float) -> np.ndarray:
        return self._source_K @ np.diag([zoom, zoom, 1.0])

    def _least_zoom(self) -> float:
        half_view = (self._last_pixel / 2 / np.diag(self._source_K)[:2]).max()
        too_wide = min(half_view / math.tan(_MAX_FIELD_OF_VIEW / 2), 1.0)
        filled = _MAX_ZOOM
        if not self._is_filled(filled):
            raise InputError(
                f"{self._camera.source}: its {self._camera.model} lens cannot be undistorted, since it folds the "
                "image over or is centred outside it. Check the model, the coefficients and the image's size."
            )
        for _ in range(_BISECTIONS):
            zoom = (too_wide + filled) / 2
            if self._is_filled(zoom):
                filled = zoom
            else:
                too_wide = zoom
        return filled

    def _is_filled(self, zoom: float) -> bool:
        """Return whether the view at this zoom lies within the photograph, and shows no part of it twice."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self._last_pixel
        border = np.linspace(corners, np.roll(corners, -1, axis=0), _POINTS_PER_SIDE).reshape(-1, 2)
        centre = self._source_K[:2, 2]
        spokes = np.linspace(centre, border, _STEPS_TO_BORDER)  # (steps, border points, 2)
        directions = rays(spokes.reshape(-1, 2), self._zoomed(zoom))
        source = _project_with_opencv(self._camera, directions).reshape(spokes.shape)
        is_inside = ((source >= 0) & (source <= self._last_pixel)).all()
        along_spokes = ((source - centre) * (border - centre)).sum(axis=-1)
        return bool(is_inside and (np.diff(along_spokes, axis=0) > 0).all())


def project_through_lens(camera: CameraInfo, points: np.ndarray) -> np.ndarray:
    """Return the (n, 2) pixels at which a camera of any model shows (n, 3) points that lie in front of it."""
    assert camera.K is not None
    if camera.model == PLUMB_BOB:
        pixels, _ = project(points, np.eye(4), camera.K, camera.distortion)
        return pixels
    return _project_with_opencv(camera, points) if len(points) else np.zeros((0, 2))


def _project_with_opencv(camera: CameraInfo, points: np.ndarray) -> np.ndarray:
    """Unlike `project`, this follows a polynomial even where it folds back."""
    lens_model = cv2.fisheye if camera.model == EQUIDISTANT else cv2
    no_motion = np.zeros(3)
    pixels, _ = lens_model.projectPoints(points[:, None], no_motion, no_motion, camera.K, camera.distortion)
    return pixels[:, 0]
