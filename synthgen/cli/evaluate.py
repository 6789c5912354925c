"""`synthgen evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from synthgen.cli.evaluate_parts import evaluate_parts
from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import (
    Count,
    device_option,
    ending_in,
    existing_file,
    intrinsics_option,
    method_for,
    models_option,
    part_models_option,
    robot_option,
)
from synthgen.errors import InputError
from synthgen.methods.fits import FITS


@click.command(cls=JsonCommand)
@click.argument("dataset", metavar="DIR|URL")
@models_option
@click.option(
    "--method", type=click.Choice(["bins", "dense", "marker", *FITS]), help="[default: the model's, or else bins]"
)
@click.option("--dictionary", default="4X4_50", show_default=True, help="The marker's, in OpenCV's ArUco.")
@click.option("--predictions", type=existing_file, help="Score this CSV file instead.")
@click.option("--n", type=Count(), metavar="N", help="Only the first N poses.")
@click.option("--coarse-only", is_flag=True, help="On a benchmark, leave out the later steps.")
@click.option("--fused-only", is_flag=True, help="Only all views together, not each camera and orientation.")
@click.option("--submission", type=ending_in(".tgz"), help="Jointed objects: write the estimates for the challenge.")
@intrinsics_option
@part_models_option
@robot_option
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
    **for_parts: Any,
) -> None:
    """Score networks on a benchmark, on a dataset's validation split, or on a folder with pictures_data.txt.

    On a jointed object's dataset, or a folder in the Articulated Object Challenge's layout, it runs the chain and
    the per-part estimators.
    """
    if bool(models or method == "dense") + bool(predictions) + (method == "marker") > 1:
        raise InputError("Give only one of --model or --method dense, --predictions, and --method marker.")

    from synthgen.files import write_atomically, write_json
    from synthgen.formats import unloc
    from synthgen.formats.truths import holds_sequences
    from synthgen.outputs import check_output

    given = [dataset, *models, predictions, for_parts["part_models"], for_parts["robot"]]
    inputs = [each for each in given if each]
    check_output(out, inputs)
    if for_parts["submission"]:
        check_output(for_parts["submission"], inputs)
    if method in FITS or holds_sequences(dataset):
        if predictions or method in ("bins", "marker") or coarse_only or fused_only:
            raise InputError(
                f"{dataset} is of a jointed object: leave out the block's options. `score` takes your own poses."
            )
        evaluate_parts(dataset, models, [method] if method in FITS else [*FITS], n, json_file, out, device, **for_parts)
        return
    if any(for_parts.values()):
        raise InputError(
            f"--submission, --intrinsics, --models and --robot are for jointed objects, not for {dataset}."
        )

    from synthgen.dataset.cases import read_cases
    from synthgen.evaluate.block import marker, report, run, tables
    from synthgen.evaluate.block.contestant import Method
    from synthgen.evaluate.block.predictions import Predictions

    labels = Path(dataset, unloc.LABELS)
    tests = unloc.read_unloc(Path(dataset), n) if labels.is_file() else read_cases(dataset, n)
    tests = replace(tests, coarse_only=coarse_only)
    if predictions:
        chosen: Method = Predictions(tests, predictions)
    elif method == "marker":
        chosen = marker.Marker(tests, dictionary)
    elif method_for(method, models) == "dense":
        from synthgen.methods.dense.estimator import Dense
        from synthgen.methods.dense.locator import DenseLocator

        chosen = Dense(tests, DenseLocator(models[0] if models else None, device))
    else:
        from synthgen.methods.three_step.estimator import Networks
        from synthgen.methods.three_step.locator import Locator

        chosen = Networks(tests, Locator(*models, device=device))
    chosen.by_view &= not fused_only
    results = run.evaluate(chosen)
    summary = results.summary()
    click.echo("\n\n".join([*map(str, tables.tables(results)), "\n".join(tables.sentences(summary))]))
    if json_file:
        write_json(json_file, summary)
    write_atomically(out, report.report(results).encode())
    click.echo(f"Wrote {out}.")
