"""`synthgen calibrate`."""

from pathlib import Path
from typing import Any

import click

from synthgen.cli.answers import print_answer
from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import OutputFile, camera_option, device_option, rectified_option
from synthgen.methods.interface import CALIBRATION_PICTURE, DEFAULT_BAG_FRAMES


@click.command(cls=JsonCommand)
@click.argument("frames", nargs=-1, required=True, metavar="frames.json|BAG...", type=click.Path(exists=True))
@click.option("--model", metavar="RUN", help="A network trained on your robot.  [default: the shipped IRB120's]")
@camera_option
@rectified_option
@click.option(
    "--robot", metavar="FILE", help="The robot's URDF.  [default: that of frames.json or the bag, or else the model's]"
)
@click.option(
    "--topic",
    "topics",
    multiple=True,
    metavar="TOPIC",
    help="A bag's topic of images or of joint states. Repeat it for more.  [default: every fixed camera]",
)
@click.option(
    "--max-frames",
    type=click.IntRange(1),
    metavar="N",
    help=f"To pick from a bag, for each camera.  [default: {DEFAULT_BAG_FRAMES}]",
)
@json_option
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write camera_info.yaml, URDF joints, tf commands, and a preset that renders from the camera.",
)
@click.option("--out", type=OutputFile(".png"), default=CALIBRATION_PICTURE, show_default=True, help="The overlay.")
@device_option
def calibrate(out: Path, **options: Any) -> None:
    """Find fixed cameras' poses in the robot's base frame, from photographs of the robot and its joint values.

    Give a frames.json, or a ROS 1 or ROS 2 bag in which the arm stops in several poses.
    """
    from synthgen.methods.locate import calibrate_file

    print_answer(calibrate_file(out=out, **options), out)
