"""`synthgen evaluate`."""

from pathlib import Path
from typing import Any

import click

from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import (
    METHOD_HELP,
    Count,
    OutputFile,
    device_option,
    existing_file,
    intrinsics_option,
    models_option,
    part_models_option,
    robot_option,
)
from synthgen.evaluate import MARKER_BASELINE
from synthgen.methods.registry import estimator_names


@click.command(cls=JsonCommand)
@click.argument("dataset", metavar="DIR|URL")
@models_option
@click.option("--method", type=click.Choice([*estimator_names(), MARKER_BASELINE]), help=METHOD_HELP)
@click.option("--dictionary", default="4X4_50", show_default=True, help="The marker's, in OpenCV's ArUco.")
@click.option("--predictions", type=existing_file, help="Score this CSV file instead.")
@click.option("--n", type=Count(), metavar="N", help="Only the first N poses or images.")
@click.option("--coarse-only", is_flag=True, help="On a benchmark, leave out the later steps.")
@click.option("--fused-only", is_flag=True, help="Only all views together, not each camera and orientation.")
@click.option("--submission", type=OutputFile(".tgz"), help="Jointed objects: write the estimates for the challenge.")
@click.option("--split", metavar="NAME", help="Rigid objects: the split to estimate.  [default: test, or validation]")
@click.option("--results", type=OutputFile(".csv"), help="A BOP dataset: write the estimates as BOP's CSV file.")
@click.option("--no-depth", is_flag=True, help="Rigid objects: leave out the test set's depth images.")
@intrinsics_option
@part_models_option
@robot_option
@json_option
@click.option("--out", type=OutputFile(".html", ".htm"), default="evaluation.html", show_default=True)
@device_option
def evaluate(submission: Path | None, results: Path | None, out: Path, **options: Any) -> None:
    """Score networks on a benchmark, on a dataset's validation split, or on a folder with pictures_data.txt.

    On a jointed object's dataset, or a folder in the Articulated Object Challenge's layout, it runs the chain and
    the per-part estimators. On a dataset of `objects` or `bin`, or a folder in BOP's format, it scores the poses
    that --model gives to rigid objects.
    """
    from synthgen.evaluate.entry import evaluate_dataset

    evaluation = evaluate_dataset(submission=submission, results=results, out=out, **options)
    click.echo(evaluation.text)
    estimates_file = submission or results
    click.echo(f"Wrote {estimates_file} and {out}." if estimates_file else f"Wrote {out}.")
