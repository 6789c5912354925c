"""What `synthgen locate` answers with the paper's method."""

from synthgen.formats.frames import read_frames
from synthgen.methods.interface import Answer, Request
from synthgen.methods.text import pose_text
from synthgen.methods.three_step.from_frames import locate_frames
from synthgen.methods.three_step.locator import Locator


def locate(request: Request) -> Answer:
    """Take every step that the photographs allow, and return the pose as data, as text and as a picture."""
    locator = Locator(*request.models, device=request.device)
    if request.frames_file:
        estimate = locate_frames(locator, read_frames(request.frames_file), request.present)
    else:
        estimate = locator.coarse(request.files, present=request.present)
    if request.tool:
        images = [view.image for view in estimate.views]
        estimate = locator.fine(images, request.tool, after=estimate, present=request.present)

    data = {
        "x": estimate.x,
        "y": estimate.y,
        "theta": estimate.theta,
        "confidence": estimate.confidence,
        "step": estimate.step,
        "tips": [view.tip for view in estimate.views if view.tip],
        "why_not": estimate.why_not,
        "candidates": [pose._asdict() for pose in estimate.candidates],
        "warnings": estimate.warnings,
    }
    picture = locator.draw(estimate)
    if estimate.why_not:
        return Answer(data, "", picture, failure=f"Cannot tell where the block is: {estimate.why_not}.")
    pose = pose_text(*estimate.pose)
    text = f"{pose} in the base frame ({estimate.step} step, confidence {estimate.confidence:.0%})."
    return Answer(data, text, picture)
