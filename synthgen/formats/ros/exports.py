"""Adds the forms that ROS takes to the cameras of a result, and writes them into a folder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from synthgen.formats.frames import FramesFile, RobotFrame
from synthgen.formats.ros.calibrated_camera import identifier
from synthgen.formats.ros.camera_yaml import calibrated_preset, camera_info_yaml
from synthgen.formats.ros.tf import camera_transform, frames_of, static_transform_command, urdf_joint
from synthgen.geometry.camera import make_intrinsics
from synthgen.outputs import Location, check_text, write_text

_CAMERA_INFO = "camera_info.yaml"
_PRESET = "preset.yaml"
_JOINTS = "camera_joints.urdf"
_COMMANDS = "static_transform.txt"


def origin_of(camera: Mapping[str, Any], frames: FramesFile) -> dict[str, Any]:
    """Return the keys that the frames add to an entry of a result's `cameras`."""
    own_frames = [frames.frames[index] for index in camera["frames"]]
    return {
        "images": [frame.title for frame in own_frames],
        "base_frame": frames.robot.names[0],
        "optical_frame": own_frames[0].optical_frame or None,
        "mount": own_frames[0].mount,
        "undistorted_from": _own_lens(camera, own_frames[0]),
    }


def _own_lens(camera: Mapping[str, Any], frame: RobotFrame) -> dict[str, Any] | None:
    """Return the lens from before undistortion, with any correction that the fit made to the undistorted K."""
    lens = frame.undistorted_from
    if lens is None or not camera["found"] or np.array_equal(camera["K"], np.array(frame.K)):
        return lens
    correction = np.linalg.inv(np.array(frame.K)) @ camera["K"]
    K = lens["K"] @ correction
    return lens | {"K": make_intrinsics(K[0, 0], K[1, 1], K[0, 2], K[1, 2]).tolist()}


def exports_of(camera: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys `ros` and `preset` for an entry of a result's `cameras`. They are None if it was not found."""
    if not camera["found"]:
        return {"ros": None, "preset": None}
    ros: dict[str, Any] = {}
    for frame in frames_of(camera):
        ros[frame] = camera_transform(camera, frame)._asdict() | {
            "ros2": static_transform_command(camera, frame),
            "ros1": static_transform_command(camera, frame, ros=1),
            "urdf": urdf_joint(camera, frame),
        }
    ros["camera_info"] = camera_info_yaml(camera)
    return {"ros": ros, "preset": calibrated_preset(camera)}


def commands_text(cameras: Sequence[Mapping[str, Any]]) -> str:
    """Return ROS 2's commands for the cameras that were found, for a person to read."""
    lines = []
    for camera in cameras:
        if camera["ros"]:
            whose = f"camera {camera['camera']}" if len(cameras) > 1 and camera["camera"] else "the camera"
            if camera["mount"]:
                lines.append(f"In ROS 2, publish the frame from which the other frames of {whose} hang with:")
            else:
                lines.append(f"In ROS 2, publish the optical or the body frame of {whose} with:")
            lines += [f"  {camera['ros'][frame]['ros2']}" for frame in _free_frames(camera)]
    return "\n".join(lines)


def clear_exports(folder: Location, inputs: Iterable[Location]) -> None:
    """Check that exports may be written into a folder, and remove those of an earlier run."""
    inputs = list(inputs)
    paths = []
    for name in (_CAMERA_INFO, _PRESET, _JOINTS, _COMMANDS):
        paths += [Path(folder, name), *Path(folder).glob(f"*.{name}")]
    for path in paths:
        check_text(path, inputs)
    for path in paths:
        path.unlink(missing_ok=True)


def write_exports(folder: Location, cameras: Sequence[Mapping[str, Any]]) -> list[Path]:
    """Write the files of each camera that was found, and return them. With several, the camera's name comes first."""
    names = [identifier(camera["camera"]) for camera in cameras]
    if len({name.lower() for name in names}) < len(names):
        names = [f"{name}_{index}" for index, name in enumerate(names)]
    written = []
    for name, camera in zip(names, cameras, strict=True):
        if camera["ros"]:
            for file_name, text in _files_of(camera).items():
                path = Path(folder, f"{name}.{file_name}" if len(cameras) > 1 else file_name)
                write_text(path, text)
                written.append(path)
    return written


def _free_frames(camera: Mapping[str, Any]) -> list[str]:
    """Return the frames that can be given a parent. Those below a mount have one already."""
    return ["mount"] if camera["mount"] else ["optical", "body"]


def _files_of(camera: Mapping[str, Any]) -> dict[str, str]:
    ros = camera["ros"]
    joints = indent("".join(ros[frame]["urdf"] for frame in _free_frames(camera)), "  ")
    commands = []
    for version in (2, 1):
        for frame in frames_of(camera):
            commands += [f"# ROS {version}, the {frame} frame", ros[frame][f"ros{version}"]]
    return {
        _CAMERA_INFO: ros["camera_info"],
        _PRESET: camera["preset"],
        _JOINTS: f'<robot name="camera">\n{joints}</robot>\n',
        _COMMANDS: "\n".join(commands) + "\n",
    }
