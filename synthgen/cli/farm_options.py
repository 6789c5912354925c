"""The options that say where to render."""

import functools
import re
from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import Command, Count, add_options
from synthgen.errors import InputError

_OPTIONS = [
    click.option("--part", default="0/1", metavar="I/N", help="Render only every Nth shard, from the Ith (0 to N-1)."),
    click.option("--on", type=click.Choice(["local", "ray", "slurm"]), default="local", show_default=True),
    click.option("--gpus", type=click.IntRange(0), help="Slurm: GPUs for each task. Ray: for each worker."),
    click.option("--partition", metavar="NAME", help="Slurm: the partition."),
    click.option("--time", "minutes", type=Count(), metavar="MINUTES", help="Slurm: before a requeue.  [default: 60]"),
    click.option("--cpus", type=Count(), metavar="N", help="Slurm: CPUs for each task.  [default: 4]"),
    click.option("--tasks", type=Count(), metavar="N", help="Slurm: the size of the array."),
    click.option("--sbatch", "extra", multiple=True, metavar="KEY=VALUE", help="Slurm: any other option of sbatch."),
    click.option("--logs", type=click.Path(path_type=Path), help="Slurm: a shared folder.  [default: slurm-logs]"),
    click.option("--detach", is_flag=True, help="Slurm: submit and return. Follow it with `synthgen status`."),
    click.option("--address", metavar="HOST:PORT", help="Ray: the cluster.  [default: RAY_ADDRESS, or a local one]"),
]
# The parameters that each value of --on takes.
_SETTINGS_BY_FARM: dict[str, set[str]] = {
    "local": set(),
    "slurm": {"gpus", "partition", "minutes", "cpus", "tasks", "extra", "logs", "detach"},
    "ray": {"gpus", "address"},
}
_ALL_SETTINGS = _SETTINGS_BY_FARM["slurm"] | _SETTINGS_BY_FARM["ray"]


def farm_options(command: Command) -> Command:
    """Add the options. The command gets `part` and `on`, as `render_dataset` takes them."""

    @functools.wraps(command)
    def with_farm(part: str, on: str, **options: Any) -> None:
        parsed_part = _parse_part(part)
        settings = {name: value for name, value in options.items() if name in _ALL_SETTINGS and value}
        other_options = {name: value for name, value in options.items() if name not in _ALL_SETTINGS}
        _refuse_unused_settings(on, settings)
        command(part=parsed_part, on=_make_farm(on, settings), **other_options)

    return add_options(with_farm, _OPTIONS)


def _parse_part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match:
        raise InputError(f"--part {text}: expected I/N, such as 0/8.")
    return int(match[1]), int(match[2])


def _refuse_unused_settings(on: str, settings: dict[str, Any]) -> None:
    unused = settings.keys() - _SETTINGS_BY_FARM[on]
    for parameter in click.get_current_context().command.params:
        if parameter.name in unused:
            raise InputError(f"{parameter.opts[0]} does nothing with --on {on}.")


def _make_farm(on: str, settings: dict[str, Any]) -> Any:
    """Return a `Ray`, a `Slurm`, or None for this machine."""
    if on == "ray":
        from synthgen.farm.ray_cluster import Ray

        return Ray(**settings)
    if on == "slurm":
        from synthgen.farm.slurm import Slurm

        detach = settings.pop("detach", False)
        extra = _parse_sbatch_options(settings.pop("extra", ()))
        return Slurm(wait=not detach, extra=extra, **settings)
    return None


def _parse_sbatch_options(texts: tuple[str, ...]) -> dict[str, Any]:
    """Return the value of each KEY=VALUE. A key without one is a flag, such as `exclusive`, and gets True."""
    options = {}
    for text in texts:
        key, _, value = text.lstrip("-").partition("=")
        options[key] = value or True
    return options
