"""The parts of a preset that give a camera's lens or pose as matrices."""

from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from synthgen.geometry.camera import check_intrinsics
from synthgen.geometry.transforms import is_rotation, rigid_transform
from synthgen.spec.values import Section, validation_error

Vector = tuple[float, float, float]
Row = tuple[float, float, float, float]
Pose = tuple[Row, Row, Row, Row]

# Calibrated cameras on one link are taken for a rig within these limits, which hold for stereo heads.
_MAX_RIG_BASELINE = 0.5  # Metres.
_MAX_RIG_ANGLE = np.radians(30)


class Intrinsics(Section):
    """A known lens."""

    K: tuple[Vector, Vector, Vector]
    """The camera matrix, for an image of image.width by image.height."""
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""

    @model_validator(mode="after")
    def _is_a_lens(self) -> Self:
        try:
            check_intrinsics(self.K)
        except ValueError as error:
            raise validation_error(f"{error}.", "K") from None
        return self


def _check_pose(pose: Pose) -> Pose:
    if not is_rotation(np.array(pose)[:3, :3]) or pose[3] != (0, 0, 0, 1):
        raise validation_error("expected a rotation and a translation, above [0, 0, 0, 1].")
    return pose


class Calibrated(Intrinsics):
    """A camera of known intrinsics and pose, in OpenCV's axes: x right, y down, z forward."""

    link: str | None = None
    """The link of the robot that the camera is fixed to, or `tip`. By default the root link."""
    link_from_camera: Annotated[Pose, AfterValidator(_check_pose)]
    """The camera's pose in that frame, in metres."""
    rig: str | None = None
    """Cameras with the same name here move as one under `jitter`. Without a name, neighbours that look one way do."""

    def shares_rig_with(self, other: "Calibrated") -> bool:
        """Return whether the two cameras are fixed to one another."""
        if self.rig is not None or other.rig is not None:
            return self.rig == other.rig
        pose = np.array(self.link_from_camera)
        other_pose = np.array(other.link_from_camera)
        are_near = np.linalg.norm(pose[:3, 3] - other_pose[:3, 3]) <= _MAX_RIG_BASELINE
        look_one_way = pose[:3, 2] @ other_pose[:3, 2] >= np.cos(_MAX_RIG_ANGLE)
        return bool(self.link == other.link and are_near and look_one_way)


class RigCamera(Section):
    """A further camera that is fixed to the random one, in that one's axes: x right, y down, z forward."""

    position_mm: Vector | None = None
    """Where it is, if it looks the same way."""
    first_from_camera: Annotated[Pose, AfterValidator(_check_pose)] | None = None
    """Its whole pose in metres, in place of `position_mm`."""
    intrinsics: Intrinsics | None = None
    """By default it has the first camera's lens."""

    @model_validator(mode="after")
    def _has_one_pose(self) -> Self:
        if (self.position_mm is None) == (self.first_from_camera is None):
            raise validation_error("give either position_mm or first_from_camera.")
        return self

    @property
    def pose(self) -> tuple[tuple[float, ...], ...]:
        """`first_from_camera`, however it was given."""
        if self.first_from_camera is not None:
            return self.first_from_camera
        return tuple(map(tuple, rigid_transform(None, np.array(self.position_mm) / 1000)))
