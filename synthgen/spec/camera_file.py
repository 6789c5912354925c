"""Reads a camera's file: a ROS calibrator's, a dump of a CameraInfo message in YAML or JSON, or BOP's camera.json."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synthgen.errors import InputError
from synthgen.spec.camera_info import EQUIDISTANT, CameraInfo
from synthgen.spec.camera_keys import DISTORTION_KEYS, describes_camera, parse_camera
from synthgen.spec.foreign_keys import has_key, pick_keys
from synthgen.spec.tree import parse

CAMERA_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_BYTES = 1 << 20  # Only this much is read. A dump of many messages is longer, and its first is enough.
_OST_KEYS = {"width": "width", "height": "height", "camera matrix": "K", "distortion": "D", "projection": "P"}
_FISHEYE_COUNT = 4
_OPENCV_DISTORTION = re.compile(r"dist|dist(ortion)?_?coef(f|fs|s|ficients)?", re.IGNORECASE)


def read_camera(file: str | os.PathLike[str]) -> CameraInfo:
    """Return the camera in a file. Of a dump of several messages, it is the first."""
    path = Path(file)
    text = _read_text(path)
    if text.lstrip().startswith("{"):
        data = _parse_json(text, path)
    elif re.search(r"^camera matrix\s*$", text, re.MULTILINE):
        data = _parse_ost(text, path)
    else:
        data = _parse_yaml(text, path)

    if isinstance(data, Mapping) and not describes_camera(data):
        # rosbridge and parameter files wrap the message in one more key.
        wrapped = [value for value in data.values() if isinstance(value, Mapping) and describes_camera(value)]
        if len(wrapped) > 1:
            raise InputError(f"{path} holds {len(wrapped)} cameras. Give a file with one.")
        data = wrapped[0] if wrapped else data
    if not isinstance(data, Mapping) or not describes_camera(data):
        raise InputError(
            f"{path} holds no camera matrix. Expected `camera_matrix` as in camera_info.yaml, `K` as in CameraInfo, "
            "or `fx`, `fy`, `cx` and `cy` as in BOP's camera.json."
        )
    return parse_camera(_with_ros_keys(data, path), str(path), prefix=f"{path}: ")


def _with_ros_keys(data: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Add CameraInfo's keys for what OpenCV's samples, and the scripts that follow them, say in other words."""
    added = {}
    spellings = [key for key in data if _OPENCV_DISTORTION.fullmatch(str(key))]
    if spellings and not has_key(data, DISTORTION_KEYS):
        added["D"] = data[spellings[0]]
    is_fisheye = pick_keys(data, ["fisheye_model"], f"{path}: ").get("fisheye_model") in (1, "1")
    if is_fisheye and not has_key(data, ["distortion_model"]):
        added["distortion_model"] = EQUIDISTANT
    return {**data, **added}


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the camera file {path}: {error.strerror}.") from None
    return content.decode(json.detect_encoding(content), errors="replace")


def _parse_json(text: str, path: Path) -> Any:
    try:
        data, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    return data


def _parse_yaml(text: str, path: Path) -> Any:
    """Return the first document that holds anything. `rostopic echo` ends each message with `---`."""
    text = re.sub(r"^%YAML.*", "", text)  # OpenCV's files begin with a directive that is not valid YAML.
    lines_before = 0
    for document in re.split(r"^---[ \t\r]*$", text, flags=re.MULTILINE):
        data = parse("\n" * lines_before + document, str(path), path.parent)
        if data is not None:
            return data
        lines_before += document.count("\n")
    return None


def _parse_ost(text: str, path: Path) -> dict[str, list[str]]:
    """Parse the calibrator's ost.txt, in which each name is followed by lines of numbers."""
    data = {}
    for name, key in _OST_KEYS.items():
        blocks = re.findall(rf"^{name}\s*\n((?:[ \t]*[-+.\d].*\n?)+)", text, re.MULTILINE)
        if len(blocks) != 1:
            raise InputError(f"{path}: expected one camera, with one '{name}', and found {len(blocks)}.")
        data[key] = blocks[0].split()
    if len(data["D"]) == _FISHEYE_COUNT:
        raise InputError(f"{path} does not say whether its four coefficients are a fisheye's. Give the ost.yaml.")
    return data
