"""`synthgen score`."""

from pathlib import Path
from typing import Any

import click

from synthgen.cli.json_result import JsonCommand, json_option
from synthgen.cli.options import part_models_option, robot_option


@click.command(cls=JsonCommand)
@click.argument("estimates", type=click.Path(exists=True, path_type=Path))
@click.argument("truth")
@part_models_option
@robot_option
@click.option("--split", metavar="NAME", help="Of a BOP dataset, or of one of ours.  [default: test, or validation]")
@json_option
def score(**options: Any) -> None:
    """Score estimated poses by the Articulated Object Challenge's criteria, or by BOP's.

    ESTIMATES is a folder or an archive of info files, and TRUTH another, or a dataset of a jointed object.
    Or ESTIMATES is a BOP results CSV file, and TRUTH a BOP dataset's folder.
    """
    from synthgen.evaluate.score import score_poses

    click.echo(score_poses(**options).text)
