"""Reads a frames.json: photographs of a robot, each with its joint values, or RGB-D images of a jointed object."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from synthgen.bodies.body import Body
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.models import load_model_kinematics
from synthgen.bodies.urdf import model_file
from synthgen.errors import InputError
from synthgen.geometry.camera import check_intrinsics

_DISTORTION_COUNT = 5  # k1, k2, p1, p2 and k3.
_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Matrix = tuple[_Row, _Row, _Row]
_Schema = TypeVar("_Schema", bound=BaseModel)


def _reshape_intrinsics(values: Any) -> Any:
    """Return K as three rows, if it is nine numbers, which is how ROS gives it."""
    if np.shape(values) == (9,):
        return np.reshape(values, (3, 3)).tolist()
    return values


def _validate_intrinsics(K: _Matrix) -> _Matrix:
    check_intrinsics(K)
    return K


def _pad_distortion(values: Any) -> Any:
    """Return five coefficients. OpenCV gives them as a row, and cameras give fewer, or more that are zero."""
    coefficients = np.ravel(values).tolist()
    if any(coefficients[_DISTORTION_COUNT:]):
        raise ValueError("only k1, k2, p1, p2 and k3 are supported. Undistort the images first")
    padded = coefficients + [0] * _DISTORTION_COUNT
    return padded[:_DISTORTION_COUNT]


def _camera_name(camera: Any) -> str:
    """Return a camera's name as text, so that 1, 1.0 and "1" are the same camera."""
    if isinstance(camera, float):
        return str(camera).removesuffix(".0")
    return str(camera)


_Intrinsics = Annotated[_Matrix, BeforeValidator(_reshape_intrinsics), AfterValidator(_validate_intrinsics)]
_Distortion = Annotated[list[FiniteFloat], BeforeValidator(_pad_distortion)]


class RobotFrame(BaseModel):
    """A photograph of a robot, with its joint values and what is known of the camera."""

    image: Any  # A path, or an array.
    joints: dict[str, FiniteFloat]  # In radians, or metres for a prismatic joint.
    camera: Annotated[str, BeforeValidator(_camera_name)] | None = None
    K: _Intrinsics | None = None
    distortion: _Distortion | None = None


class RgbdFrame(BaseModel):
    """The files of a colour and a depth image of a jointed object, and what is known of the camera."""

    image: Path
    depth: Path
    K: _Intrinsics | None = None
    distortion: _Distortion | None = None


class _RobotFrameInFile(RobotFrame):
    image: str


class _RobotFileSchema(BaseModel):
    urdf: str
    frames: list[_RobotFrameInFile] = Field(min_length=1)


class _RobotListSchema(BaseModel):
    frames: list[RobotFrame] = Field(min_length=1)


class _RgbdFileSchema(BaseModel):
    frames: list[RgbdFrame] = Field(min_length=1)


@dataclass(frozen=True)
class FramesFile:
    """The content of a robot's frames.json."""

    path: Path
    robot: Body
    frames: list[RobotFrame]

    @property
    def images(self) -> list[Path]:
        """The path of each frame's image."""
        return [frame.image for frame in self.frames]

    def poses(self, link: int) -> np.ndarray:
        """Return the (n, 4, 4) `base_from_link` of the frames. Only the joints that move the link need values."""
        values = []
        for index, frame in enumerate(self.frames):
            where = f"{self.path}: frames.{index}.joints"
            values.append(joint_values(self.robot, [link], frame.joints, where))
        return self.robot.pose_of(link, np.array(values))


def validate_frames(frames: Iterable[Mapping[str, Any]]) -> list[RobotFrame]:
    """Validate dicts that are like a file's frames, but whose images may also be arrays, and return them as frames."""
    return _validate(_RobotListSchema, {"frames": frames}, message_prefix="").frames


def read_frames(path: Path) -> FramesFile:
    """Read a robot's frames.json, and load its URDF. Paths in it are relative to it, and unknown keys are ignored."""
    content = _read_file(_RobotFileSchema, path)
    robot = load_model_kinematics(model_file(content.urdf, path.parent))
    frames: list[RobotFrame] = []
    for frame in content.frames:
        frames.append(frame.model_copy(update={"image": path.parent / frame.image}))
    return FramesFile(path, robot, frames)


def read_rgbd_frames(path: Path) -> list[RgbdFrame]:
    """Return the frames in a jointed object's frames.json. Paths in the file are relative to it."""
    frames = []
    for frame in _read_file(_RgbdFileSchema, path).frames:
        paths = {"image": path.parent / frame.image, "depth": path.parent / frame.depth}
        frames.append(frame.model_copy(update=paths))
    return frames


def _read_file(schema: type[_Schema], path: Path) -> _Schema:
    try:
        return _validate(schema, json.loads(path.read_bytes()), message_prefix=f"{path}: ")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None


def _validate(schema: type[_Schema], data: Any, message_prefix: str) -> _Schema:
    """Return `data` as a `schema`, or raise an InputError about the first key that is wrong."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(str(step) for step in first_error["loc"]) or "the whole file"
        if first_error["type"] == "model_type":
            message = 'expected {"key": value, ...}'  # pydantic's message would name our class.
        else:
            message = first_error["msg"].removeprefix("Value error, ")
        raise InputError(f"{message_prefix}{key}: {message}.") from None
