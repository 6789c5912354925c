"""Reads the joint values and the camera of one frame of a frames.json, in our own keys or in ROS's."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.spec.camera_file import CAMERA_SUFFIXES, read_camera
from synthgen.spec.camera_info import CameraInfo
from synthgen.spec.camera_keys import (
    CAMERA_KEYS,
    DISTORTION_KEYS,
    K_KEYS,
    P_KEYS,
    describes_camera,
    parse_camera,
    same_numbers,
)
from synthgen.spec.foreign_keys import has_key, pick_keys

_JOINT_KEYS = ("joints", "joint_state", "joint_states")


def read_joints(frame: Mapping[str, Any], prefix: str) -> Any:
    """Return a frame's joint values by name, not yet validated, or None if it has none.

    They are a mapping of names to values, or JointState's lists, which may also be the frame's own keys.
    """
    keys = pick_keys(frame, _JOINT_KEYS, prefix)
    key = next((key for key in _JOINT_KEYS if key in keys), None)
    joints = keys[key] if key else frame
    prefix += f"{key}." if key else ""
    lists = pick_keys(joints, ("name", "position"), prefix)
    if isinstance(lists.get("name"), list | tuple | np.ndarray):
        return _pair_up(list(lists["name"]), lists.get("position", ()), prefix)
    return joints if key else None


def _pair_up(names: list[Any], positions: Any, prefix: str) -> dict[Any, Any]:
    values = np.ravel(np.array(positions, object)).tolist()
    if len(names) != len(values):
        raise InputError(f"{prefix}position: expected a value for each of {len(names)} names, not {len(values)}.")
    joints = {}
    for name, value in zip(map(str, names), values, strict=True):
        if name in joints:
            raise InputError(f"{prefix}name: '{name}' is there twice.")
        # Drivers give NaN for joints that they do not measure, and JSON turns that into null.
        if value is not None and not (isinstance(value, float) and math.isnan(value)):
            joints[name] = value
    return joints


def camera_name(frame: Mapping[str, Any], prefix: str) -> str | None:
    """Return a frame's camera's name as text, so that 1, 1.0 and "1" are the same camera."""
    camera = pick_keys(frame, ["camera"], prefix).get("camera")
    if camera is None:
        return None
    if isinstance(camera, float):
        return str(camera).removesuffix(".0")
    if isinstance(camera, Mapping) and describes_camera(camera):
        # A message's stamp differs from frame to frame, and is no part of the name.
        keys = pick_keys(camera, ("camera_name", "name", "id", "header"), f"{prefix}camera.")
        keys |= pick_keys(keys.pop("header", {}), ["frame_id"], f"{prefix}camera.header.")
        return str(next(iter(keys.values()))) if keys else None
    return str(camera)


class FrameCameras:
    """Finds the lens of each frame of one frames.json. What a frame does not say comes from the file's top level."""

    def __init__(self, top_level: Mapping[str, Any], folder: Path, prefix: str) -> None:
        self._top_level = top_level
        self._folder = folder
        self._prefix = prefix
        self.files: dict[Path, CameraInfo] = {}  # those read so far

    def camera_of(self, frame: Mapping[str, Any], name: str | None, prefix: str, rectified: bool) -> CameraInfo:
        """Return the lens of a frame whose camera has this name. Its K is None if none is given."""
        own = self._read_level(frame, name, prefix, rectified)
        is_uncalibrated = bool(own.warnings)
        if own.K is not None or is_uncalibrated:
            return own
        shared = self._read_level(self._top_level, name, self._prefix, rectified)
        return _with_distortion_of(own, shared)

    def is_rectified(self, frame: Mapping[str, Any], prefix: str) -> bool:
        """Return whether a frame's image is said to have been rectified by ROS."""
        keys = pick_keys(self._top_level, ["rectified"], self._prefix) | pick_keys(frame, ["rectified"], prefix)
        rectified = keys.get("rectified", False)
        if rectified not in (True, False):
            raise InputError(f"{prefix}rectified: expected true or false.")
        return bool(rectified)

    def _read_level(self, level: Mapping[str, Any], name: str | None, prefix: str, rectified: bool) -> CameraInfo:
        """Return the lens that a frame, or the top level, gives in its own keys or as a `camera_info`."""
        # Beside other keys, `width` or `R` could mean anything. They are CameraInfo's where its model is there too.
        is_whole_message = has_key(level, ["distortion_model"])
        known = CAMERA_KEYS if is_whole_message else (*K_KEYS, *DISTORTION_KEYS)
        keys = pick_keys(level, known, prefix)
        if rectified:
            keys |= pick_keys(level, P_KEYS, prefix)
        own = parse_camera(keys, f"{self._prefix}K", prefix)

        info = self._read_camera_info(level, name, prefix)
        if info is None:
            return own
        if own.K is None or (info.K is not None and np.allclose(own.K, info.K)):
            return _with_distortion_of(own, info)
        return own.with_warning(f"{self._prefix}K differs from that of camera_info, which is not used.")

    def _read_camera_info(self, level: Mapping[str, Any], name: str | None, prefix: str) -> CameraInfo | None:
        keys = pick_keys(level, ("camera_info", "camera"), prefix)
        if "camera_info" in keys:
            return self._parse(keys["camera_info"], name, f"{prefix}camera_info")
        camera = keys.get("camera")
        is_file = isinstance(camera, str | os.PathLike) and Path(camera).suffix.lower() in CAMERA_SUFFIXES
        if is_file or describes_camera(camera):
            return self._parse(camera, None, f"{prefix}camera")
        return None

    def _parse(self, value: Any, name: str | None, key: str) -> CameraInfo:
        """Return the camera that is a file, a message, or one of those under the camera's `name` in a mapping."""
        if isinstance(value, CameraInfo):
            return value
        if isinstance(value, str | os.PathLike):
            path = self._folder / value
            if path not in self.files:
                self.files[path] = read_camera(path)
            return self.files[path]
        if describes_camera(value):
            return parse_camera(value, f"{self._prefix}camera_info", f"{key}.")
        if name is None or not isinstance(value, Mapping):
            raise InputError(f"{key}: expected a file, a CameraInfo with its K, or those by each frame's `camera`.")
        by_name = {str(each): camera for each, camera in value.items()}
        if name not in by_name:
            raise InputError(f"{key} has neither a K nor the camera '{name}'. {suggest(name, by_name)}")
        return self._parse(by_name[name], None, f"{key}.{name}")


def _with_distortion_of(specific: CameraInfo, general: CameraInfo) -> CameraInfo:
    """Return the `general` camera, with the distortion of the `specific` one if that gives any."""
    if specific.distortion is None:
        return general
    if general.distortion is not None and same_numbers(specific.distortion, general.distortion):
        return general  # Bare coefficients that repeat those of a fisheye are still a fisheye's.
    return replace(general, distortion=specific.distortion, model=specific.model)
