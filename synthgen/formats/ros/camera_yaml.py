"""A calibrated camera as YAML: ROS's camera_info.yaml, and a preset that renders from it."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from synthgen.errors import InputError
from synthgen.formats.ros.calibrated_camera import CalibratedCamera
from synthgen.geometry.camera import is_lens_invertible
from synthgen.spec.camera_info import PLUMB_BOB, CameraInfo

_DECIMALS = 9
_MAX_RENDERED_SIDE = 4096  # Pixels. A preset allows no more.
# Metres. The preset `calibrate` moves the robot up to 0.5 m from the room's middle along each axis.
_WALL_CLEARANCE = 1.5
_MIN_CAMERA_HEIGHT = 0.05  # Metres above the support. Nothing is rendered from below it.
_MIN_ROOM_SIDE = 8  # Metres. It leaves room for the longest industrial arms.
_MIN_ROOM_HEIGHT = 5


def camera_info_yaml(calibration: Any, name: str | None = None) -> str:
    """Return the lens as the camera_info.yaml that ROS 1 and ROS 2 drivers load.

    If the images were undistorted on reading, it holds the camera's own lens, with the undistorted images' K as P.
    """
    camera = CalibratedCamera.of(calibration)
    lens = camera.undistorted_from or {"K": camera.K, "distortion_model": PLUMB_BOB, "distortion": camera.distortion}
    width, height = camera.size
    content = {
        "image_width": width,
        "image_height": height,
        "camera_name": name or camera.identifier,
        "camera_matrix": _matrix(lens["K"]),
        "distortion_model": lens["distortion_model"],
        "distortion_coefficients": _matrix([lens["distortion"]]),
        "rectification_matrix": _matrix(np.eye(3)),
        "projection_matrix": _matrix(np.column_stack([camera.K, np.zeros(3)])),
    }
    return _dump(content)


def calibrated_preset(calibrations: Any, extends: str = "calibrate") -> str:
    """Return a preset that renders from one calibrated camera, or from a list of them with images of one size."""
    listed = calibrations if isinstance(calibrations, Sequence) else [calibrations]
    cameras = [CalibratedCamera.of(calibration) for calibration in listed]
    sizes = {camera.size for camera in cameras}
    if len(sizes) != 1:
        raise InputError(f"A preset's cameras have one image size, and these have {len(sizes)}. Make one for each.")
    full_size = np.array(sizes.pop())
    width, height = np.rint(full_size * min(_MAX_RENDERED_SIDE / full_size.max(), 1)).astype(int).tolist()
    content = {
        "extends": extends,
        "image": {"width": width, "height": height},
        "camera": {
            "calibrated": [_calibrated_entry(camera, width, height) for camera in cameras],
            "keep": {"in_frame": [], "visible": []},  # A fixed camera cannot move to see more.
        },
        "scene": _scene_around(np.array([camera.base_from_camera[:3, 3] for camera in cameras])),
    }
    return _dump(content)


def _calibrated_entry(camera: CalibratedCamera, width: int, height: int) -> dict[str, Any]:
    K = CameraInfo(camera.K, size=camera.size).for_image(width, height).K
    assert K is not None
    distortion = camera.distortion
    if not is_lens_invertible(K, distortion, width, height):
        warnings.warn(
            f"The lens of {camera.name or 'the camera'} cannot be inverted out to the image's corners, "
            "so its preset renders without distortion.",
            stacklevel=2,
        )
        distortion = np.zeros(5)
    return {"K": _lists(K), "distortion": _lists(distortion), "link_from_camera": _lists(camera.base_from_camera)}


def _scene_around(positions: np.ndarray) -> dict[str, Any]:
    """Return a room that holds cameras at these (n, 3) positions, and a pedestal if one is lower than the base."""
    pedestal = max(math.ceil(100 * (_MIN_CAMERA_HEIGHT - positions[:, 2].min())) / 100, 0)
    side = math.ceil(2 * (np.hypot(positions[:, 0], positions[:, 1]).max() + _WALL_CLEARANCE))
    height = math.ceil(pedestal + max(positions[:, 2].max() + _WALL_CLEARANCE, _MIN_ROOM_HEIGHT))
    scene: dict[str, Any] = {"room": {"size_m": max(side, _MIN_ROOM_SIDE), "height_m": height}}
    if pedestal:
        scene["robot"] = {"mount": {"kind": "pedestal", "height_m": pedestal}}
    return scene


def _matrix(values: Any) -> dict[str, Any]:
    rows, columns = np.shape(values)
    return {"rows": rows, "cols": columns, "data": _lists(np.ravel(values))}


def _lists(values: np.ndarray) -> list[Any]:
    return (np.round(values, _DECIMALS) + 0.0).tolist()


def _dump(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=math.inf)
