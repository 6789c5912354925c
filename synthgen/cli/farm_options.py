"""The options that say where to render."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import Count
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
_USES = {
    "local": (),
    "slurm": ("gpus", "partition", "minutes", "cpus", "tasks", "extra", "logs", "detach"),
    "ray": ("gpus", "address"),
}


def farm_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `part` and `on`, as `render_dataset` takes them."""

    @functools.wraps(command)
    def with_farm(part: str, on: str, **given: Any) -> None:
        numbers = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", part)
        if not numbers:
            raise InputError(f"--part {part}: expected I/N, such as 0/8.")
        settings = {key: value for key in {*_USES["slurm"], *_USES["ray"]} if (value := given.pop(key))}
        for parameter in click.get_current_context().command.params:
            if parameter.name in settings.keys() - _USES[on]:
                raise InputError(f"{parameter.opts[0]} does nothing with --on {on}.")
        command(part=(int(numbers[1]), int(numbers[2])), on=_farm(on, settings), **given)

    return functools.reduce(lambda f, option: option(f), reversed(_OPTIONS), with_farm)


def _farm(on: str, settings: dict[str, Any]) -> Any:
    if on == "ray":
        from synthgen.farm.ray_cluster import Ray

        return Ray(**settings)
    if on == "slurm":
        from synthgen.farm.slurm import Slurm

        pairs = [typed.lstrip("-").partition("=") for typed in settings.pop("extra", ())]
        return Slurm(wait=not settings.pop("detach", False), extra={k: v or True for k, _, v in pairs}, **settings)
    return None
