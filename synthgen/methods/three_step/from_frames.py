"""The three steps on photographs whose joint values tell which step each belongs to."""

import warnings
from dataclasses import replace

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.formats.frames import FramesFile
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.locator import Locator
from synthgen.methods.three_step.steps import Estimate, fuse
from synthgen.methods.three_step.unverified import MAX_COARSE_ERROR

# Beyond these, a close-up that assumes the training's pose of the tool is off by millimetres.
_MAX_TILT = np.radians(1)
_MAX_HEIGHT_ERROR = 0.005  # Metres.
# A frame whose tool leans by more than this was not meant as a close-up, and gets no warning.
_MAX_INTENDED_TILT = np.radians(15)
_MIN_HEIGHT_RANGE = 1e-3  # Metres. A warning gives a narrower range of heights as one number.


def locate_frames(locator: Locator, frames: FramesFile, present: bool = False) -> Estimate:
    """Return the object's pose from all frames. A warning names each frame that nearly gives a close-up.

    Every frame gives an overview, and those with the tool pointing down above an object give close-ups too.
    `present` is as for `Locator.coarse`.
    """
    tool_poses = _tool_poses(locator, frames)
    coarse = locator.coarse(frames.images, present=True)
    # The close-ups may confirm an object that the overviews doubt, or choose between two.
    places = [coarse.pose, *coarse.candidates]
    tilts = np.arccos(np.clip(-tool_poses[:, 2, 2], -1, 1))

    close_ups = []
    left_out = []
    for frame, view, support_from_tool, tilt in zip(frames.frames, coarse.views, tool_poses, tilts, strict=True):
        if tilt > _MAX_INTENDED_TILT:
            continue
        tool = Pose.of(support_from_tool)
        distance = min(np.abs(place.relative_to(tool)[:2]).max() for place in places)
        card = locator.model("fine").card
        max_distance = MAX_COARSE_ERROR * card.scene_scale
        problem = _describe_wrong_tool_pose(tilt, support_from_tool[2, 3], card.tool_frame.heights)
        if problem:
            if distance <= max_distance:
                left_out.append(f"{frame.title} gives no close-up: {problem}")
        elif distance > max_distance:
            left_out.append(f"{frame.title} gives no close-up: the object is {1000 * distance:.0f} mm from the tool.")
        else:
            close_ups.append(locator.close_up(view.image, tool))

    estimate = fuse([*coarse.views, *close_ups], present=present)
    if not estimate.found:
        return estimate  # Distances to an object that is not there would mislead.
    for message in left_out:
        warnings.warn(message, stacklevel=2)
    return replace(estimate, warnings=[*left_out, *estimate.warnings])


def _tool_poses(locator: Locator, frames: FramesFile) -> np.ndarray:
    """Return the tool's (n, 4, 4) poses in the support's frame. Raise if the networks are for another robot."""
    tool_frame = locator.model("coarse").card.tool_frame
    robot = frames.robot
    if tool_frame.link not in robot.names:
        raise InputError(
            f"The coarse network ({locator.sources['coarse']}) is for a robot with the link '{tool_frame.link}', "
            f"which the URDF of {frames.path} lacks. {suggest(tool_frame.link, robot.names)}"
        )
    link = robot.index(tool_frame.link)
    base_from_link_at_zero = robot.pose_of(link, np.zeros(len(robot.joints)))
    locator.check_robot("coarse", {"base_from_link": base_from_link_at_zero}, f"that of {frames.path}")
    return tool_frame.support_from_base @ frames.poses(link) @ tool_frame.link_from_tool


def _describe_wrong_tool_pose(tilt: float, height: float, trained_heights: tuple[float, float]) -> str | None:
    """Return how the tool's tilt (radians) or height (metres) differs from the training's, or None if neither does."""
    low, high = trained_heights
    if tilt <= _MAX_TILT and low - _MAX_HEIGHT_ERROR <= height <= high + _MAX_HEIGHT_ERROR:
        return None
    heights_mm = f"{1000 * low:.0f}"
    if high > low + _MIN_HEIGHT_RANGE:
        heights_mm += f" to {1000 * high:.0f}"
    return (
        f"the tool leans by {np.degrees(tilt):.1f} degrees with its tip at {1000 * height:.0f} mm, "
        f"and must point straight down at {heights_mm} mm."
    )
