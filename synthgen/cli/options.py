"""Options and kinds of value that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from synthgen.methods.registry import estimator_names
from synthgen.render.engines import DEVICES

Command = Callable[..., None]  # The function of a command, before `click.command` wraps it.

METHOD_HELP = f"[default: the model's, or else {estimator_names()[0]}]"

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
models_option = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="RUN",
    help="Your network. For the block, in place of the shipped one of its kind.",
)
robot_option = click.option(
    "--robot",
    type=existing_file,
    help="The dataset's URDF, if its meshes are needed and it has moved or is a xacro.",
)
part_models_option = click.option(
    "--models",
    "part_models",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="The challenge's layout: where Laptop/000.ply and the like are.  [default: its folder models]",
)
intrinsics_option = click.option(
    "--intrinsics", type=(float,) * 4, metavar="FX FY CX CY", help="The lens, in pixels, as OpenCV has them."
)


def _camera_files(context: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str | None, Path]:
    """Return the files of a repeated `--camera [NAME=]FILE`, by name."""
    files: dict[str | None, Path] = {}
    for value in values:
        name = None
        file = value
        if "=" in value and not Path(value).exists():
            name, file = value.split("=", 1)
        if name in files:
            raise click.BadParameter("give one file for each camera, as NAME=FILE.", context, param)
        files[name] = existing_file.convert(file, param, context)
    return files


camera_option = click.option(
    "--camera",
    multiple=True,
    callback=_camera_files,
    metavar="[NAME=]FILE",
    help="The lens: a camera_info.yaml, a dump of a CameraInfo, or BOP's camera.json. Repeat it for named cameras.",
)
rectified_option = click.option(
    "--rectified", is_flag=True, help="ROS has rectified the images, so that the camera's P describes them."
)


def add_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """Return the command with `click.option`s applied, so that `--help` lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


class Count(click.IntRange):
    """A positive whole number, which may be typed as 600000, 600_000 or 6e5."""

    def __init__(self) -> None:
        super().__init__(min=1)

    def convert(self, value: Any, param: click.Parameter | None, context: click.Context | None) -> Any:
        """Return the typed text as an int."""
        if isinstance(value, str):
            from synthgen.spec.values import parse_whole_number

            value = parse_whole_number(value)
        return super().convert(value, param, context)


class OutputFile(click.Path):
    """A file to write. Its name must end in one of `suffixes`, so that a slip of the hand overwrites nothing else."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, context: click.Context | None) -> Any:
        """Return the typed name as a Path."""
        if Path(value).suffix.lower() not in self._suffixes:
            self.fail(f"the name must end in {self._suffixes[0]}.", param, context)
        return super().convert(value, param, context)
