"""The three kinds of estimator that `synthgen.evaluate` runs on a test set, and what passes between it and them.

Nothing here holds an object's true pose.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.bodies.body import Joint
from synthgen.geometry.planar import Pose

# The stage that answers each value of a preset's `labels.target`.
STAGE_BY_TARGET = {"object_in_base": "coarse", "tool_in_image": "tool", "object_from_tool": "fine"}


@dataclass(frozen=True)
class BlockSetup:
    """What a user would know of the robot cell in which a test set's images were taken."""

    name: str  # of the test set, for messages
    target: str  # a preset's `labels.target`, which says what frame an estimate must be in
    stages: frozenset[str]  # those of `BlockEstimator` that it has images for
    tool_frame: dict[str, Any] | None  # the manifest's; None where the joint values are not known


@dataclass(frozen=True, eq=False)
class Observation:
    """One photograph, with what the robot's controller knew when it was taken."""

    image: np.ndarray  # (H, W, 3) uint8 RGB
    view: int  # its number within the scene
    step: int  # 0: the arm in any pose; 1: the tool above the object; 2: the tool turned by 90 degrees
    camera: int  # photographs with the same number are from one fixed camera
    joints: Mapping[str, float] = field(default_factory=dict)
    tool: Pose | None = None  # above the support, where the tool points down


class BlockEstimate(NamedTuple):
    pose: Pose  # NaN where there is no answer
    confidence: float  # NaN for an estimator that has none


class BlockEstimator(ABC):
    """Estimates a block's pose on the support, from some of one scene's photographs at a time.

    Its stages are `coarse` and `single_step`, from whole views, `fine`, from views with the tool above the block,
    and `tool`, which is the tip's place as a share of the image.
    """

    stages: frozenset[str]
    models: dict[str, Any]  # for the report: each network's `source`, and how it was trained
    uses_first_pose = False  # whether both orientations of the tool come with the cameras' views of step 0

    @abstractmethod
    def forget_scene(self) -> None:
        """Drop whatever was kept of the photographs so far. The next ones are of another scene."""

    @abstractmethod
    def estimate(self, stage: str, observations: Sequence[Observation]) -> BlockEstimate:
        """Return the pose in the frame of the setup's `target`."""

    def find_clamp(self, observation: Observation) -> tuple[float, float] | None:
        """Return a pixel in the middle of the clamp, or None if the estimator never looks for it."""
        return None

    def draw(self, stage: str, observations: Sequence[Observation], mark: Pose) -> Image.Image | None:
        """Return a picture of an estimate that has been scored, or None. It may show the pose `mark` beside it."""
        return None


@dataclass(frozen=True)
class Articulation:
    """The poses and joint values of a jointed object. A part or a joint that could not be placed is absent."""

    camera_from_part: dict[str, np.ndarray]  # (4, 4) for each part's link, in metres
    joints: dict[str, float]  # radians, or metres for a prismatic joint
    confidence: float  # the probability that every part is within 5 cm and 5 degrees
    hidden: tuple[str, ...] = ()  # parts that were placed without being seen, so that their joints are guesses
    why_not: str = ""  # why there is no answer, if so
    candidates: tuple["Articulation", ...] = ()  # each copy of the object, if there may be several
    warnings: list[str] = field(default_factory=list)

    @property
    def found(self) -> bool:
        return bool(self.camera_from_part)


class ArticulatedEstimator(ABC):
    """Estimates the pose of every part of one jointed object, from an RGB-D image that is known to show it."""

    source: str  # where its weights came from
    training: dict[str, Any]  # how they were trained
    object_name: str
    part_bounds: dict[str, np.ndarray]  # (2, 3) in each part's link frame, in metres, from the root part onward
    joints: tuple[Joint, ...]

    @abstractmethod
    def detect(
        self, image: np.ndarray, depth: np.ndarray, K: ArrayLike, distortion: ArrayLike | None = None
    ) -> Callable[[str], Articulation]:
        """Do the work that the method's estimators share. Returns a function that runs the one of a given name."""

    @abstractmethod
    def draw(self, found: Articulation, image: np.ndarray, K: ArrayLike, distortion: ArrayLike | None) -> Image.Image:
        """Return the image with the parts drawn where they were found."""


@dataclass(frozen=True, eq=False)
class ObjectPose:
    """One copy of a rigid object in an image."""

    name: str  # of its class
    camera_from_object: np.ndarray  # (4, 4), in metres, from the frame of the object's file
    box: tuple[float, float, float, float]  # left, top, right and bottom of the whole object, hidden or not, in pixels
    score: float  # the probability that a copy of this object is there
    confidence: float  # the probability that no point of it is off by a tenth of its diameter (MSSD)
    visible: float  # the share of its silhouette that is not hidden
    used_depth: bool = False  # whether the pose was fitted to a depth image


class RigidClass(NamedTuple):
    """An object that an estimator knows. Lengths are metres."""

    name: str
    obj_id: int  # its number in BOP's files
    diameter: float
    vertices: np.ndarray  # (n, 3), of a simplified mesh
    symmetries: np.ndarray  # (s, 4, 4), with the identity


class RigidEstimator(ABC):
    """Estimates the pose of every copy of the rigid objects that it knows, from one image."""

    source: str  # where its weights came from
    training: dict[str, Any]  # how they were trained
    classes: tuple[RigidClass, ...]

    @abstractmethod
    def estimate(
        self,
        image: np.ndarray,
        K: ArrayLike,
        distortion: ArrayLike | None = None,
        depth: np.ndarray | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> list[ObjectPose]:
        """Return the copies that are found, the highest score first. `depth` is in metres, with 0 for a hole.

        `counts` says how many copies of which classes are known to be in view, as BOP's localization task does.
        The answer is then the best fits of just those, however low their scores.
        """

    @abstractmethod
    def draw(
        self, found: Sequence[ObjectPose], image: np.ndarray, K: ArrayLike, distortion: ArrayLike | None
    ) -> Image.Image:
        """Return the image with the outline of each copy."""
