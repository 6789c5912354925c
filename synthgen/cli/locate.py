"""`synthgen locate`."""

import math
from pathlib import Path

import click

from synthgen.cli.options import device_option, ending_in, json_option, models_option
from synthgen.errors import InputError


@click.command()
@click.argument(
    "files",
    nargs=-1,
    required=True,
    metavar="IMAGE...|frames.json",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@models_option
@click.option("--method", type=click.Choice(["bins"]), default="bins", expose_value=False, show_default=True)
@click.option(
    "--tool", type=(float, float, float), metavar="X_MM Y_MM DEG", help="Where the clamp is, if it is above the block."
)
@json_option
@click.option("--out", type=ending_in(".png"), default="located.png", show_default=True, help="The picture.")
@device_option
def locate(
    files: tuple[Path, ...],
    models: tuple[str, ...],
    tool: tuple[float, float, float] | None,
    json_file: Path | None,
    out: Path,
    device: str,
) -> None:
    """Find the block in photographs from one or more cameras, in the robot's base frame.

    Images alone give the coarse pose. With --tool, or the joint values in frames.json, close-ups give the fine one.
    """
    described = any(file.suffix.lower() == ".json" for file in files)
    if described and (len(files) > 1 or tool):
        raise InputError("Give either one frames.json, or images with or without --tool.")

    from synthgen.files import refuse_overwriting, write_atomically, write_json
    from synthgen.formats.frames import read_frames

    frames = read_frames(files[0]) if described else None
    refuse_overwriting([*files, *(frames.images if frames else [])], out, json_file)

    from synthgen.images import encoded
    from synthgen.learn.from_frames import locate_frames
    from synthgen.learn.locator import Locator

    locator = Locator(*models, device=device)
    found = locate_frames(locator, frames) if frames else locator.coarse(files)
    if tool:
        images = [view.image for view in found.views]
        found = locator.fine(images, (tool[0] / 1000, tool[1] / 1000, math.radians(tool[2])), after=found)
    click.echo(
        f"x {1000 * found.x:.1f} mm, y {1000 * found.y:.1f} mm, angle {math.degrees(found.theta):.1f} degrees "
        f"in the base frame ({found.step} step, confidence {found.confidence:.0%})."
    )
    if json_file:
        tips = [view.tip for view in found.views if view.tip]
        write_json(json_file, found.pose._asdict() | {"confidence": found.confidence, "step": found.step, "tips": tips})
    write_atomically(out, encoded(locator.draw(found), "PNG"))
    click.echo(f"Wrote {out}.")
