"""What `synthgen locate` and `synthgen calibrate` answer with the dense method."""

import math
from typing import Any

from synthgen.fitting import camera_fit
from synthgen.formats.frames import FramesFile
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.cameras import NOT_FOUND
from synthgen.methods.dense.locator import DenseLocator
from synthgen.methods.interface import Answer
from synthgen.methods.text import pose_text


def locate(frames: FramesFile, model: str | None, device: str) -> Answer:
    """Find the block in the photographs of a frames.json. Returns its pose as data, as text and as a picture."""
    locator = DenseLocator(model, device)
    block = locator.locate(frames)
    data = block.pose._asdict() | {
        "confidence": block.confidence,
        "deviation": block.deviation,
        "size": block.size,
        "why_not": block.why_not,
        "boxes": [box.as_data() for box in block.boxes],
        "joint_offsets": block.joint_offsets,
        "warnings": list(block.warnings),
        "cameras": [calibration.as_data() for calibration in block.calibrations],
    }
    picture = locator.draw(block)
    if block.why_not:
        return Answer(data, "", picture, failure=f"Cannot tell where the block is: {block.why_not}.")
    sides = " x ".join(f"{1000 * side:.0f}" for side in block.size)
    text = (
        f"{pose_text(*block.pose)} in the base frame (confidence {block.confidence:.0%}),\n"
        f"give or take {pose_text(*block.deviation)}.\n"
        f"The block measures {sides} mm."
    )
    return Answer(data, text, picture)


def calibrate(frames: FramesFile, model: str | None, device: str) -> Answer:
    """Find each camera of a frames.json. Returns the calibrations as data, as text and as a picture."""
    locator = DenseLocator(model, device)
    calibrations = locator.calibrate(frames)
    cameras = [calibration.as_data() for calibration in calibrations]
    warnings = dict.fromkeys(message for calibration in calibrations for message in calibration.warnings)
    data: dict[str, Any] = {"cameras": cameras, "warnings": list(warnings)}
    if len(cameras) == 1:
        # A lone camera's keys are repeated at the top level.
        data = cameras[0] | data
    text = "\n".join(_camera_text(calibration) for calibration in calibrations if calibration.found)
    failures = [
        f"Cannot tell where the camera of {calibration.title} is: {calibration.why_not}."
        for calibration in calibrations
        if not calibration.found
    ]
    if any(calibration.why_not == NOT_FOUND for calibration in calibrations):
        failures.append(
            "Check the joint values, and that the images are not mirrored and show the robot that the network knows. "
            "More arm poses help, and so does a longer training."
        )
    return Answer(data, text, locator.draw(calibrations), "\n".join(failures))


def _camera_text(calibration: Calibration) -> str:
    position_std, rotation_std = calibration.deviation
    lines = [
        f"camera_from_base for {calibration.title}, give or take {1000 * position_std:.1f} mm and "
        f"{math.degrees(rotation_std):.2f} degrees (confidence {calibration.confidence:.0%}):"
    ]
    for row in calibration.camera_from_base:
        lines.append(" ".join(f"{value:9.5f}" for value in row))
    if calibration.fit.camera.posterior.mean[camera_fit.LENS].any():
        K = calibration.K
        lines.append(
            f"focal length {K[0, 0]:.1f} px, principal point ({K[0, 2]:.1f}, {K[1, 2]:.1f}), "
            f"k1 {calibration.distortion[0]:.3f}"
        )
    return "\n  ".join(lines)
