"""`synthgen render`."""

import re
import time
from typing import TYPE_CHECKING, Any

import click

from synthgen.cli.options import Count, scene_options
from synthgen.errors import InputError

if TYPE_CHECKING:
    from synthgen.spec.model import Spec


@click.command()
@scene_options
@click.option("--n", type=Count(), metavar="N", help="Scenes to render.  [default: the preset's]")
@click.option("--out", metavar="DIR|URL", help="The dataset's folder.  [default: data/TASK]")
@click.option("--workers", type=Count(), metavar="N", help="Processes.  [default: one a core]")
@click.option("--shard-size", type=Count(), metavar="N", default=1000, show_default=True, help="Scenes in a shard.")
@click.option("--part", default="0/1", metavar="I/N", help="Render only every Nth shard, from the Ith (0 to N-1).")
@click.option("--timeout", type=Count(), metavar="SECONDS", help="Replace a worker that is stuck for this long.")
def render(spec: "Spec", name: str, job: dict[str, Any], out: str | None, part: str, **options: Any) -> None:
    """Render a dataset. Run it again to finish one that was interrupted, or with a larger --n to extend it."""
    from synthgen.farm.run import render_dataset

    numbers = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", part)
    if not numbers:
        raise InputError(f"--part {part}: expected I/N, such as 0/8.")
    out, began = out or f"data/{name}", time.monotonic()
    outcome = render_dataset(spec, out, part=(int(numbers[1]), int(numbers[2])), **job, **options)
    seconds = time.monotonic() - began
    state = f"still lacks {outcome.missing:,} shard(s) of other parts" if outcome.missing else "is complete"
    click.echo(f"Rendered {outcome.rendered:,} images in {seconds:,.1f} s. {out} {state}.")
