"""Brings a user's photograph and lens to the form that the pipeline takes: a pinhole's image of a bounded size."""

import warnings
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.errors import InputError
from synthgen.formats.rectification import Rectification
from synthgen.methods.inputs import check_principal_point, parse_lens, to_metres
from synthgen.spec.camera_info import EQUIDISTANT, CameraInfo

MAX_SIDE = 1600  # Pixels. A larger image is scaled down: a close-up has far fewer, so more would only cost time.


def camera_of_image(K: ArrayLike | CameraInfo, distortion: ArrayLike | None, color: np.ndarray) -> CameraInfo:
    """Return the checked lens of one (H, W, 3) image, with that image's size."""
    if not isinstance(K, CameraInfo):
        camera = CameraInfo(*parse_lens(K, distortion))
    elif distortion is not None:
        raise InputError("A camera from `read_camera` has its own distortion. Leave out `distortion`.")
    else:
        camera = K

    if camera.K is None:
        raise InputError(" ".join([f"{camera.source} has no K.", *camera.warnings]))
    matrix, _ = parse_lens(camera.K, None)
    if camera.size is None:  # A camera that states its size may be that of a crop, with its centre anywhere.
        check_principal_point(matrix, color)
    height, width = color.shape[:2]
    camera = camera.for_image(width, height)
    for message in camera.warnings:
        warnings.warn(message, stacklevel=3)
    return camera


def scaled_camera(camera: CameraInfo, max_side: int) -> CameraInfo:
    """Return the camera of its own images, once they are scaled down to a longer side of `max_side` or less."""
    assert camera.size is not None
    scale = min(max_side / max(camera.size), 1)
    width, height = (max(round(side * scale), 1) for side in camera.size)
    return replace(camera.for_image(width, height), warnings=())


def scaled_color(color: np.ndarray, camera: CameraInfo) -> np.ndarray:
    """Return a copy of an (H, W, 3) image at the size of a `scaled_camera`."""
    return cv2.resize(color, camera.size, interpolation=cv2.INTER_AREA)


class PinholeView:
    """Scales down and undistorts the images of one camera. `K` describes the result, and the camera's pose is kept."""

    def __init__(self, camera: CameraInfo) -> None:
        self._lens = camera.as_data()
        self._scaled = scaled_camera(camera, MAX_SIDE)
        has_coefficients = camera.distortion is not None and camera.distortion.any()
        distorts = has_coefficients or camera.model == EQUIDISTANT
        self._rectification = Rectification(self._scaled) if distorts else None
        self.K = np.asarray(self._rectification.K if self._rectification else self._scaled.K)

    def is_of(self, camera: CameraInfo) -> bool:
        """Return whether the view was made for the same lens and image size."""
        return self._lens == camera.as_data()

    def color(self, color: np.ndarray) -> np.ndarray:
        """Return the view of one of the camera's (H, W, 3) images."""
        scaled = scaled_color(color, self._scaled)
        return self._rectification.resample_colour(scaled) if self._rectification else scaled

    def depth(self, depth: np.ndarray) -> np.ndarray:
        """Return the view of an (H, W) depth as float32 metres. Scaling takes the nearest, to blur no edge or hole."""
        assert self._scaled.size is not None
        width, height = self._scaled.size
        rows = _nearest_indices(depth.shape[0], height)
        columns = _nearest_indices(depth.shape[1], width)
        metres = to_metres(depth[np.ix_(rows, columns)])
        return self._rectification.resample_depth(metres, mask=metres > 0) if self._rectification else metres


def _nearest_indices(source_count: int, count: int) -> np.ndarray:
    """Return which of `source_count` pixels holds the centre of each of `count` that cover the same length."""
    return ((np.arange(count) + 0.5) * source_count / count).astype(int)
