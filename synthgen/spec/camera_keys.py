"""Reads a camera from the keys of a CameraInfo message, a camera_info.yaml, or BOP's camera.json."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.geometry.camera import check_intrinsics, make_intrinsics
from synthgen.spec.camera_info import EQUIDISTANT, PLUMB_BOB, RATIONAL, CameraInfo
from synthgen.spec.foreign_keys import has_key, pick_keys

K_KEYS = ("K", "camera_matrix", "cam_K")
DISTORTION_KEYS = ("distortion", "D", "distortion_coefficients", "dist_coeffs")
P_KEYS = ("P", "projection_matrix")
_R_KEYS = ("R", "rectification_matrix")
_PINHOLE_KEYS = ("fx", "fy", "cx", "cy")
_COEFFICIENT_KEYS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_ROI_KEYS = ("x_offset", "y_offset", "width", "height")
CAMERA_KEYS = (
    *K_KEYS,
    *DISTORTION_KEYS,
    *P_KEYS,
    *_R_KEYS,
    *_PINHOLE_KEYS,
    *_COEFFICIENT_KEYS,
    *("distortion_model", "camera_model", "width", "height", "image_width", "image_height", "image_size"),
    *("binning_x", "binning_y", "roi", "header", "depth_scale", "undistorted_from"),
)

_MODEL_BY_NAME = {
    PLUMB_BOB: PLUMB_BOB,
    RATIONAL: RATIONAL,
    EQUIDISTANT: EQUIDISTANT,
    "radtan": PLUMB_BOB,
    "fisheye": EQUIDISTANT,
}
_PLUMB_BOB_COUNT = 5
_RATIONAL_COUNTS = (8, 12, 14)  # OpenCV takes no lengths between these.
_EQUIDISTANT_COUNT = 4


def describes_camera(data: Any) -> bool:
    """Return whether a mapping or a message holds a camera matrix."""
    return has_key(data, (*K_KEYS, "fx"))


def parse_camera(data: Any, source: str, prefix: str) -> CameraInfo:
    """Return the camera in a mapping or a message. Errors about its keys begin with `prefix`, and others name `source`.

    Numbers may be text. A K of zeros, which is how ROS marks an uncalibrated camera, gives no K and a warning.
    """
    keys = _Keys(data, prefix)
    if "undistorted_from" in keys.values:  # A result of `calibrate`, whose own K is not that of the camera's images.
        return parse_camera(keys.values["undistorted_from"], source, f"{prefix}undistorted_from.")
    header = pick_keys(keys.values.get("header", {}), ["frame_id"], f"{prefix}header.")
    frame_id = str(header.get("frame_id", "")).lstrip("/")

    K = _read_intrinsics(keys)
    if K is not None and not K[:2].any():
        camera = CameraInfo(frame_id=frame_id, source=source)
        return camera.with_warning(f"{source} is of an uncalibrated camera: its K is all zeros, and is not used.")
    if K is not None:
        try:
            check_intrinsics(K.tolist())
        except ValueError as error:
            raise InputError(f"{prefix}K: {error}.") from None

    model, distortion = _read_distortion(keys)
    size = _read_size(keys)
    depth_scale_mm = keys.numbers("depth_scale", shape=())
    return CameraInfo(
        K,
        distortion,
        model,
        size,
        P=keys.numbers(*P_KEYS, shape=(3, 4)),
        R=keys.numbers(*_R_KEYS, shape=(3, 3)),
        binning=(keys.count("binning_x") or 1, keys.count("binning_y") or 1),
        roi=_read_roi(keys, size),
        frame_id=frame_id,
        depth_scale=float(depth_scale_mm) / 1000 if depth_scale_mm else None,
        source=source,
    )


def same_numbers(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two arrays hold the same numbers, but for zeros at their ends."""
    return np.array_equal(np.trim_zeros(first.ravel(), "b"), np.trim_zeros(second.ravel(), "b"))


class _Keys:
    """A camera's keys, whose values are read as numbers."""

    def __init__(self, data: Any, prefix: str, known: tuple[str, ...] = CAMERA_KEYS) -> None:
        self.values = pick_keys(data, known, prefix)
        self.prefix = prefix

    def numbers(self, *synonyms: str, shape: tuple[int, ...] = (-1,)) -> np.ndarray | None:
        """Return the value that these keys share, or None if there is none or it is empty."""
        arrays = {key: self._array(key, shape) for key in synonyms if key in self.values}
        given = [(key, array) for key, array in arrays.items() if array is not None]
        if not given:
            return None
        first_key, first = given[0]
        for key, array in given[1:]:
            if not same_numbers(array, first):
                raise InputError(f"{self.prefix}{first_key} and {key} mean the same, and differ. Keep one.")
        return first

    def count(self, *synonyms: str) -> int:
        """Return a number of pixels. As in ROS, 0 stands for one that is not given."""
        value = self.numbers(*synonyms, shape=())
        if value is None:
            return 0
        if value < 0 or value % 1:
            raise InputError(f"{self.prefix}{synonyms[0]}: expected a whole number of pixels, not {value:g}.")
        return int(value)

    def _array(self, key: str, shape: tuple[int, ...]) -> np.ndarray | None:
        value = self.values[key]
        if isinstance(value, Mapping):  # A matrix in a calibrator's file has `rows`, `cols` and `data`.
            value = pick_keys(value, ["data"], f"{self.prefix}{key}.").get("data", value)
        try:
            array = np.asarray_chkfinite(value, float)
            return array.reshape(shape) if array.size else None
        except (ValueError, TypeError, OverflowError):
            expected = {(): "a number", (-1,): "a list of numbers"}.get(shape)
            expected = expected or f"{' x '.join(map(str, shape))} numbers, in rows or in one list"
            raise InputError(f"{self.prefix}{key}: expected {expected}.") from None


def _read_intrinsics(keys: _Keys) -> np.ndarray | None:
    K = keys.numbers(*K_KEYS, shape=(3, 3))
    if K is not None or "fx" not in keys.values:
        return K
    values = []
    for key in _PINHOLE_KEYS:
        value = keys.numbers(key, shape=())
        if value is None:
            raise InputError(f"{keys.prefix}{key} is missing.")
        values.append(float(value))
    return make_intrinsics(*values)


def _read_model(keys: _Keys) -> str:
    # One release of ROS's calibrator wrote `camera_model` in place of `distortion_model`. Other programs write
    # `camera_model: pinhole`, which says nothing of the distortion.
    name = str(keys.values.get("distortion_model") or keys.values.get("camera_model", "")).strip().lower()
    if name in ("", "pinhole"):
        return PLUMB_BOB
    if name not in _MODEL_BY_NAME:
        valid = suggest(name, [PLUMB_BOB, RATIONAL, EQUIDISTANT])
        raise InputError(f"{keys.prefix}distortion_model: '{name}' is not supported. {valid}")
    return _MODEL_BY_NAME[name]


def _read_distortion(keys: _Keys) -> tuple[str, np.ndarray | None]:
    """Return the simplest model that holds the coefficients, and as many of them as that model has."""
    model = _read_model(keys)
    coefficients = keys.numbers(*DISTORTION_KEYS)
    if coefficients is None and "k1" in keys.values:
        names = ("k1", "k2", "k3", "k4") if model == EQUIDISTANT else _COEFFICIENT_KEYS
        coefficients = np.array([keys.numbers(name, shape=()) or 0.0 for name in names])
    if coefficients is None:
        if model == EQUIDISTANT:
            raise InputError(f"{keys.prefix}D is missing, and an equidistant lens needs its four coefficients.")
        if keys.values.get("distortion_model") and not has_key(keys.values, DISTORTION_KEYS):
            raise InputError(f"{keys.prefix}D is missing beside distortion_model. For no distortion, give `D: []`.")
        return PLUMB_BOB, None

    used = np.trim_zeros(coefficients, "b")
    counts = (_EQUIDISTANT_COUNT,) if model == EQUIDISTANT else (_PLUMB_BOB_COUNT, *_RATIONAL_COUNTS)
    if len(used) > max(counts):
        raise InputError(f"{keys.prefix}D: {model} has no more than {max(counts)} coefficients, not {len(used)}.")
    count = min(count for count in counts if count >= len(used))
    if model != EQUIDISTANT:
        # Like ROS, we go by the number of coefficients here, since the one model is the start of the other.
        model = PLUMB_BOB if count == _PLUMB_BOB_COUNT else RATIONAL
    return model, np.pad(used, (0, count - len(used)))


def _read_size(keys: _Keys) -> tuple[int, int] | None:
    size = keys.numbers("image_size", shape=(2,))
    if size is None:
        size = np.array([keys.count("width", "image_width"), keys.count("height", "image_height")])
    return (int(size[0]), int(size[1])) if size.min() >= 1 else None


def _read_roi(keys: _Keys, size: tuple[int, int] | None) -> tuple[int, int, int, int] | None:
    roi = _Keys(keys.values.get("roi", {}), f"{keys.prefix}roi.", _ROI_KEYS)
    left, top, width, height = (roi.count(key) for key in _ROI_KEYS)
    if not width or not height:
        return None
    if size is None or left + width > size[0] or top + height > size[1]:
        raise InputError(f"{keys.prefix}roi: it must lie within the camera's width and height.")
    return left, top, width, height
