"""The options that say what to render."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import Command, add_options, device_option
from synthgen.passes.registry import PASSES
from synthgen.render.engines import ENGINES

_OPTIONS = [
    click.option("--task", metavar="NAME", help="A shipped preset: see `synthgen presets`."),
    click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="Your own preset, instead."),
    click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change one key, as in camera.roll_deg=0."),
    click.option(
        "--objects", multiple=True, metavar="FILE|DIR", help="Your parts: a mesh or CAD file, or a folder of them."
    ),
    click.option("--unit", metavar="m|cm|mm|in", help="The unit of those that state none, such as STL.  [default: m]"),
    click.option("--robot", metavar="FILE", help="Your robot's URDF, xacro or MJCF, in place of the built-in IRB120."),
    click.option("--tool-link", metavar="NAME", help="The link that carries the tool.  [default: found by itself]"),
    click.option("--package", "packages", multiple=True, metavar="NAME=DIR", help="Where a ROS package lies."),
    click.option(
        "--camera",
        "cameras",
        multiple=True,
        metavar="FILE",
        help="Your camera_info.yaml or BOP camera.json, for the image's size and lens. Twice for a stereo pair.",
    ),
    click.option("--rectified", is_flag=True, help="Render that camera's rectified images."),
    click.option("--textures", metavar="DIR", help="Your photographs, in place of the generated textures."),
    click.option("--seed", type=int, default=0, show_default=True),
    click.option("--engine", type=click.Choice(ENGINES), default="raster", show_default=True),
    device_option,
    click.option("--passes", default="", metavar="LIST", help=f"Any of {','.join(PASSES)}."),
]


def scene_options(command: Command) -> Command:
    """Add the options. The command gets `spec` and `preset_name`, with `seed`, `engine`, `device` and `passes`."""

    @functools.wraps(command)
    def with_spec(**options: Any) -> None:
        from synthgen.spec.from_options import spec_from_options

        spec_options = {name: options.pop(name) for name in inspect.signature(spec_from_options).parameters}
        spec = spec_from_options(**spec_options)
        preset = spec_options["config"] or Path(spec_options["task"])
        with _printing_choices():
            command(spec=spec, preset_name=preset.stem, **options)

    return add_options(with_spec, _OPTIONS)


@contextlib.contextmanager
def _printing_choices() -> Iterator[None]:
    """Print on standard error what is chosen for the user's files while their scenes are set up."""
    logger = logging.getLogger("synthgen.sampling")
    handler = logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
