"""What `synthgen locate` answers for rigid objects."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from synthgen.errors import InputError
from synthgen.images import as_rgb_array, read_depth
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.interface import MAX_FRAMES_DRAWN, Answer, Request
from synthgen.methods.rigid.captions import with_title
from synthgen.methods.rigid.frames import requested_frames
from synthgen.methods.rigid.locator import RigidLocator
from synthgen.methods.rigid.pinhole import camera_of_image
from synthgen.progress import progress_bar
from synthgen.viewing.sheet import MAX_TILE_PX, tile_pictures

_NOTHING_FOUND = "none of the model's objects was found"
_HEADINGS = ("class", "x mm", "y mm", "z mm", "roll", "pitch", "yaw", "score", "confidence")


def locate(request: Request) -> Answer:
    """Search each frame on its own. It is a failure only if nothing is found in any."""
    frames = requested_frames(request)
    locator = RigidLocator(request.models[0], request.device)
    counts = dict.fromkeys(locator.names, 1) if request.present else None
    results = []
    paragraphs = []
    pictures: list[Image.Image] = []
    for frame in progress_bar(frames, unit=" images", leave=False, disable=len(frames) == 1):
        image = as_rgb_array(frame.image)
        depth = read_depth(frame.depth, frame.metres_per_unit(request.depth_scale)) if frame.depth else None
        try:
            camera = camera_of_image(frame.camera, None, image)
            found = locator.locate(image, camera, depth=depth, counts=counts)
        except InputError as error:
            raise InputError(f"{frame.image}: {error}") from None
        results.append({"image": str(frame.image), "K": np.asarray(camera.K).tolist()} | _as_json(found))
        paragraphs.append(f"{frame.image}: {_describe(found)}")
        if len(frames) == 1:
            pictures.append(locator.draw(found, image, camera))
        elif len(pictures) < MAX_FRAMES_DRAWN:
            # Lines and captions that are drawn at a tile's size stay sharp on the sheet.
            pictures.append(with_title(locator.draw(found, image, camera, max_side=MAX_TILE_PX), frame.image.name))

    data: dict[str, Any] = {"frames": results}
    if len(frames) == 1:
        data = results[0] | data
        picture = pictures[0]
    else:
        paragraphs.append(_summary(results))
        picture = tile_pictures(map(np.asarray, pictures))
    failure = "" if any(result["found"] for result in results) else _failure(request)
    return Answer(data, "\n".join(paragraphs), picture, failure)


def _as_json(found: Sequence[ObjectPose]) -> dict[str, Any]:
    objects = [
        {
            "class": each.name,
            "camera_from_object": each.camera_from_object.tolist(),
            "box": list(each.box),
            "score": float(each.score),
            "confidence": float(each.confidence),
            "visible": float(each.visible),
            "used_depth": each.used_depth,
        }
        for each in found
    ]
    return {"found": bool(found), "objects": objects, "why_not": "" if found else _NOTHING_FOUND}


def _describe(found: Sequence[ObjectPose]) -> str:
    """Return a table of the copies, in millimetres and degrees."""
    if not found:
        return f"no answer: {_NOTHING_FOUND}."
    rows = [_HEADINGS, *map(_cells, found)]
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [_count(len(found), "object")]
    for name, *numbers in rows:
        lines.append("  ".join([name.ljust(name_width), *map(str.rjust, numbers, widths)]))
    return "\n  ".join(lines)


def _cells(found: ObjectPose) -> tuple[str, ...]:
    """The angles turn about the camera's fixed x, y and z axes, as a URDF's `rpy` does."""
    # SciPy warns where roll and yaw turn about one axis. Its angles still hold.
    with warnings.catch_warnings(action="ignore"):
        angles = Rotation.from_matrix(found.camera_from_object[:3, :3]).as_euler("xyz", degrees=True)
    position = 1000 * found.camera_from_object[:3, 3]
    numbers = [f"{value:z.1f}" for value in (*position, *angles)]
    return found.name, *numbers, f"{found.score:.0%}", f"{found.confidence:.0%}"


def _summary(results: list[dict[str, Any]]) -> str:
    object_count = sum(len(result["objects"]) for result in results)
    image_count = sum(result["found"] for result in results)
    summary = f"Found {_count(object_count, 'object')}, in {image_count} of {len(results)} images."
    if len(results) > MAX_FRAMES_DRAWN:
        summary += f" The picture shows the first {MAX_FRAMES_DRAWN} images."
    return summary


def _failure(request: Request) -> str:
    hint = "" if request.present else ", or see the best fit with --present"
    return (
        f"None of the objects of {request.models[0]} was found. "
        f"Check that K is this camera's. If one is in view, train for longer{hint}."
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
