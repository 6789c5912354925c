"""Reads the frames of a request from a frames.json or a bag, and adds to an answer what those say of its cameras."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from synthgen.bodies.models import load_model_kinematics
from synthgen.bodies.urdf import model_file
from synthgen.formats.frames import FramesFile, read_frames
from synthgen.formats.ros.bag_frames import read_bag_frames
from synthgen.formats.ros.exports import commands_text, exports_of, origin_of
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.robot_geometry import RobotGeometry
from synthgen.methods.interface import DEFAULT_BAG_FRAMES, Answer, Request
from synthgen.training.weights import load_card


def read_request(request: Request, model: str | None) -> FramesFile:
    """Return the frames of a request's frames.json or bag. Where nothing names a robot, it is the model's."""
    robot = load_model_kinematics(model_file(request.robot)) if request.robot else None
    if request.frames_file:
        return read_frames(request.frames_file, request.camera_options, robot, lambda: _robot_of(model).body)
    known = _robot_of(model)
    return read_bag_frames(
        request.files,
        known.body,
        known.meshes,
        options=request.camera_options,
        robot=robot,
        topics=request.topics,
        max_frames=request.max_frames or DEFAULT_BAG_FRAMES,
    )


def with_origins(answer: Answer, frames: FramesFile) -> Answer:
    """Return the answer with the names of each camera's images and frames, and the lens that was undistorted."""
    return _with_camera_keys(answer, lambda camera: origin_of(camera, frames))


def with_exports(answer: Answer) -> Answer:
    """Return the answer with each camera in the forms that ROS and presets take."""
    answer = _with_camera_keys(answer, exports_of)
    return replace(answer, text=f"{answer.text}\n{commands_text(answer.data['cameras'])}".strip())


def _with_camera_keys(answer: Answer, keys_of: Callable[[dict[str, Any]], dict[str, Any]]) -> Answer:
    added = [keys_of(camera) for camera in answer.data["cameras"]]
    data = answer.data | {
        "cameras": [camera | keys for camera, keys in zip(answer.data["cameras"], added, strict=True)]
    }
    repeats_lone_camera = "camera_from_base" in data
    return replace(answer, data=data | added[0] if repeats_lone_camera else data)


def _robot_of(model: str | None) -> RobotGeometry:
    _, card = load_card(model or "shipped:dense", DenseCard, ["dense"])
    return card.rig
