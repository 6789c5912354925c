"""`synthgen score`."""

from pathlib import Path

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
def score(
    estimates: Path, truth: str, part_models: Path | None, robot: Path | None, split: str | None, json_file: Path | None
) -> None:
    """Score estimated poses by the Articulated Object Challenge's criteria, or by BOP's.

    ESTIMATES is a folder or an archive of info files, and TRUTH another, or a dataset of a jointed object.
    Or ESTIMATES is a BOP results CSV file, and TRUTH a BOP dataset's folder.
    """
    from synthgen.files import write_json

    if estimates.suffix.lower() == ".csv":
        from synthgen.evaluate.bop import recall

        summary = recall.score(estimates, Path(truth), split)
        click.echo(recall.table(summary))
    else:
        from synthgen.evaluate.articulated import criteria
        from synthgen.formats.challenge import read_infos
        from synthgen.formats.truths import read_sequences

        given = read_infos(estimates)
        summary = criteria.score(read_sequences(truth, robot, split, part_models), given)
        click.echo(criteria.table(summary, "Images in which every part is right"))
    if json_file:
        write_json(json_file, summary)
