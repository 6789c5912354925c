"""What `synthgen locate` answers for a jointed object."""

import math
import warnings
from typing import Any

import numpy as np
from PIL import Image

from synthgen.errors import InputError
from synthgen.formats.frames import RgbdFrame, camera_of_options, read_rgbd_frames
from synthgen.formats.lenses import LensAdapter
from synthgen.methods.estimators import Articulation
from synthgen.methods.inputs import with_known_lenses
from synthgen.methods.interface import MAX_FRAMES_DRAWN, Answer, Request
from synthgen.methods.jointed.linkage import Linkage
from synthgen.progress import progress_bar
from synthgen.viewing.sheet import tile_pictures


def requested_frames(request: Request) -> list[RgbdFrame]:
    """Return the one image with its depth, or the frames of the frames.json. Raise if the request is incomplete."""
    has_one_depth_source = bool(request.frames_file) != bool(request.depth)
    if len(request.models) != 1 or len(request.files) > 1 or not has_one_depth_source:
        raise InputError(
            "For a jointed object, give one --model, such as shipped:laptop, and either one image with its "
            "--depth or a frames.json."
        )
    if request.depth:
        frames = [RgbdFrame(request.files[0], request.depth, camera_of_options(request.camera_options))]
    else:
        frames = read_rgbd_frames(request.files[0], request.camera_options)
    return with_known_lenses(frames, request.intrinsics)


def locate(request: Request) -> Answer:
    """Find the object in each frame on its own. It is a failure only if it is found in none."""
    from synthgen.methods.jointed.locator import PartsLocator  # It imports torch, which checking a request must not.

    locator = PartsLocator(request.models[0], request.device)
    results = []
    paragraphs = []
    pictures: list[Image.Image] = []
    adapter = LensAdapter()
    for frame in progress_bar(requested_frames(request), unit=" frames", leave=False):
        image, depth, K, distortion = frame.load(adapter, request.depth_scale)
        if not (depth > 0).any():
            warnings.warn(f"{frame.depth} holds no depth at all.", stacklevel=2)
        try:
            found = locator.locate(image, depth, K, distortion, method=request.estimator, present=request.present)
        except InputError as error:
            raise InputError(f"{frame.image}: {error}") from None
        for warning in found.warnings:
            warnings.warn(f"{frame.image}: {warning}", stacklevel=2)
        results.append({"image": str(frame.image), "K": K.tolist()} | _as_json(found))
        paragraphs.append(f"{frame.image}: {_describe(found, locator.linkage)}")
        if len(pictures) < MAX_FRAMES_DRAWN:
            pictures.append(locator.draw(found, image, K, distortion))

    failure = ""
    if not any(result["found"] for result in results):
        failure = _failure(locator.model.card.name, results, request.present)
    data: dict[str, Any] = {"frames": results}
    if len(results) == 1:
        data = results[0] | data
        del data["warnings"]  # At the top, they are all of the command's, with their frames' names.
    picture = pictures[0] if len(pictures) == 1 else tile_pictures(map(np.asarray, pictures))
    return Answer(data, "\n".join(paragraphs), picture, failure)


def _failure(name: str, results: list[dict[str, Any]], present: bool) -> str:
    """Return the message for frames of which none has an answer."""
    if any(result["candidates"] for result in results):
        return f"There is more than one {name}. The JSON has each under `candidates`, and --present takes the best."
    hint = "" if present else ", or see the best fit with --present"
    return (
        f"The {name} was not found. Check the depth's unit (--depth-scale). If it is in view, train for longer{hint}."
    )


def _as_json(found: Articulation) -> dict[str, Any]:
    return {
        "found": found.found,
        "camera_from_part": {name: pose.tolist() for name, pose in found.camera_from_part.items()},
        "joints": found.joints,
        "confidence": found.confidence,
        "hidden": found.hidden,
        "why_not": found.why_not,
        "candidates": [_as_json(candidate) for candidate in found.candidates],
        "warnings": found.warnings,
    }


def _describe(found: Articulation, linkage: Linkage) -> str:
    """Return the joint values and the parts' positions as text, in degrees and millimetres."""
    if not found.found:
        candidates = [_describe(candidate, linkage) for candidate in found.candidates]
        return "\n".join([f"no answer: {found.why_not}.", *candidates])
    prismatic = {joint.name for joint in linkage.body.joints if joint.slides}
    lines = [f"confidence {found.confidence:.0%}"]
    for name, value in found.joints.items():
        amount = f"{1000 * value:.1f} mm" if name in prismatic else f"{math.degrees(value):.1f} degrees"
        lines.append(f"{name}: {amount}")
    for name in linkage.names:
        if name not in found.camera_from_part:
            lines.append(f"{name} was not found")
            continue
        x, y, z = 1000 * found.camera_from_part[name][:3, 3]
        remark = ", which is a guess: it is hidden" if name in found.hidden else ""
        lines.append(f"{name} is at x {x:.0f}, y {y:.0f}, z {z:.0f} mm{remark}")
    return "\n  ".join(lines)
