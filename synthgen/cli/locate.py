"""`synthgen locate`."""

import math
from pathlib import Path
from typing import Any

import click

from synthgen.cli.answers import print_answer
from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import (
    METHOD_HELP,
    OutputFile,
    camera_option,
    device_option,
    intrinsics_option,
    models_option,
    rectified_option,
)
from synthgen.methods.interface import LOCATED_PICTURE
from synthgen.methods.registry import estimator_names

_file_or_folder = click.Path(exists=True, path_type=Path)


@click.command(cls=JsonCommand)
@click.argument("files", nargs=-1, required=True, metavar="IMAGE...|DIR|frames.json", type=_file_or_folder)
@models_option
@click.option("--method", type=click.Choice(estimator_names()), help=METHOD_HELP)
@click.option(
    "--tool",
    type=(float, float, float),
    metavar="X_MM Y_MM DEG",
    help="For images alone: where the clamp is, above the block.",
)
@click.option(
    "--depth",
    type=_file_or_folder,
    help="The image's depth. For rigid objects, also a folder of them, named as the images are.",
)
@click.option(
    "--depth-scale",
    type=click.FloatRange(0, min_open=True),
    metavar="METRES",
    help="For one unit of depth.  [default: that of BOP's camera.json, or else 0.001]",
)
@intrinsics_option
@camera_option
@rectified_option
@click.option(
    "--present",
    is_flag=True,
    help="One copy of each object is in view: give the best fit, however unsure. Not for dense.",
)
@json_option
@click.option("--out", type=OutputFile(".png"), default=LOCATED_PICTURE, show_default=True, help="The picture.")
@device_option
def locate(tool: tuple[float, float, float] | None, out: Path, **options: Any) -> None:
    """Find your own objects, the block or a jointed object in photographs.

    With a --model that was trained on `objects` or `bin`, find the pose of every copy in the camera's frame: give
    images or folders of them with --camera or --intrinsics, or a frames.json. --depth is optional.

    Without a --model, find the block in the robot's base frame, from one or more cameras.
    Images alone give the coarse pose. With --tool, or the joint values in frames.json, close-ups give the fine one.
    The dense method needs frames.json, with the arm in any poses, and finds the block's size too.

    With a jointed object's --model, such as shipped:laptop, find its parts and joint values in the camera's frame:
    give one image with --depth and --camera or --intrinsics, or a frames.json whose frames have an image, a depth
    and a K.
    """
    from synthgen.methods.locate import locate_files

    if tool:
        x_mm, y_mm, heading_deg = tool
        tool = (x_mm / 1000, y_mm / 1000, math.radians(heading_deg))
    answer = locate_files(tool=tool, out=out, **options)
    print_answer(answer, out)
