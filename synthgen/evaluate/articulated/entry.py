"""Evaluates a method's estimators on test sequences of jointed objects."""

from pathlib import Path

from synthgen.errors import InputError, require_train_extra
from synthgen.evaluate.articulated.report import render_report
from synthgen.evaluate.articulated.run import run_estimators
from synthgen.evaluate.articulated.tables import evaluation_tables
from synthgen.evaluate.result import Evaluation
from synthgen.formats.challenge import write_submission
from synthgen.formats.sequence_reader import read_sequences
from synthgen.formats.sequences import PoseSequence
from synthgen.methods.registry import METHODS, method_of_weights, method_to_run
from synthgen.training.weights import shipped_weights


def evaluate_articulated(
    dataset: str,
    models: tuple[str, ...],
    *,
    method: str | None,
    n: int | None,
    submission: Path | None,
    intrinsics: tuple[float, float, float, float] | None,
    part_models: Path | None,
    robot: Path | None,
    device: str,
) -> Evaluation:
    """Run the estimator called `method`, or else all of the models' method, on the first `n` frames of each sequence.

    The first estimator's poses are written to `submission`, if that is given.
    """
    sequences = read_sequences(dataset, robot=robot, models=part_models, intrinsics=intrinsics, max_frames=n)
    models = models or _find_shipped_models(sequences)
    chosen = method_to_run(method, models, METHODS)
    if chosen.answers_with != "articulated":
        raise InputError(f"{models[0]} is not for a jointed object, which is what {dataset} tests.")
    require_train_extra("torch")

    titles = chosen.estimators
    names = [method] if method in titles else list(titles)
    loaded_models = [chosen.articulated_estimator(model, device) for model in models]
    results = run_estimators(dataset, sequences, loaded_models, names)
    summary = results.summary()
    if submission:
        write_submission(results.runs[results.first_estimator].estimates, submission)
    text = "\n\n".join(str(table) for table in evaluation_tables(summary, titles))
    return Evaluation(summary, text, html=lambda: render_report(results, summary, titles))


def _find_shipped_models(sequences: list[PoseSequence]) -> tuple[str, ...]:
    """Return the `shipped:` name of the network for each of the sequences' objects."""
    objects = list(dict.fromkeys(sequence.object.lower() for sequence in sequences))
    shipped = shipped_weights()
    for name in sorted(objects):
        # An object may happen to be called like one of the block's networks, such as `tool`.
        if name not in shipped or method_of_weights(shipped[name]).answers_with != "articulated":
            raise InputError(f"No network is shipped for {name}. Train one, and give its folder with --model.")
    return tuple(f"shipped:{name}" for name in objects)
