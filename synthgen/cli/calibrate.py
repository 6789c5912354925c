"""`synthgen calibrate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import device_option, ending_in, existing_file
from synthgen.errors import SynthgenError

if TYPE_CHECKING:
    from synthgen.methods.dense.calibration import Calibration

_PICTURE = "calibration.png"


@click.command(cls=JsonCommand)
@click.argument("file", metavar="frames.json", type=existing_file)
@click.option("--model", metavar="RUN", help="A dense network for your robot.  [default: the shipped IRB120's]")
@json_option
@click.option("--out", type=ending_in(".png"), default=_PICTURE, show_default=True, help="The overlay.")
@device_option
def calibrate(file: Path, model: str | None, json_file: Path | None, out: Path, device: str) -> None:
    """Find fixed cameras' poses in the robot's base frame, from photographs of the robot and its joint values."""
    from synthgen.files import write_json
    from synthgen.formats.frames import read_frames
    from synthgen.outputs import check_picture, write_picture

    frames = read_frames(file)
    check_picture(out, [file, *frames.images], _PICTURE)

    from synthgen.methods.dense.locator import DenseLocator

    locator = DenseLocator(model, device)
    found = locator.calibrate(frames)
    if json_file:  # Without an answer, it says so.
        cameras = [each.as_data() for each in found]
        write_json(json_file, (cameras[0] if len(cameras) == 1 else {}) | {"cameras": cameras})
    write_picture(out, locator.draw(found), _PICTURE)
    for each in (each for each in found if each.found):
        click.echo(_text(each))
    click.echo(f"Wrote {out}.")
    if lost := [each.title for each in found if not each.found]:
        raise SynthgenError(
            f"Cannot tell where the camera is: the robot was not found in {' or '.join(lost)}. Check the joint "
            "values, and that the robot is upright and in view. More arm poses help, and so does a longer training."
        )


def _text(found: "Calibration") -> str:
    position, angle = found.deviation
    (fx, _, cx), (_, _, cy), _ = found.K
    rows = "\n".join("  " + " ".join(f"{value:9.5f}" for value in row) for row in found.camera_from_base)
    lens = f"\n  focal length {fx:.1f} px, principal point ({cx:.1f}, {cy:.1f}), k1 {found.distortion[0]:.3f}"
    return (
        f"camera_from_base for {found.title}, give or take {1000 * position:.1f} mm and "
        f"{math.degrees(angle):.2f} degrees:\n{rows}{lens * (found.camera.fits_lens)}"
    )
