"""The options that say what to render."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synthgen.cli.options import device_option
from synthgen.errors import InputError
from synthgen.render.engines import ENGINES
from synthgen.spec.passes import PASSES

if TYPE_CHECKING:
    from synthgen.spec.model import Spec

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
    click.option("--passes", default="", metavar="LIST", help=f"Any of {','.join(PASSES)}."),
]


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
