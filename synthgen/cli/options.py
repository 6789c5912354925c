"""The options that say what to render, which several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synthgen.errors import InputError
from synthgen.render.engines import DEVICES, ENGINES

if TYPE_CHECKING:
    from synthgen.spec.model import Spec

FITS = "chain", "per-part"  # the estimators for a jointed object

device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
models_option = click.option(
    "--model", "models", multiple=True, metavar="RUN", help="Your network, in place of the shipped one of its kind."
)
json_option = click.option(
    "--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Also write the result as JSON."
)
robot_option = click.option(
    "--robot",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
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
    "--intrinsics", type=(float,) * 4, metavar="FX FY CX CY", help="Of an RGB-D camera, in pixels, as OpenCV has them."
)
_SPEC = [
    click.option("--task", metavar="NAME", help="A shipped preset: see `synthgen presets`."),
    click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="Your own preset, instead."),
    click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change one key, as in camera.roll_deg=0."),
    click.option("--robot", metavar="URDF|XACRO", help="Your robot, in place of the built-in IRB120."),
    click.option("--tool-link", metavar="NAME", help="The link that carries the tool, where that is ambiguous."),
    click.option("--package", "packages", multiple=True, metavar="NAME=DIR", help="Where a ROS package lies."),
    click.option("--textures", metavar="DIR", help="Your photographs, in place of the generated textures."),
]
_JOB = [
    click.option("--seed", type=int, default=0, show_default=True),
    click.option("--engine", type=click.Choice(ENGINES), default="raster", show_default=True),
    device_option,
    click.option("--passes", default="", metavar="LIST", help="Any of mask,depth,sensor_depth,normals,coords."),
]


class Count(click.IntRange):
    """A positive whole number, which may be typed as 600000, 600_000 or 6e5."""

    def __init__(self) -> None:
        super().__init__(min=1)

    def convert(self, value: Any, param: click.Parameter | None, context: click.Context | None) -> Any:
        if isinstance(value, str):
            from synthgen.spec.values import whole

            value = whole(value)
        return super().convert(value, param, context)


def about_parts(method: str | None, models: tuple[str, ...]) -> bool:
    """Whether they are for a jointed object. Its network is a dense one too, so that method may be named."""
    return method in FITS or (method in (None, "dense") and method_for(None, models[:1]) == "chain")


def method_for(method: str | None, models: tuple[str, ...]) -> str:
    """The one that was asked for, or else that of the models, or else `bins`."""
    if method is None and models:
        from synthgen.learn.weights import method_of

        method = method_of(models[0])
    if method == "dense" and len(models) > 1:
        raise InputError("The dense method takes one --model.")
    return method or "bins"


def ending_in(*suffixes: str) -> click.Path:
    """A file to write. Its name must say its kind, so that a slip of the hand overwrites nothing else."""

    class Named(click.Path):
        def convert(self, value: Any, param: click.Parameter | None, context: click.Context | None) -> Any:
            if Path(value).suffix.lower() not in suffixes:
                self.fail(f"the name must end in {suffixes[0]}.", param, context)
            return super().convert(value, param, context)

    return Named(dir_okay=False, path_type=Path)


def scene_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `spec`, its `name`, and `job`: the keywords for seed, engine, device and passes."""

    @functools.wraps(command)
    def with_spec(**given: Any) -> None:
        chosen = {
            key: given.pop(key) for key in ("task", "config", "sets", "robot", "tool_link", "packages", "textures")
        }
        job = {key: given.pop(key) for key in ("seed", "engine", "device", "passes")}
        command(spec=_spec(**chosen), name=Path(chosen["task"] or chosen["config"]).stem, job=job, **given)

    return functools.reduce(lambda f, option: option(f), reversed(_SPEC + _JOB), with_spec)


def _spec(
    task: str | None,
    config: Path | None,
    sets: tuple[str, ...],
    robot: str | None,
    tool_link: str | None,
    packages: tuple[str, ...],
    textures: str | None,
) -> "Spec":
    from synthgen.spec.load import assignment, load_with, override
    from synthgen.spec.presets import shipped

    if (task is None) == (config is None):
        raise InputError(f"Give either --task ({', '.join(shipped())}) or --config FILE.")
    flags = [
        ("scene.robot.model", robot, "--robot"),
        ("scene.robot.tool_link", tool_link, "--tool-link"),
        ("textures.folder", textures, "--textures"),
    ]
    for package in packages:
        name, equals, folder = package.partition("=")
        if not equals:
            raise InputError(f"--package {package}: expected NAME=DIR.")
        flags.append((f"scene.robot.packages.{name}", folder, "--package"))
    overrides = [override(*flag) for flag in flags if flag[1] is not None] + [assignment(typed) for typed in sets]
    return load_with(config or str(task), overrides)
