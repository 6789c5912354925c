"""The few facts of a calibration that its exports need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synthgen.errors import InputError
from synthgen.geometry.transforms import invert

_REQUIRED = ("camera_from_base", "K", "image_size")
_OPTIONAL = ("distortion", "camera", "base_frame", "optical_frame", "mount", "undistorted_from")


@dataclass(frozen=True, eq=False)
class CalibratedCamera:
    """A fixed camera, with the names of its frames as far as they are known."""

    base_from_camera: np.ndarray  # (4, 4), in OpenCV's axes and metres
    K: np.ndarray
    distortion: np.ndarray  # (5,)
    size: tuple[int, int]  # the width and the height
    name: str | None
    base_frame: str | None
    optical_frame: str | None
    mount: Mapping[str, Any] | None  # the `frame` at the top of its driver's tree in tf, and `mount_from_camera`
    undistorted_from: Mapping[str, Any] | None  # the camera's own lens, if K is that of its undistorted images

    @classmethod
    def of(cls, calibration: Any) -> Self:
        """Take an entry of a result's `cameras`, a `Calibration`, or anything with the same keys or attributes."""
        if hasattr(calibration, "as_data"):
            calibration = calibration.as_data()
        values: dict[str, Any]
        if isinstance(calibration, Mapping):
            values = {key: calibration.get(key) for key in (*_REQUIRED, *_OPTIONAL)}
        else:
            values = {key: getattr(calibration, key, None) for key in (*_REQUIRED, *_OPTIONAL)}
        for key in _REQUIRED:
            if values[key] is None:
                raise InputError(f"The calibration has no {key}. Of a result with several cameras, give one entry.")
        try:
            camera_from_base = np.array(values["camera_from_base"], float).reshape(4, 4)
            K = np.array(values["K"], float).reshape(3, 3)
            distortion = (
                np.zeros(5) if values["distortion"] is None else np.array(values["distortion"], float).reshape(5)
            )
            width, height = map(int, values["image_size"])
        except (ValueError, TypeError) as error:
            raise InputError(f"A calibration has a 4 x 4 pose, a 3 x 3 K and five coefficients: {error}.") from None
        if not np.isfinite([*camera_from_base.flat, *K.flat, *distortion]).all():
            raise InputError("This camera was not found, so there is nothing to export.")
        return cls(
            invert(camera_from_base),
            K,
            distortion,
            (width, height),
            name=None if values["camera"] is None else str(values["camera"]),
            base_frame=values["base_frame"],
            optical_frame=values["optical_frame"],
            mount=values["mount"],
            undistorted_from=values["undistorted_from"],
        )

    @property
    def identifier(self) -> str:
        """Its name as ROS wants it."""
        return identifier(self.name)


def identifier(name: str | None) -> str:
    """Return a camera's name as ROS wants it: a letter, then letters, digits and _. A topic gives its namespace."""
    name = re.sub(r"/image(_\w+)?(/compressed)?$", "", name or "")
    name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"camera_{name}".rstrip("_")
