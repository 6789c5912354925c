"""Reads a frames.json: photographs of a robot, each with its joint values, or of objects, with or without depth."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from synthgen.bodies.body import Body
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.models import load_model_kinematics
from synthgen.bodies.urdf import model_file
from synthgen.errors import InputError
from synthgen.formats.camera_options import CameraOptions
from synthgen.formats.frame_keys import FrameCameras, camera_name, read_joints
from synthgen.formats.lenses import LensAdapter
from synthgen.images import as_rgb_array, read_depth
from synthgen.spec.camera_info import CameraInfo
from synthgen.spec.foreign_keys import pick_keys

_NO_OPTIONS = CameraOptions()
_DEFAULT_DEPTH_SCALE = 0.001  # Metres. Depth cameras count in millimetres.
_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_Schema = TypeVar("_Schema", bound=BaseModel)


class RobotFrame(BaseModel):
    """A photograph of a robot, with its joint values and what is known of the camera.

    `K` and the five coefficients of `distortion` describe `image`. For another lens it has been undistorted.
    """

    image: Any  # A path, or an array.
    joints: dict[str, FiniteFloat]  # In radians, or metres for a prismatic joint.
    camera: str | None = None
    K: tuple[_Row, _Row, _Row] | None = None
    distortion: list[FiniteFloat] | None = None
    title: str = ""  # What messages call it, such as its file's name.
    optical_frame: str = ""  # The camera's name in tf, if it is known.
    mount: dict[str, Any] | None = None  # The frame that this hangs from, as `StaticTree.mount` gives it.
    undistorted_from: dict[str, Any] | None = None  # The camera's own lens, as `CameraInfo.as_data` gives it.
    warnings: list[str] = []  # Those that reading it gave.


@dataclass(frozen=True)
class FramesFile:
    """The content of a robot's frames.json, or the frames that were picked from a bag."""

    path: Path
    robot: Body
    frames: list[RobotFrame]

    @property
    def images(self) -> list[Any]:
        """Each frame's image, as a path or an array."""
        return [frame.image for frame in self.frames]

    def poses(self, link: int) -> np.ndarray:
        """Return the (n, 4, 4) `base_from_link` of the frames. Only the joints that move the link need values."""
        values = []
        for index, frame in enumerate(self.frames):
            where = f"{self.path}: frames.{index}.joints"
            values.append(joint_values(self.robot, [link], frame.joints, where))
        return self.robot.pose_of(link, np.array(values))


class RgbdArrays(NamedTuple):
    """An RGB-D image that K and five distortion coefficients describe."""

    image: np.ndarray  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) float32 metres
    K: np.ndarray
    distortion: np.ndarray | None


@dataclass(frozen=True)
class ImageFrame:
    """The files of a colour image and of its depth, if it has one, and what is known of the camera."""

    image: Path
    depth: Path | None
    camera: CameraInfo

    def metres_per_unit(self, depth_scale: float | None = None) -> float:
        """Return the unit of the depth image. `depth_scale` overrides the camera's."""
        return depth_scale or self.camera.depth_scale or _DEFAULT_DEPTH_SCALE

    def with_intrinsics(self, K: np.ndarray) -> Self:
        """Return the frame with a K that is for its own image. It keeps its distortion."""
        camera = replace(self.camera, K=K, size=None, binning=(1, 1), roi=None, warnings=())
        return replace(self, camera=camera)


@dataclass(frozen=True)
class RgbdFrame(ImageFrame):
    """A frame that has a depth image."""

    depth: Path

    def load(self, adapter: LensAdapter, depth_scale: float | None = None) -> RgbdArrays:
        """Read both images, and undistort them if the lens needs that. `depth_scale` overrides the camera's."""
        image = as_rgb_array(self.image)
        depth = read_depth(self.depth, self.metres_per_unit(depth_scale))
        lens = adapter.adapt(self.camera, image, str(self.image))
        assert lens.K is not None
        if lens.rectification and depth.shape == image.shape[:2]:  # The fit refuses a depth of another size.
            image = lens.rectification.resample_colour(image)
            depth = np.nan_to_num(depth, posinf=0, neginf=0)
            depth = lens.rectification.resample_depth(depth, mask=depth > 0)
        return RgbdArrays(image, depth, lens.K, lens.distortion)


class _TopLevel(BaseModel):
    frames: list[dict[Any, Any]] = Field(min_length=1)


class _RobotTopLevel(_TopLevel):
    urdf: str | None = None


class _RobotKeys(BaseModel):
    image: Any
    joints: dict[str, FiniteFloat]


class _RobotKeysInFile(_RobotKeys):
    image: Path


class _ImageKeys(BaseModel):
    image: Path
    depth: Path | None = None


class _RgbdKeys(BaseModel):
    image: Path
    depth: Path


class _Listing:
    """The frames that a frames.json or a Python program lists, before any image is read."""

    def __init__(self, content: Any, folder: Path, prefix: str, options: CameraOptions) -> None:
        self._content = content
        self._folder = folder
        self._prefix = prefix
        self._options = options
        self._cameras = FrameCameras(content, folder, prefix)
        self._frames = self.top_level(_TopLevel).frames
        self._prefixes = [f"{prefix}frames.{index}." for index in range(len(self._frames))]
        self.names = list(map(camera_name, self._frames, self._prefixes))

    def top_level(self, schema: type[_Schema]) -> _Schema:
        """Return the top level's keys."""
        if not isinstance(self._content, Mapping):
            raise InputError(f'{self._prefix}the whole file: expected {{"key": value, ...}}.')
        return _validate(schema, pick_keys(self._content, schema.model_fields, self._prefix), self._prefix)

    def frames(self, schema: type[_Schema]) -> list[_Schema]:
        """Return each frame's keys."""
        frames = []
        for frame, prefix in zip(self._frames, self._prefixes, strict=True):
            keys = pick_keys(frame, schema.model_fields, prefix, keep_nulls=True)
            if "joints" in schema.model_fields and (joints := read_joints(frame, prefix)) is not None:
                keys["joints"] = joints
            frames.append(_validate(schema, keys, prefix))
        return frames

    def cameras(self) -> list[CameraInfo]:
        """Return each frame's lens."""
        overrides = self._options.read(dict.fromkeys(self.names))
        cameras = []
        for frame, name, prefix in zip(self._frames, self.names, self._prefixes, strict=True):
            rectified = self._options.rectified or self._cameras.is_rectified(frame, prefix)
            camera = overrides.get(name) or self._cameras.camera_of(frame, name, prefix, rectified)
            cameras.append(camera.rectified() if rectified else camera)
        return cameras

    def files(self) -> list[Path]:
        """Return the files of the frames' images and cameras."""
        self.cameras()
        images = [self._folder / frame.image for frame in self.frames(_RobotKeysInFile)]
        return [*images, *self._cameras.files]


def make_robot_frame(
    image: Any, joints: Mapping[str, float], name: str | None, camera: CameraInfo, title: str, adapter: LensAdapter
) -> RobotFrame:
    """Return a frame from the camera called `name`. Its image is undistorted if the lens needs that."""
    lens = adapter.adapt(camera, image, title)
    if lens.rectification:
        image = lens.rectification.resample_colour(as_rgb_array(image))
    return RobotFrame(
        image=image,
        joints=dict(joints),
        camera=name,
        K=None if lens.K is None else lens.K.tolist(),
        distortion=None if lens.distortion is None else lens.distortion.tolist(),
        title=title,
        optical_frame=camera.frame_id,
        undistorted_from=lens.camera.as_data() if lens.rectification else None,
        warnings=list(lens.camera.warnings),
    )


def validate_frames(frames: Iterable[Mapping[str, Any]]) -> list[RobotFrame]:
    """Validate dicts that are like a file's frames, but whose images may also be arrays, and return them as frames."""
    listing = _Listing({"frames": frames}, Path(), "", _NO_OPTIONS)
    return _robot_frames(listing, listing.frames(_RobotKeys))


def read_frames(
    path: Path,
    options: CameraOptions = _NO_OPTIONS,
    robot: Body | None = None,
    default_robot: Callable[[], Body] | None = None,
) -> FramesFile:
    """Read a robot's frames.json. Paths in it are relative to it, and unknown keys are ignored.

    `robot` takes the place of its URDF, and `default_robot` is asked for if it names none.
    """
    listing = _read_listing(path, options)
    urdf = listing.top_level(_RobotTopLevel).urdf
    frames = listing.frames(_RobotKeysInFile)
    if robot is None and urdf:
        robot = load_model_kinematics(model_file(urdf, path.parent))
    if robot is None and default_robot:
        robot = default_robot()
    if robot is None:
        raise InputError(f"{path}: urdf: Field required.")
    for frame in frames:
        frame.image = path.parent / frame.image
    return FramesFile(path, robot, _robot_frames(listing, frames))


def files_of_frames(path: Path, options: CameraOptions = _NO_OPTIONS) -> list[Path]:
    """Check a robot's frames.json without reading an image, and return the files of its images and cameras."""
    return _read_listing(path, options).files()


def read_rgbd_frames(path: Path, options: CameraOptions = _NO_OPTIONS) -> list[RgbdFrame]:
    """Return the frames in a jointed object's frames.json. Paths in the file are relative to it."""
    listing = _read_listing(path, options)
    pairs = zip(listing.frames(_RgbdKeys), listing.cameras(), strict=True)
    return [RgbdFrame(path.parent / frame.image, path.parent / frame.depth, camera) for frame, camera in pairs]


def read_image_frames(path: Path, options: CameraOptions = _NO_OPTIONS) -> list[ImageFrame]:
    """Return the frames in a frames.json that need have no depth. Paths in the file are relative to it."""
    listing = _read_listing(path, options)
    frames = []
    for keys, camera in zip(listing.frames(_ImageKeys), listing.cameras(), strict=True):
        depth = path.parent / keys.depth if keys.depth else None
        frames.append(ImageFrame(path.parent / keys.image, depth, camera))
    return frames


def camera_of_options(options: CameraOptions) -> CameraInfo:
    """Return the lens of images that come without a frames.json. Its K is None if the options give no file."""
    return _Listing({"frames": [{}]}, Path(), "", options).cameras()[0]


def _robot_frames(listing: _Listing, frames: Iterable[_RobotKeys]) -> list[RobotFrame]:
    adapter = LensAdapter()
    robot_frames = []
    for index, (frame, name, camera) in enumerate(zip(frames, listing.names, listing.cameras(), strict=True)):
        title = frame.image.name if isinstance(frame.image, Path) else f"frame {index}"
        robot_frames.append(make_robot_frame(frame.image, frame.joints, name, camera, title, adapter))
    return robot_frames


def _read_listing(path: Path, options: CameraOptions) -> _Listing:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    return _Listing(content, path.parent, f"{path}: ", options)


def _validate(schema: type[_Schema], data: Any, prefix: str) -> _Schema:
    """Return `data` as a `schema`, or raise an InputError about the first key that is wrong."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(str(step) for step in first_error["loc"])
        plain_messages = {"dict_type": 'expected {"key": value, ...}', "path_type": "expected the path of a file"}
        message = plain_messages.get(first_error["type"], first_error["msg"])
        raise InputError(f"{prefix}{key}: {message}.") from None
