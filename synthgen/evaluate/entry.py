"""What `synthgen evaluate` does: it tells the kind of test set, and hands it to the part that scores that kind."""

import os
from collections.abc import Sequence
from pathlib import Path

from synthgen.errors import InputError
from synthgen.evaluate import MARKER_BASELINE
from synthgen.evaluate.result import Evaluation
from synthgen.files import write_atomically, write_json
from synthgen.formats.truths import holds_sequences
from synthgen.methods.interface import File, file_names
from synthgen.methods.registry import METHODS
from synthgen.outputs import check_output, clear_json


def evaluate_dataset(
    dataset: File,
    models: File | Sequence[File] = (),
    *,
    method: str | None = None,
    n: int | None = None,
    predictions: File | None = None,
    dictionary: str = "4X4_50",
    coarse_only: bool = False,
    fused_only: bool = False,
    submission: File | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    part_models: File | None = None,
    robot: File | None = None,
    json_file: File | None = None,
    out: File | None = None,
    device: str = "auto",
) -> Evaluation:
    """Do what `synthgen evaluate` does, and return the scores. `part_models` is the command's `--models`.

    The scores and the HTML report are written to `json_file` and `out`, if those are given.
    """
    dataset = os.fspath(dataset)
    sources = file_names(models)
    inputs = [each for each in (dataset, *sources, predictions, part_models, robot) if each]
    if json_file:
        clear_json(json_file, inputs)
    for output in filter(None, (out, submission)):
        check_output(output, inputs)
    runs_networks = bool(sources) or method not in (None, MARKER_BASELINE, *METHODS[0].estimators)
    if runs_networks + bool(predictions) + (method == MARKER_BASELINE) > 1:
        raise InputError("Give only one of a --model or --method, --predictions, and --method marker.")

    articulated = [each for each in METHODS if each.answers_with == "articulated"]
    if any(method in each.estimators for each in articulated) or holds_sequences(dataset):
        names = [name for each in articulated for name in (each.training_name, *each.estimators)]
        if predictions or coarse_only or fused_only or method not in (None, *names):
            raise InputError(
                f"{dataset} is of a jointed object: leave out the block's options. `score` takes your own poses."
            )
        from synthgen.evaluate.articulated.entry import evaluate_articulated

        evaluation = evaluate_articulated(
            dataset,
            sources,
            method=method,
            n=n,
            submission=_path(submission),
            intrinsics=intrinsics,
            part_models=_path(part_models),
            robot=_path(robot),
            device=device,
        )
    else:
        if submission or intrinsics or part_models or robot:
            raise InputError(
                f"--submission, --intrinsics, --models and --robot are for jointed objects, not for {dataset}."
            )
        from synthgen.evaluate.block.entry import evaluate_block

        evaluation = evaluate_block(
            dataset,
            sources,
            method=method,
            n=n,
            predictions=_path(predictions),
            dictionary=dictionary,
            coarse_only=coarse_only,
            fused_only=fused_only,
            device=device,
        )
    if json_file:
        write_json(Path(json_file), evaluation.data)
    if out:
        write_atomically(Path(out), evaluation.html().encode())
    return evaluation


def _path(file: File | None) -> Path | None:
    return Path(file) if file else None
