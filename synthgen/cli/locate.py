"""`synthgen locate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.locate_parts import PICTURE, locate_parts
from synthgen.cli.options import (
    about_parts,
    device_option,
    ending_in,
    existing_file,
    intrinsics_option,
    method_for,
    models_option,
)
from synthgen.errors import InputError, SynthgenError
from synthgen.methods.fits import FITS

if TYPE_CHECKING:
    from synthgen.formats.frames import Frames


@click.command(cls=JsonCommand)
@click.argument("files", nargs=-1, required=True, metavar="IMAGE...|frames.json", type=existing_file)
@models_option
@click.option("--method", type=click.Choice(["bins", "dense", *FITS]), help="[default: the model's, or else bins]")
@click.option(
    "--tool",
    type=(float, float, float),
    metavar="X_MM Y_MM DEG",
    help="For images alone: where the clamp is, above the block.",
)
@click.option("--depth", type=existing_file, help="A jointed object: the image's depth.")
@click.option(
    "--depth-scale",
    type=click.FloatRange(0, min_open=True),
    default=0.001,
    show_default=True,
    metavar="METRES",
    help="For one unit of depth.",
)
@intrinsics_option
@click.option("--present", is_flag=True, help="The jointed object is in view: give the best fit, however unsure.")
@json_option
@click.option("--out", type=ending_in(".png"), default=PICTURE, show_default=True, help="The picture.")
@device_option
def locate(
    files: tuple[Path, ...],
    models: tuple[str, ...],
    method: str | None,
    tool: tuple[float, float, float] | None,
    depth: Path | None,
    depth_scale: float,
    intrinsics: tuple[float, float, float, float] | None,
    present: bool,
    json_file: Path | None,
    out: Path,
    device: str,
) -> None:
    """Find the block in photographs from one or more cameras, in the robot's base frame.

    Images alone give the coarse pose. With --tool, or the joint values in frames.json, close-ups give the fine one.
    The dense method needs frames.json, with the arm in any poses, and finds the block's size too.

    With a jointed object's --model, such as shipped:laptop, find its parts and joint values in the camera's frame:
    give one image with --depth and --intrinsics, or a frames.json whose frames have an image, a depth and a K.
    """
    described = any(file.suffix.lower() == ".json" for file in files)
    if described and (len(files) > 1 or tool):
        raise InputError("Give either one frames.json, or images with or without --tool.")
    if depth or intrinsics or present or about_parts(method, models):
        if len(models) != 1 or len(files) > 1 or tool or method == "bins" or described == bool(depth):
            raise InputError(
                "For a jointed object, give one --model, such as shipped:laptop, and either one image with its "
                "--depth or a frames.json."
            )
        fit = method if method in FITS else "chain"
        locate_parts(files[0], depth, depth_scale, intrinsics, models[0], fit, present, json_file, out, device)
        return

    from synthgen.files import write_json
    from synthgen.formats.frames import read_frames
    from synthgen.outputs import check_picture, write_picture

    frames = read_frames(files[0]) if described else None
    check_picture(out, [*files, *(frames.images if frames else [])], PICTURE)

    if method_for(method, models) == "dense":
        if frames is None:
            raise InputError("The dense method needs each photograph's joint values: give a frames.json.")
        _dense(frames, models, json_file, out, device)
        return

    from synthgen.methods.three_step.from_frames import locate_frames
    from synthgen.methods.three_step.locator import Locator

    locator = Locator(*models, device=device)
    found = locate_frames(locator, frames) if frames else locator.coarse(files)
    if tool:
        images = [view.image for view in found.views]
        found = locator.fine(images, (tool[0] / 1000, tool[1] / 1000, math.radians(tool[2])), after=found)
    click.echo(f"{_text(*found.pose)} in the base frame ({found.step} step, confidence {found.confidence:.0%}).")
    if json_file:
        tips = [view.tip for view in found.views if view.tip]
        write_json(json_file, found.pose._asdict() | {"confidence": found.confidence, "step": found.step, "tips": tips})
    write_picture(out, locator.draw(found), PICTURE)
    click.echo(f"Wrote {out}.")


def _dense(frames: "Frames", models: tuple[str, ...], json_file: Path | None, out: Path, device: str) -> None:
    from synthgen.files import write_json
    from synthgen.methods.dense.locator import DenseLocator
    from synthgen.outputs import write_picture

    locator = DenseLocator(models[0] if models else None, device)
    found = locator.locate(frames)
    if json_file:  # Without an answer, it says why.
        told = {key: getattr(found, key) for key in ("confidence", "deviation", "size", "why_not")}
        cameras = [each.as_data() for each in found.calibrations]
        write_json(json_file, found.pose._asdict() | told | {"cameras": cameras})
    write_picture(out, locator.draw(found), PICTURE)
    if found.why_not:
        raise SynthgenError(f"Cannot tell where the block is: {found.why_not}. See {out}.")
    click.echo(
        f"{_text(*found.pose)} in the base frame (confidence {found.confidence:.0%}),\n"
        f"give or take {_text(*found.deviation)}.\n"
        f"The block measures {' x '.join(f'{1000 * side:.0f}' for side in found.size)} mm. Wrote {out}."
    )


def _text(x: float, y: float, theta: float) -> str:
    return f"x {1000 * x:.1f} mm, y {1000 * y:.1f} mm, angle {math.degrees(theta):.1f} degrees"
