"""`synthgen locate`, for a jointed object."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click

from synthgen.errors import InputError, SynthgenError

if TYPE_CHECKING:
    from PIL import Image

    from synthgen.methods.jointed.fit import Articulation

PICTURE = "located.png"
_DRAWN = 24  # frames


def locate_parts(
    file: Path,
    depth: Path | None,
    depth_scale: float,
    intrinsics: tuple[float, float, float, float] | None,
    model: str,
    method: str,
    present: bool,
    json_file: Path | None,
    out: Path,
    device: str,
) -> None:
    """`file` is the image that `depth` belongs to, or without one a frames.json."""
    import numpy as np

    from synthgen.files import write_json
    from synthgen.formats.frames import RgbdFrame, read_rgbd_frames
    from synthgen.geometry.camera import from_focal_and_centre
    from synthgen.images import photograph, read_depth
    from synthgen.outputs import check_picture, write_picture
    from synthgen.viewing.sheet import tiled

    frames = [RgbdFrame(image=file, depth=depth)] if depth else read_rgbd_frames(file)
    check_picture(out, [file, *(path for frame in frames for path in (frame.image, frame.depth))], PICTURE)
    if not intrinsics and (lacking := [frame.image for frame in frames if not frame.K]):
        raise InputError(f"{lacking[0]} has no K. Give --intrinsics FX FY CX CY.")

    from synthgen.methods.jointed.locator import PartsLocator

    locator, answers, tiles = PartsLocator(model, device), [], list["Image.Image"]()
    slides = {joint.name for joint in locator.linkage.body.joints if joint.slides}
    for frame in frames:
        image, K = photograph(frame.image), from_focal_and_centre(*intrinsics) if intrinsics else np.array(frame.K)
        measured = read_depth(frame.depth, depth_scale)
        if not (measured > 0).any():
            warnings.warn(f"{frame.depth} holds no depth at all.", stacklevel=2)
        try:
            found = locator.locate(image, measured, K, frame.distortion, method=method, present=present)
        except InputError as error:
            raise InputError(f"{frame.image}: {error}") from None
        click.echo(f"{frame.image}: {_text(found, locator.linkage.names, slides)}")
        poses = {name: pose.tolist() for name, pose in found.camera_from_part.items()}
        answers.append({"image": str(frame.image), "found": found.found} | vars(found) | {"camera_from_part": poses})
        if len(tiles) < _DRAWN:
            tiles.append(locator.draw(found, image, K, frame.distortion))
    if json_file:
        write_json(json_file, (answers[0] if len(answers) == 1 else {}) | {"frames": answers})
    write_picture(out, tiles[0] if len(tiles) == 1 else tiled(map(np.asarray, tiles)), PICTURE)
    if not any(answer["found"] for answer in answers):
        name = locator.model.card.name
        raise SynthgenError(
            f"The {name} was not found. Check the depth's unit (--depth-scale). "
            "If it is in view, train for longer" + ", or see the best fit with --present" * (not present) + "."
        )
    click.echo(f"Wrote {out}.")


def _text(found: "Articulation", parts: list[str], slides: set[str]) -> str:
    if not found.found:
        return f"not found (confidence {found.confidence:.0%})."
    lines = [f"confidence {found.confidence:.0%}"]
    for name, value in found.joints.items():
        lines.append(
            f"{name}: " + (f"{1000 * value:.1f} mm" if name in slides else f"{math.degrees(value):.1f} degrees")
        )
    for name in parts:
        if name not in found.camera_from_part:
            lines.append(f"{name} was not found")
            continue
        place = "x {:.0f}, y {:.0f}, z {:.0f} mm".format(*1000 * found.camera_from_part[name][:3, 3])
        lines.append(f"{name} is at {place}{', which is a guess: it is hidden' * (name in found.hidden)}")
    return "\n  ".join(lines)
