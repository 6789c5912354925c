"""What a method offers to the commands. It imports nothing slow, since `--help` reads the methods' names."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from synthgen.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from synthgen.dataset.manifest import Manifest
    from synthgen.formats.camera_options import CameraOptions
    from synthgen.geometry.planar import Pose
    from synthgen.methods.estimators import ArticulatedEstimator, BlockEstimator, BlockSetup, RigidEstimator
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel

File = str | os.PathLike[str]

# The default names of the pictures of an answer.
LOCATED_PICTURE = "located.png"
CALIBRATION_PICTURE = "calibration.png"
MAX_FRAMES_DRAWN = 24  # More would make a sheet that is too large to look at.
DEFAULT_BAG_FRAMES = 12  # The time of a fit grows with its frames.


@dataclass(frozen=True)
class Request:
    """The files and options of `locate` or `calibrate`."""

    files: tuple[Path, ...]  # photographs or folders of them, one frames.json, or the files or folders of one bag
    models: tuple[str, ...]  # runs' folders, files of weights, or `shipped:` names
    estimator: str  # one of the method's `estimators`
    device: str = "auto"
    frames_file: Path | None = None  # the only one of `files`, if it is a frames.json
    tool: "Pose | None" = None  # of the clamp in the base frame, when it is above the block
    depth: Path | None = None  # the depth image of the one photograph, or a folder with that of each
    depth_scale: float | None = None  # metres for one unit of a depth image; by default the camera file's, or 1 mm
    intrinsics: tuple[float, float, float, float] | None = None  # fx, fy, cx and cy, in pixels
    present: bool = False  # the object is known to be in view
    camera_files: Mapping[str | None, Path] = field(default_factory=dict)  # by camera; under None, for all others
    rectified: bool = False  # ROS has rectified the images
    robot: str | None = None  # a URDF, in place of that of the frames.json or the bag
    topics: tuple[str, ...] = ()  # a bag's topics of images and joint states; by default, all that fit
    max_frames: int | None = None  # to pick from a bag, for each camera; by default DEFAULT_BAG_FRAMES

    @property
    def camera_options(self) -> "CameraOptions":
        """The camera files and `rectified`, as the readers of frames take them."""
        from synthgen.formats.camera_options import CameraOptions

        return CameraOptions(self.camera_files, self.rectified)


@dataclass(frozen=True)
class Answer:
    """What a method made of a user's photographs."""

    data: dict[str, Any]  # what --json holds, in metres and radians
    text: str  # the same for a person to read
    picture: "Image"
    failure: str = ""  # why nothing was found, if so
    warnings: list[str] = field(default_factory=list)  # all that were given, which the commands add to `data` too
    exported: list[Path] = field(default_factory=list)  # the files that `calibrate --export` wrote


class Method(ABC):
    """A way to estimate poses. Its module must be quick to import, so it imports the rest where it is used.

    A method is handed images, cameras and joint values, and never a dataset's true poses.
    """

    # The names that `locate --method` and `evaluate --method` take, with their titles. The first is the default.
    estimators: ClassVar[dict[str, str]]
    answers_with: ClassVar[Literal["block", "articulated", "rigid"]]  # which part of `synthgen.evaluate` scores it
    training_name: ClassVar[str]  # what `train --method` calls it
    recipe: ClassVar[str]  # the shipped recipe that it is trained with by default
    default_for: ClassVar[tuple[str, ...]] = ()  # the values of `labels.target` whose datasets need this method
    validation_title: ClassVar[str] = "Success on validation images, one view each"  # of the rates that `train` prints
    options: ClassVar[tuple[str, ...]] = ()  # of `tool`, `depth`, `intrinsics`, `present`, `camera` and `rectified`
    reads_folders: ClassVar[bool] = False  # whether `locate` takes folders of photographs, and of their depths
    calibrates: ClassVar[bool] = False  # whether it implements `calibrate`

    @abstractmethod
    def network_settings(self) -> "dict[str, type[Section]]":
        """Return the class of the recipe's section `network.DESIGN`, for each of the method's designs."""

    def recipe_for(self, manifest: "Manifest") -> str:
        """Return the shipped recipe that suits a dataset."""
        return self.recipe

    @abstractmethod
    def model_class(self) -> "type[TrainableModel]":
        """Return the class that builds, validates and loads its networks."""

    @abstractmethod
    def input_files(self, request: Request) -> list[Path]:
        """Return every file that the request would read. Raise if the method cannot answer it. This must be quick."""

    @abstractmethod
    def locate(self, request: Request) -> Answer:
        """Find the object in a user's photographs."""

    def calibrate(self, request: Request) -> Answer:
        """Find the cameras that took a user's photographs of the robot."""
        raise InputError(f"--method {request.estimator} does not calibrate cameras.")

    def block_estimator(self, setup: "BlockSetup", models: tuple[str, ...], device: str) -> "BlockEstimator":
        """Return the estimator that `evaluate` runs, if the method answers with a block."""
        raise NotImplementedError

    def articulated_estimator(self, model: str, device: str) -> "ArticulatedEstimator":
        """Return the estimator that `evaluate` runs, if the method answers with the parts of a jointed object."""
        raise NotImplementedError

    def rigid_estimator(self, model: str, device: str) -> "RigidEstimator":
        """Return the estimator that `evaluate` runs, if the method answers with the poses of rigid objects."""
        raise NotImplementedError

    def export_onnx(self, model: str | os.PathLike[str], out: Path) -> list[Path]:
        """Write one of its networks as the ONNX file `out`, or as several in that folder, and return the files."""
        name = next(iter(self.estimators))
        raise InputError(f"{model} is for --method {name}, whose networks cannot be written as ONNX.")


def file_names(files: File | Sequence[File]) -> tuple[str, ...]:
    """Return one file or several as a tuple of strings."""
    listed = [files] if isinstance(files, str | os.PathLike) else files
    return tuple(os.fspath(file) for file in listed)
