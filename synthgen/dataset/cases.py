"""A test set as true poses of a block, each with the images that show it."""

import functools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.dataset.reader import Dataset, open_test_split
from synthgen.errors import InputError
from synthgen.geometry.planar import Pose


@dataclass(frozen=True, eq=False)
class CaseImage:
    """One photograph of a case, with the state of the robot when it was taken."""

    view: int  # Its number within the scene.
    step: int  # 0: the arm in any pose; 1: the tool above the object; 2: the tool turned by 90 degrees.
    camera: int  # Photographs with the same number are from one camera.
    image: Callable[[], np.ndarray]  # Decodes the (H, W, 3) uint8 RGB image.
    tool: Pose | None = None  # Above the support, in metres and radians, as the controller has it.
    tool_box: list[float] | None = None  # Left, top, right and bottom, in pixels.
    joints: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Case:
    """One true pose, and the photographs from which it is to be estimated."""

    scene: int
    truth: Pose
    shots: list[CaseImage]
    period: float | None = None  # Of the angle, in radians, where it is less than the test set's.

    def select_shots(self, steps: tuple[int, ...], camera: int | None = None) -> list[CaseImage]:
        """Return the photographs of these steps, from one camera or by default from all."""
        return [shot for shot in self.shots if shot.step in steps and camera in (None, shot.camera)]


@dataclass(frozen=True)
class TestSet:
    """The cases of a dataset's split, or of a folder in the layout of the paper's."""

    name: str
    target: str  # A preset's `labels.target`, which says what frame the truth is in.
    period: float  # The block looks the same after a turn of this many radians.
    cases: list[Case]
    tool_frame: dict | None = None  # The manifest's.
    coarse_only: bool = False  # The later steps' images are there, and are not to be scored.

    @functools.cached_property
    def has_later_steps(self) -> bool:
        """Whether it follows the arm through the three steps, and so has images with the tool above the block."""
        return any(shot.step > 0 for case in self.cases for shot in case.shots)

    def period_of(self, case: Case) -> float:
        """Return the turn, in radians, after which the block of one case looks the same. 0 stands for any turn."""
        return self.period if case.period is None else case.period


def read_cases(location: str | os.PathLike[str], max_scenes: int | None = None, split: str | None = None) -> TestSet:
    """Return the first `max_scenes` scenes of a split: by default the one that is held out of training."""
    return cases_from_dataset(open_test_split(location, split, passes=()), location, max_scenes)


def cases_from_dataset(data: Dataset, location: str | os.PathLike[str], max_scenes: int | None = None) -> TestSet:
    """Return the first `max_scenes` scenes of an open dataset. The photographs are in the order of its samples."""
    manifest = data.manifest
    target = manifest["spec"]["labels"]["target"]
    if target == "none":
        raise InputError(f"{location} has no target: its preset says `labels.target: none`.")
    if target == "parts":
        raise InputError(f"{location} is of a jointed object, and has no block.")

    views = manifest["views"]
    # The tool's place in an image differs from view to view, so there each view is a case of its own.
    views_per_case = 1 if target == "tool_in_image" else views
    count = len(data) if max_scenes is None else min(len(data), max_scenes * views)
    firsts = range(0, count, views_per_case)
    cases = [_read_case(data, range(first, first + views_per_case), target) for first in firsts]
    _, period = manifest["target_ranges"].get("theta", [0, np.pi])
    return TestSet(os.fspath(location), target, period, cases, tool_frame=manifest["tool_frame"])


def _read_case(data: Dataset, indices: range, target: str) -> Case:
    labels = {index: data.label(index) for index in indices}
    shots = [_read_shot(data, index, label) for index, label in labels.items()]
    label = labels[indices[-1]]
    truth = Pose(*(label["target"].get(key, np.nan) for key in Pose._fields))
    if target == "object_in_base" and "base_from_nominal_tool" in label.get("tool", {}):
        # A grasp succeeds at the pose that takes the true tool to the block when the controller is sent there.
        from_tool = truth.relative_to(_tool_pose(label, "base_from_tool"))
        truth = _tool_pose(label, "base_from_nominal_tool").compose(from_tool)
    return Case(label["scene"], truth, shots, period=label.get("theta_period"))


def _read_shot(data: Dataset, index: int, label: dict[str, Any]) -> CaseImage:
    tool = label.get("tool", {})
    known_pose = "base_from_nominal_tool" if "base_from_nominal_tool" in tool else "base_from_tool"
    return CaseImage(
        view=label["view"],
        step=label["step"],
        camera=label["camera"]["id"],
        image=functools.partial(_decode_image, data, index),
        tool=_tool_pose(label, known_pose) if tool else None,
        tool_box=tool.get("box"),
        joints=label["objects"].get("robot", {}).get("joints", {}),
    )


def _tool_pose(label: dict[str, Any], key: str) -> Pose:
    """Return one of a label's poses of the tool, as seen from above the support."""
    support_from_base = np.linalg.inv(label.get("base_from_support", np.eye(4)))
    return Pose.of(support_from_base @ label["tool"][key])


def _decode_image(data: Dataset, index: int) -> np.ndarray:
    return data[index].image
