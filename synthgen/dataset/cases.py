"""A test set as poses of an object, each with the images that show it."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from synthgen.dataset.reader import Dataset, held_out
from synthgen.errors import InputError
from synthgen.geometry.planar import Pose


@dataclass(frozen=True, eq=False)
class CaseImage:
    view: int
    step: int  # 0: the arm in any pose; 1: the tool above the object; 2: the tool turned by 90 degrees
    camera: int
    image: Callable[[], np.ndarray]
    tool: Pose | None = None
    tool_box: list[float] | None = None  # left, top, right and bottom, in pixels
    joints: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Case:
    scene: int
    truth: Pose
    shots: list[CaseImage]
    period: float | None = None  # of the angle, where it is less than the test set's

    def taken(self, steps: tuple[int, ...], camera: int | None = None) -> list[CaseImage]:
        return [shot for shot in self.shots if shot.step in steps and camera in (None, shot.camera)]


@dataclass(frozen=True)
class TestSet:
    name: str
    target: str  # a preset's `labels.target`, which says what frame the truth is in
    period: float  # of the angle
    cases: list[Case]
    tool_frame: dict | None = None  # the manifest's
    coarse_only: bool = False  # the later steps' images are there, and are not to be scored

    @functools.cached_property
    def moves(self) -> bool:
        """Whether it follows the arm through the three steps."""
        return any(shot.step for case in self.cases for shot in case.shots)


def read_cases(location: str | os.PathLike[str], most: int | None = None, split: str | None = None) -> TestSet:
    """The first `most` scenes of a split: by default the one that is `held_out`."""
    return cases_of(held_out(location, split, passes=()), location, most)


def cases_of(data: Dataset, location: str | os.PathLike[str], most: int | None = None) -> TestSet:
    """The first `most` scenes of an open dataset. Its shots are in the order of its samples."""
    manifest, target = data.manifest, data.manifest["spec"]["labels"]["target"]
    if target == "none":
        raise InputError(f"{location} has no target: its preset says `labels.target: none`.")
    if target == "parts":
        raise InputError(f"{location} is of a jointed object, and has no block.")
    views = manifest["views"]
    each = 1 if target == "tool_in_image" else views  # the tool's place in an image is that view's alone
    count = len(data) if most is None else min(len(data), most * views)
    cases = [_case(data, range(first, first + each)) for first in range(0, count, each)]
    period = manifest["target_ranges"].get("theta", [0, np.pi])[1]
    return TestSet(os.fspath(location), target, period, cases, manifest["tool_frame"])


def _case(data: Dataset, indices: range) -> Case:
    shots = []
    for index in indices:
        label = data.label(index)
        tool, support_from_base = label.get("tool", {}), np.linalg.inv(label.get("base_from_support", np.eye(4)))
        shots.append(
            CaseImage(
                label["view"],
                label["step"],
                label["camera"]["id"],
                functools.partial(_image, data, index),
                Pose.of(support_from_base @ tool["base_from_tool"]) if tool else None,
                tool.get("box"),
                label["objects"]["robot"]["joints"],
            )
        )
    truth = Pose(*(label["target"].get(key, np.nan) for key in Pose._fields))
    return Case(label["scene"], truth, shots, label.get("theta_period"))


def _image(data: Dataset, index: int) -> np.ndarray:
    return data[index].image
