"""`synthgen evaluate`, for jointed objects."""

from pathlib import Path

import click

from synthgen.errors import InputError


def evaluate_parts(
    dataset: str,
    models: tuple[str, ...],
    methods: list[str],
    n: int | None,
    json_file: Path | None,
    out: Path,
    device: str,
    submission: Path | None,
    intrinsics: tuple[float, float, float, float] | None,
    part_models: Path | None,
    robot: Path | None,
) -> None:
    from synthgen.files import write_atomically, write_json
    from synthgen.formats.challenge import write_submission
    from synthgen.formats.truths import read_sequences
    from synthgen.spec.stage import OBJECTS

    sequences = read_sequences(dataset, robot=robot, models=part_models, intrinsics=intrinsics, most=n)
    if not models and (own := {sequence.object.lower() for sequence in sequences} - set(OBJECTS)):
        raise InputError(f"No network is shipped for {min(own)}. Train one, and give its folder with --model.")

    from synthgen.evaluate.articulated import report
    from synthgen.evaluate.articulated.run import Evaluation
    from synthgen.methods.jointed.locator import PartsLocator

    sources = models or dict.fromkeys(f"shipped:{sequence.object.lower()}" for sequence in sequences)
    evaluation = Evaluation(dataset, sequences, [PartsLocator(source, device) for source in sources], methods)
    summary = evaluation.summary()
    click.echo("\n\n".join(map(str, report.tables(summary))))
    if json_file:
        write_json(json_file, summary)
    if submission:
        write_submission(evaluation.trials[methods[0]].estimates, submission)
    write_atomically(out, report.report(evaluation, summary).encode())
    click.echo(f"Wrote {' and '.join(map(str, filter(None, [submission, out])))}.")
