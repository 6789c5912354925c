"""Renders the trials of the paper's method as plain files: nine photographs and a `case.json` in each folder.

A case has three cameras and the paper's three steps. `tools` holds the clamp's poses as the controller reports them,
and `blocks` the true poses of the blocks that lie there. Both are (x, y, heading) in the true base frame. `visible`
holds the share of each block that each photograph shows.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

import synthgen
from synthgen.bodies.body import Body
from synthgen.bodies.urdf import load_kinematics
from synthgen.files import SHIPPED_ROOT
from synthgen.geometry.planar import Pose

CAMERAS = 3
SIDE_PX = 640  # The least that gives the fine network its full detail. The blur below is the benchmarks' at this size.
COMMON = {"image.width": SIDE_PX, "image.height": SIDE_PX, "camera.effects.blur_px": {"uniform": [0.4, 1.1]}}
PRESETS = ("lab", "field", "adv")
JOINT_OFFSET = np.radians(2)
LINK_ERRORS_M = (0.001, 0.002)
BUMP = np.radians(2)
BLUR_STDS_PX = (2.0, 5.0)
SCENES_PER_TRIAL = 10_000  # Each trial takes its scenes from a range of its own.

Labels = list[dict[str, Any]]


def offset_one_joint(scene: Any, rng: np.random.Generator) -> None:
    """A randomizer: the arm stands elsewhere than its controller thinks."""
    scene.joints = np.clip(scene.joints + _joint_offsets(int(scene.index)), *scene.joint_limits.T)


def remove_block(scene: Any, rng: np.random.Generator) -> None:
    """A randomizer: the block goes below the floor."""
    scene.world_from_part[:, scene.part("block"), 2, 3] = -5


def _joint_offsets(scene: int) -> np.ndarray:
    """Return the six joints' offsets. The scenes take the joints in turn, and then the other sign."""
    turn, joint = divmod(scene, 6)
    return JOINT_OFFSET * (-1) ** turn * np.eye(6)[joint]


def _true_tool(label: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    return np.array(label["tool"]["base_from_tool"])


def _tool_without_offsets(label: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    return _reported_tool(label, _arm(), _joint_offsets(label["scene"]))


def _tool_with_other_links(label: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """Return where a controller would place the tool if each link were a millimetre or two longer or shorter."""
    links = []
    for link in _arm().links:
        parent_from_link = link.parent_from_link.copy()
        length = np.linalg.norm(parent_from_link[:3, 3])
        if length:
            parent_from_link[:3, 3] *= 1 + rng.choice([-1, 1]) * rng.uniform(*LINK_ERRORS_M) / length
        links.append(replace(link, parent_from_link=parent_from_link))
    return _reported_tool(label, replace(_arm(), links=tuple(links)), np.zeros(6))


def _arm() -> Body:
    return load_kinematics(SHIPPED_ROOT / "assets/irb120/irb120.urdf")


def _reported_tool(label: dict[str, Any], believed_arm: Body, offsets: np.ndarray) -> np.ndarray:
    arm = _arm()
    joints = np.array([label["objects"]["robot"]["joints"][joint.name] for joint in arm.joints])
    wrist = arm.index("link_6")
    wrist_from_tool = np.linalg.inv(arm.pose_of(wrist, joints)) @ label["tool"]["base_from_tool"]
    return believed_arm.pose_of(wrist, joints - offsets) @ wrist_from_tool


def _unchanged(images: list[np.ndarray], labels: Labels, rng: np.random.Generator) -> list[np.ndarray]:
    return images


def _blur(images: list[np.ndarray], labels: Labels, rng: np.random.Generator) -> list[np.ndarray]:
    std = rng.uniform(*BLUR_STDS_PX)
    return [cv2.GaussianBlur(image, (0, 0), std) for image in images]


def _bump_first_camera(images: list[np.ndarray], labels: Labels, rng: np.random.Generator) -> list[np.ndarray]:
    """Turn the first camera about its own centre, after its first photograph."""
    axis = rng.normal(size=3)
    rotation, _ = cv2.Rodrigues(BUMP * axis / np.linalg.norm(axis))
    K = np.array(labels[0]["camera"]["K"])
    homography = K @ rotation @ np.linalg.inv(K)
    bumped = list(images)
    for view in range(CAMERAS, len(images), CAMERAS):
        bumped[view] = cv2.warpPerspective(images[view], homography, (SIDE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)
    return bumped


@dataclass(frozen=True)
class Trial:
    """One kind of case. `share` is its number of scenes, relative to that of an ordinary fault."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    presets: tuple[str, ...] = PRESETS
    share: float = 1
    has_block: bool = True  # whether there is a block whose pose the networks could give
    reported_tool: Callable[[dict[str, Any], np.random.Generator], np.ndarray] = _true_tool
    spoil: Callable[[list[np.ndarray], Labels, np.random.Generator], list[np.ndarray]] = _unchanged


def list_trials(other_robots: tuple[Path, ...]) -> list[Trial]:
    """Return the trials. The method takes no K, so a lens outside the training's range stands for a wrong one."""
    trials = [
        Trial("clean", share=4),
        Trial("joint offset", {"randomizers": [f"{__file__}:offset_one_joint"]}, reported_tool=_tool_without_offsets),
        Trial(
            "link lengths", {"robot.tool_down.height_mm": {"uniform": [148, 152]}}, reported_tool=_tool_with_other_links
        ),
        Trial("no block", {"randomizers": [f"{__file__}:remove_block"]}, has_block=False),
        Trial("second block", {"objects.block.count": 2}),
        Trial("wrong lens", {"camera.focal_length_mm": {"uniform": [28, 38]}}),
        Trial("bumped camera", spoil=_bump_first_camera),
        Trial("blur", spoil=_blur),
    ]
    for robot in other_robots:
        settings = {"scene.robot.model": str(robot.absolute())}
        trials.append(Trial("wrong robot", settings, ("lab",), share=1 / len(other_robots), has_block=False))
    return trials


def make_cases(folder: Path, seed: int, scenes: int, other_robots: tuple[Path, ...]) -> None:
    """Render the cases that `folder` lacks, with `scenes` for each fault."""
    for number, trial in enumerate(list_trials(other_robots)):
        for turn, preset in enumerate(trial.presets):
            first = number * SCENES_PER_TRIAL
            count = round(scenes * trial.share)
            # Each preset takes a run of consecutive scenes, so that it meets each joint's offset.
            indices = np.array_split(first + np.arange(count), len(trial.presets))[turn].tolist()
            missing = [index for index in indices if not (folder / f"{index:06d}/case.json").exists()]
            spec = synthgen.load_spec(preset, COMMON | {"textures.seed": seed} | trial.settings)
            for index, images, labels in _render(spec, missing, seed):
                _write_case(folder / f"{index:06d}", trial, images, labels, [seed, index])


def _render(spec: Any, indices: list[int], seed: int) -> Iterator[tuple[int, list[np.ndarray], Labels]]:
    if not indices:
        return
    samples = synthgen.generate(spec, indices, seed=seed, workers=1)
    for index, group in groupby(samples, lambda sample: sample.label["scene"]):
        views = list(group)
        yield index, [view.image for view in views], [view.label for view in views]


def _write_case(folder: Path, trial: Trial, images: list[np.ndarray], labels: Labels, seed: list[int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for view, image in enumerate(trial.spoil(images, labels, np.random.default_rng(seed))):
        Image.fromarray(image).save(folder / f"{view}.jpg", quality=95)
    # Both poses of the clamp get the same random numbers, and so the same faulty arm.
    tools = [Pose.of(trial.reported_tool(label, np.random.default_rng(seed))) for label in labels[CAMERAS::CAMERAS]]
    names = [name for name in labels[0]["objects"] if name != "robot" and trial.has_block]
    case = {
        "trial": trial.name,
        "tools": tools,
        "blocks": [Pose.of(np.array(labels[0]["objects"][name]["base_from_object"])) for name in names],
        "visible": [[label["objects"][name]["visible"] for label in labels] for name in names],
    }
    (folder / "case.json").write_text(json.dumps(case))
