"""`synthgen calibrate`."""

from pathlib import Path

import click

from synthgen.cli.answers import print_answer
from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import OutputFile, device_option, existing_file
from synthgen.methods.interface import CALIBRATION_PICTURE


@click.command(cls=JsonCommand)
@click.argument("file", metavar="frames.json", type=existing_file)
@click.option("--model", metavar="RUN", help="A network trained on your robot.  [default: the shipped IRB120's]")
@json_option
@click.option("--out", type=OutputFile(".png"), default=CALIBRATION_PICTURE, show_default=True, help="The overlay.")
@device_option
def calibrate(file: Path, model: str | None, json_file: Path | None, out: Path, device: str) -> None:
    """Find fixed cameras' poses in the robot's base frame, from photographs of the robot and its joint values."""
    from synthgen.methods.locate import calibrate_file

    answer = calibrate_file(file, model, json_file=json_file, out=out, device=device)
    print_answer(answer, out)
