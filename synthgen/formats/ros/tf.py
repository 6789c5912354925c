"""A calibrated camera's pose for tf: as a `static_transform_publisher` command, or as a URDF's joint."""

import shlex
import warnings
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.errors import InputError, suggest
from synthgen.formats.ros.calibrated_camera import CalibratedCamera
from synthgen.geometry.transforms import invert, rigid_transform

Frame = Literal["optical", "body", "mount"]

# An optical frame has x right, y down and z forward. A body frame has x forward, y left and z up (REP 103).
_OPTICAL_FROM_BODY = rigid_transform([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


class Transform(NamedTuple):
    """The pose of the frame `child` in the frame `parent`."""

    parent: str
    child: str
    translation: list[float]  # in metres
    quaternion: list[float]  # x, y, z and w
    rpy: list[float]  # about the parent's fixed x, y and z axes, in radians


def frames_of(calibration: Any) -> list[Frame]:
    """Return the frames of a camera whose poses are known."""
    return ["optical", "body", "mount"] if CalibratedCamera.of(calibration).mount else ["optical", "body"]


def camera_transform(
    calibration: Any, frame: Frame = "optical", *, parent: str | None = None, child: str | None = None
) -> Transform:
    """Return the pose of a camera's optical, body or mount frame in the robot's root link.

    `parent` and `child` name the two frames, in place of the calibration's own names. They change no number.
    """
    camera = CalibratedCamera.of(calibration)
    if frame not in frames_of(calibration):
        raise InputError(f"This camera has no frame '{frame}'. {suggest(frame, frames_of(calibration))}")
    parent = parent or camera.base_frame
    if not parent:
        raise InputError("The calibration does not name the robot's root link. Give it as `parent`.")

    optical_name = camera.optical_frame or f"{camera.identifier}_optical_frame"
    name = optical_name
    pose = camera.base_from_camera
    if frame == "body":
        pose = pose @ _OPTICAL_FROM_BODY
        name = optical_name.replace("_optical", "") if "_optical" in optical_name else f"{optical_name}_body"
    elif frame == "mount" and camera.mount:
        pose = pose @ invert(np.array(camera.mount["mount_from_camera"]))
        name = camera.mount["frame"]
    rotation = Rotation.from_matrix(pose[:3, :3])
    # SciPy warns where roll and yaw turn about one axis, as for a camera that looks straight down. Its angles hold.
    with warnings.catch_warnings(action="ignore"):
        rpy = rotation.as_euler("xyz")
    return Transform(parent, child or name, pose[:3, 3].tolist(), rotation.as_quat(True).tolist(), rpy.tolist())


def static_transform_command(
    calibration: Any, frame: Frame = "optical", *, ros: int = 2, parent: str | None = None, child: str | None = None
) -> str:
    """Return the shell command that publishes `camera_transform` in ROS 2, from Humble on, or in ROS 1."""
    transform = camera_transform(calibration, frame, parent=parent, child=child)
    values = [*_decimals(transform.translation + transform.quaternion), transform.parent, transform.child]
    if ros == 1:
        return shlex.join(["rosrun", "tf2_ros", "static_transform_publisher", *values])
    if ros != 2:
        raise InputError(f"`ros` is 1 or 2, not {ros!r}.")
    words = ["ros2", "run", "tf2_ros", "static_transform_publisher"]
    options = ("--x", "--y", "--z", "--qx", "--qy", "--qz", "--qw", "--frame-id", "--child-frame-id")
    for option, value in zip(options, values, strict=True):
        words += [option, value]
    return shlex.join(words)


def urdf_joint(
    calibration: Any, frame: Frame = "optical", *, parent: str | None = None, child: str | None = None
) -> str:
    """Return `camera_transform` as a link and its fixed joint, to paste into the robot's URDF."""
    transform = camera_transform(calibration, frame, parent=parent, child=child)
    link = ElementTree.Element("link", name=transform.child)
    joint = ElementTree.Element("joint", name=f"{transform.child}_joint", type="fixed")
    ElementTree.SubElement(joint, "parent", link=transform.parent)
    ElementTree.SubElement(joint, "child", link=transform.child)
    xyz = " ".join(_decimals(transform.translation))
    ElementTree.SubElement(joint, "origin", xyz=xyz, rpy=" ".join(_decimals(transform.rpy)))
    ElementTree.indent(joint)
    return "".join(ElementTree.tostring(element, encoding="unicode") + "\n" for element in (link, joint))


def _decimals(values: list[float]) -> list[str]:
    """Return numbers without exponents, and without the sign of a negative zero."""
    return [f"{value:.7f}" for value in np.round(values, 7) + 0.0]
