"""`synthgen train`."""

from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import Count, device_option, existing_file, robot_option
from synthgen.errors import InputError


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The run's folder.")
@click.option("--method", type=click.Choice(["bins", "dense"]), help="[default: bins; dense for a jointed object]")
@click.option("--recipe", metavar="NAME|FILE", help="default, paper, pretrained, dense, parts, or your own.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change one key of the recipe.")
@click.option(
    "--minutes", type=click.FloatRange(0, 1e7, min_open=True), help="Train this long.  [default: the recipe's]"
)
@click.option("--images", type=Count(), metavar="N", help="Or until this many are seen, which repeats exactly.")
@click.option("--start-from", metavar="RUN", help="Begin with those layers of its weights that fit.")
@robot_option
@click.option("--tool", type=existing_file, help="Likewise its tool.")
@click.option("--partial", is_flag=True, help="Train on the finished shards of an incomplete dataset.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@device_option
def train(
    dataset: str, out: Path, method: str | None, recipe: str | None, sets: tuple[str, ...], **options: Any
) -> None:
    """Train a network on a dataset. Run it again to finish a run that was interrupted."""
    from synthgen.dataset.manifest import read_manifest
    from synthgen.dataset.store import open_store
    from synthgen.spec.load import assignment
    from synthgen.training.recipe import load_recipe, usual_recipe

    recipe = recipe or usual_recipe(read_manifest(open_store(dataset))["spec"]["labels"]["target"], method)
    chosen = load_recipe(recipe, map(assignment, sets))
    if method and (method == "dense") != (chosen.network.design in ("dense", "parts")):
        raise InputError(f"The recipe's network.design is {chosen.network.design}, which is not for --method {method}.")

    from synthgen.training import trainer

    if point := trainer.train(dataset, out, chosen, **options):
        rates = [f"{key.partition('/')[2]} {value:.1%}" for key, value in point.items() if key.startswith("success/")]
        minutes = point["seconds"] / 60
        click.echo(f"Trained on {point['images']:,.0f} images in {minutes:.1f} minutes. The weights are in {out}.")
        if rates:
            click.echo(f"Success on validation images, one view each: {', '.join(rates)}.")
