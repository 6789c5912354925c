"""`synthgen train`."""

from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import Count, device_option, existing_file, robot_option
from synthgen.methods.registry import method_of_weights, training_names

_MAX_MINUTES = 1e7  # About 19 years. Any bound would do that keeps `inf` out.


@click.command()
@click.argument("datasets", nargs=-1, required=True, metavar="DIR|URL...")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The run's folder.")
@click.option("--method", type=click.Choice(training_names()), help="[default: the one for the dataset]")
@click.option("--recipe", metavar="NAME|FILE", help="A shipped one (see `synthgen presets`), or your own.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change one key of the recipe.")
@click.option(
    "--minutes", type=click.FloatRange(0, _MAX_MINUTES, min_open=True), help="Train this long.  [default: the recipe's]"
)
@click.option("--images", type=Count(), metavar="N", help="Or until this many are seen, which repeats exactly.")
@click.option("--start-from", metavar="RUN", help="Begin with those layers of its weights that fit.")
@robot_option
@click.option("--tool", type=existing_file, help="Likewise its tool.")
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="Where rigid objects' files moved.")
@click.option("--partial", is_flag=True, help="Train on the finished shards of an incomplete dataset.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@device_option
def train(datasets: tuple[str, ...], out: Path, recipe: str | None, sets: tuple[str, ...], **options: Any) -> None:
    """Train a network on a dataset. Run it again to finish a run that was interrupted.

    Several datasets of the same objects or robot are mixed by their sizes. Name one twice to draw it twice as often.
    """
    from synthgen.methods.train import train as train_network
    from synthgen.spec.load import parse_assignment

    overrides = [parse_assignment(typed) for typed in sets]
    validation = train_network(datasets, out, recipe, overrides, **options)
    if validation:
        _print_validation(validation, out)


def _print_validation(validation: dict[str, float], out: Path) -> None:
    """Print the last point of the validation curve."""
    minutes = validation["seconds"] / 60
    click.echo(f"Trained on {validation['images']:,.0f} images in {minutes:.1f} minutes. The weights are in {out}.")
    rates = []
    for key, value in validation.items():
        if key.startswith("success/"):
            rates.append(f"{key.removeprefix('success/')} {value:.1%}")
    if rates:
        click.echo(f"{method_of_weights(out).validation_title}: {', '.join(rates)}.")
