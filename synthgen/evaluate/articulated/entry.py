"""Evaluates a method's estimators on test sequences of jointed objects."""

from pathlib import Path

from synthgen.errors import InputError, require_train_extra
from synthgen.evaluate.articulated import report
from synthgen.evaluate.articulated.run import ArticulatedResults
from synthgen.evaluate.result import Evaluation
from synthgen.formats.challenge import write_submission
from synthgen.formats.truths import read_sequences
from synthgen.methods.registry import METHODS, method_to_run
from synthgen.spec.scene_file import OBJECTS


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
    sequences = read_sequences(dataset, robot=robot, models=part_models, intrinsics=intrinsics, most=n)
    if not models:
        objects = list(dict.fromkeys(sequence.object.lower() for sequence in sequences))
        if unknown := set(objects) - set(OBJECTS):
            raise InputError(f"No network is shipped for {min(unknown)}. Train one, and give its folder with --model.")
        models = tuple(f"shipped:{name}" for name in objects)
    chosen = method_to_run(method, models, METHODS)
    if chosen.answers_with != "articulated":
        raise InputError(f"{models[0]} is not for a jointed object, which is what {dataset} tests.")
    require_train_extra("torch")
    titles = {method: chosen.estimators[method]} if method in chosen.estimators else chosen.estimators
    estimators = [chosen.articulated_estimator(model, device) for model in models]
    results = ArticulatedResults(dataset, sequences, estimators, titles)
    summary = results.summary()
    if submission:
        write_submission(next(iter(results.trials.values())).estimates, submission)
    text = "\n\n".join(map(str, report.tables(summary, titles)))
    return Evaluation(summary, text, lambda: report.report(results, summary))
