"""`synthgen evaluate`."""

from dataclasses import replace
from pathlib import Path

import click

from synthgen.cli.options import Count, device_option, ending_in, json_option, method_for, models_option
from synthgen.errors import InputError


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@models_option
@click.option("--method", type=click.Choice(["bins", "dense", "marker"]), help="[default: the model's, or else bins]")
@click.option("--dictionary", default="4X4_50", show_default=True, help="The marker's, in OpenCV's ArUco.")
@click.option(
    "--predictions", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Score this CSV file instead."
)
@click.option("--n", type=Count(), metavar="N", help="Only the first N poses.")
@click.option("--coarse-only", is_flag=True, help="On a benchmark, leave out the later steps.")
@click.option("--fused-only", is_flag=True, help="Only all views together, not each camera and orientation.")
@json_option
@click.option("--out", type=ending_in(".html", ".htm"), default="evaluation.html", show_default=True)
@device_option
def evaluate(
    dataset: str,
    models: tuple[str, ...],
    method: str | None,
    dictionary: str,
    predictions: Path | None,
    n: int | None,
    coarse_only: bool,
    fused_only: bool,
    json_file: Path | None,
    out: Path,
    device: str,
) -> None:
    """Score networks on a benchmark, on a dataset's validation split, or on a folder with pictures_data.txt."""
    if bool(models or method == "dense") + bool(predictions) + (method == "marker") > 1:
        raise InputError("Give only one of --model or --method dense, --predictions, and --method marker.")

    from synthgen.dataset.cases import read_cases
    from synthgen.evaluate import marker, report, run, tables
    from synthgen.evaluate.method import Method
    from synthgen.evaluate.predictions import Predictions
    from synthgen.files import refuse_overwriting, write_atomically, write_json
    from synthgen.formats import unloc

    labels = Path(dataset, unloc.LABELS)
    refuse_overwriting([labels, Path(dataset, "manifest.json"), *filter(None, [predictions])], out, json_file)
    tests = unloc.read_unloc(Path(dataset), n) if labels.is_file() else read_cases(dataset, n)
    tests = replace(tests, coarse_only=coarse_only)
    if predictions:
        chosen: Method = Predictions(tests, predictions)
    elif method == "marker":
        chosen = marker.Marker(tests, dictionary)
    elif method_for(method, models) == "dense":
        from synthgen.evaluate.dense import Dense
        from synthgen.learn.dense_locator import DenseLocator

        chosen = Dense(tests, DenseLocator(models[0] if models else None, device))
    else:
        from synthgen.evaluate.networks import Networks
        from synthgen.learn.locator import Locator

        chosen = Networks(tests, Locator(*models, device=device))
    chosen.by_view &= not fused_only
    results = run.evaluate(chosen)
    click.echo("\n\n".join([*map(str, tables.tables(results)), "\n".join(tables.sentences(results))]))
    if json_file:
        write_json(json_file, results.summary())
    write_atomically(out, report.report(results).encode())
    click.echo(f"Wrote {out}.")
