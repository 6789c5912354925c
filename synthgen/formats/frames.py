"""frames.json: photographs of a robot, each with its joint values, or RGB-D images of a jointed object."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from synthgen.bodies.body import Body
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.urdf import load_kinematics, model_file
from synthgen.errors import InputError
from synthgen.geometry.camera import check_intrinsics

_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Model = TypeVar("_Model", bound=BaseModel)


def _intrinsics(K: tuple[_Row, _Row, _Row]) -> tuple[_Row, _Row, _Row]:
    check_intrinsics(K)
    return K


def _rows(values: Any) -> Any:
    """ROS gives K as nine numbers."""
    return np.reshape(values, (3, 3)).tolist() if np.shape(values) == (9,) else values


def _five(values: Any) -> Any:
    """OpenCV gives the coefficients as a row, and cameras give fewer, or more that are zero."""
    flat = np.ravel(values).tolist()
    if any(flat[5:]):
        raise ValueError("only k1, k2, p1, p2 and k3 are supported. Undistort the images first")
    return (flat + [0] * 5)[:5]


def _name(camera: Any) -> str:
    return str(camera).removesuffix(".0") if isinstance(camera, float) else str(camera)


_K = Annotated[tuple[_Row, _Row, _Row], BeforeValidator(_rows), AfterValidator(_intrinsics)]
_Distortion = Annotated[list[FiniteFloat], BeforeValidator(_five)]


class RobotFrame(BaseModel):
    image: Any
    joints: dict[str, FiniteFloat]
    camera: Annotated[str, BeforeValidator(_name)] | None = None
    K: _K | None = None
    distortion: _Distortion | None = None


class RgbdFrame(BaseModel):
    image: Path
    depth: Path
    K: _K | None = None
    distortion: _Distortion | None = None


class _RgbdFile(BaseModel):
    frames: list[RgbdFrame] = Field(min_length=1)


class _Listed(BaseModel):
    frames: list[RobotFrame] = Field(min_length=1)


class _Stored(RobotFrame):
    image: str


class _File(BaseModel):
    urdf: str
    frames: list[_Stored] = Field(min_length=1)


@dataclass(frozen=True)
class Frames:
    path: Path
    robot: Body
    frames: list[RobotFrame]

    @property
    def images(self) -> list[Path]:
        return [frame.image for frame in self.frames]

    def poses(self, link: int) -> np.ndarray:
        """(n, 4, 4) `base_from_link`. Only the joints that move the link need values."""
        values = [
            joint_values(self.robot, [link], frame.joints, f"{self.path}: frames.{row}.joints")
            for row, frame in enumerate(self.frames)
        ]
        return self.robot.pose_of(link, np.array(values))


def checked_frames(frames: Iterable[Mapping[str, Any]]) -> list[RobotFrame]:
    """Dicts like the file's frames, whose images may also be arrays."""
    return _checked(_Listed, {"frames": frames}, "").frames


def read_frames(path: Path) -> Frames:
    """Paths in the file are relative to it. Other keys are ignored."""
    found = _read(_File, path)
    robot = load_kinematics(model_file(found.urdf, path.parent))
    return Frames(path, robot, [f.model_copy(update={"image": path.parent / f.image}) for f in found.frames])


def read_rgbd_frames(path: Path) -> list[RgbdFrame]:
    """Paths in the file are relative to it."""
    frames = _read(_RgbdFile, path).frames
    return [f.model_copy(update={"image": path.parent / f.image, "depth": path.parent / f.depth}) for f in frames]


def _read(model: type[_Model], path: Path) -> _Model:
    try:
        return _checked(model, json.loads(path.read_bytes()), f"{path}: ")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None


def _checked(model: type[_Model], data: Any, where: str) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        detail = error.errors()[0]
        key, message = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "model_type":  # pydantic's message names our class
            message = 'expected {"key": value, ...}'
        raise InputError(f"{where}{key or 'the whole file'}: {message}.") from None
