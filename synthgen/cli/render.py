"""`synthgen render`."""

import time
from typing import TYPE_CHECKING, Any

import click

from synthgen.cli.farm_options import farm_options
from synthgen.cli.options import Count
from synthgen.cli.scene_options import scene_options

if TYPE_CHECKING:
    from synthgen.spec.model import Spec


@click.command()
@scene_options
@click.option("--n", type=Count(), metavar="N", help="Scenes to render.  [default: the dataset's, or the preset's]")
@click.option("--out", metavar="DIR|URL", help="The dataset's folder.  [default: data/TASK]")
@click.option("--workers", type=Count(), metavar="N", help="Processes.  [default: one a core]")
@click.option("--shard-size", type=Count(), metavar="N", default=1000, show_default=True, help="Scenes in a shard.")
@click.option("--timeout", type=Count(), metavar="SECONDS", help="Replace a worker that is stuck for this long.")
@farm_options
def render(spec: "Spec", preset_name: str, out: str | None, **options: Any) -> None:
    """Render a dataset. Run it again to finish one that was interrupted, or with a larger --n to extend it."""
    from synthgen.farm.run import render_dataset

    out = out or f"data/{preset_name}"
    start = time.monotonic()
    outcome = render_dataset(spec, out, **options)
    seconds = time.monotonic() - start
    state = f"still lacks {outcome.missing:,} shard(s), which other jobs render" if outcome.missing else "is complete"
    click.echo(f"Rendered {outcome.rendered:,} images in {seconds:,.1f} s. {out} {state}.")
