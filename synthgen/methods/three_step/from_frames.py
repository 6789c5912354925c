"""The three steps on photographs whose joint values tell which step each belongs to."""

import warnings

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.fitting.tolerances import COARSE
from synthgen.formats.frames import Frames
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.locator import Locator
from synthgen.methods.three_step.steps import Estimate, fuse

# Beyond these, a close-up that assumes the training's pose of the tool is off by millimetres.
_TILT = np.radians(1)
_HEIGHT = 0.005
_ROUGHLY_DOWN = np.radians(15)


def locate_frames(locator: Locator, frames: Frames) -> Estimate:
    """Every frame gives an overview, and those with the tool down above the object give close-ups too."""
    rig = locator.model("coarse").card.tool_frame
    if rig.link not in frames.robot.names:
        raise InputError(
            f"The coarse network ({locator.sources['coarse']}) is for a robot with the link '{rig.link}', which the "
            f"URDF of {frames.path} lacks. {suggest(rig.link, frames.robot.names)}"
        )
    link = frames.robot.index(rig.link)
    at_rest = frames.robot.pose_of(link, np.zeros(len(frames.robot.joints)))
    locator.check_robot("coarse", {"base_from_link": at_rest}, f"that of {frames.path}")
    tools = rig.support_from_base @ frames.poses(link) @ rig.link_from_tool
    rough = locator.coarse(frames.images)

    tilts, close = np.arccos(np.clip(-tools[:, 2, 2], -1, 1)), []
    for path, view, tool, tilt in zip(frames.images, rough.views, tools, tilts, strict=True):
        if tilt > _ROUGHLY_DOWN:
            continue
        low, high = locator.model("fine").card.tool_frame.heights
        apart = np.abs(rough.pose.relative_to(Pose.of(tool))[:2]).max()
        if tilt > _TILT or not low - _HEIGHT <= tool[2, 3] <= high + _HEIGHT:
            wanted = f"{1000 * low:.0f}" + (f" to {1000 * high:.0f}" if high > low + 1e-3 else "")
            if apart <= 2 * COARSE.distance:
                warnings.warn(
                    f"{path} gives no close-up: the tool leans by {np.degrees(tilt):.1f} degrees with its tip at "
                    f"{1000 * tool[2, 3]:.0f} mm, and must point straight down at {wanted} mm.",
                    stacklevel=2,
                )
        elif apart > 2 * COARSE.distance:
            warnings.warn(f"{path} gives no close-up: the object is {1000 * apart:.0f} mm from the tool.", stacklevel=2)
        else:
            close.append(locator.close_up(view.image, Pose.of(tool)))
    return fuse([*rough.views, *close])
