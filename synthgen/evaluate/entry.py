"""What `synthgen evaluate` does: it finds out what kind of object a test set shows, and scores the answers."""

import os
from collections.abc import Sequence
from pathlib import Path

from synthgen.errors import InputError
from synthgen.evaluate import MARKER_BASELINE
from synthgen.evaluate.result import Evaluation
from synthgen.evaluate.rigid.recognition import is_rigid_evaluation
from synthgen.files import write_atomically, write_json
from synthgen.formats.sequence_reader import holds_sequences
from synthgen.methods.interface import File, Method, file_names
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
    split: str | None = None,
    results: File | None = None,
    no_depth: bool = False,
    intrinsics: tuple[float, float, float, float] | None = None,
    part_models: File | None = None,
    robot: File | None = None,
    json_file: File | None = None,
    out: File | None = None,
    device: str = "auto",
) -> Evaluation:
    """Do what `synthgen evaluate` does, and return the scores. `part_models` is the command's `--models`.

    `n` limits the test to the first n poses or images. `dictionary` is the marker baseline's, in OpenCV's ArUco.
    `intrinsics` are the fx, fy, cx and cy, in pixels, of the RGB-D camera that took a jointed object's images.
    `split` and `no_depth` are for rigid objects, whose poses in a BOP dataset are written to the CSV file `results`.
    The scores and the HTML report are written to `json_file` and `out`, if those are given.
    """
    dataset = os.fspath(dataset)
    sources = file_names(models)
    inputs = [file for file in (dataset, *sources, predictions, part_models, robot) if file]
    if json_file:
        clear_json(json_file, inputs)
    if out:
        check_output(out, inputs)
    if submission:
        check_output(submission, inputs)
    _check_one_source_of_estimates(sources, method, predictions)

    if is_rigid_evaluation(dataset, sources, method):
        is_given = {
            f"--method {MARKER_BASELINE}": method == MARKER_BASELINE,
            "--predictions": predictions,
            "--coarse-only": coarse_only,
            "--fused-only": fused_only,
            "--submission": submission,
            "--intrinsics": intrinsics,
            "--models": part_models,
            "--robot": robot,
        }
        if options := [option for option, given in is_given.items() if given]:
            raise InputError(
                f"Leave out the options that are not for rigid objects ({', '.join(options)}). "
                "`score` takes your own poses, as BOP's CSV file."
            )
        from synthgen.evaluate.rigid.entry import evaluate_rigid

        evaluation = evaluate_rigid(
            dataset,
            sources,
            method=method,
            n=n,
            split=split,
            results=_path(results),
            use_depth=not no_depth,
            device=device,
        )
    elif split or results or no_depth:
        raise InputError(f"--split, --results and --no-depth are for rigid objects, not for {dataset}.")
    elif _is_articulated_estimator(method) or holds_sequences(dataset):
        _refuse_block_options(dataset, method, predictions, coarse_only, fused_only)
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


def _check_one_source_of_estimates(models: tuple[str, ...], method: str | None, predictions: File | None) -> None:
    """Raise if the options ask for more than one of a network, a file of predictions and the marker baseline."""
    # To name the default method is the same as to name none.
    names_other_method = method not in (None, MARKER_BASELINE) and method not in METHODS[0].estimators
    wants_network = bool(models) or names_other_method
    wants_predictions = bool(predictions)
    wants_marker = method == MARKER_BASELINE
    if [wants_network, wants_predictions, wants_marker].count(True) > 1:
        raise InputError(
            "Give only one of these: a network (--model or --method), a file (--predictions), "
            "or the marker baseline (--method marker)."
        )


def _refuse_block_options(
    dataset: str, method: str | None, predictions: File | None, coarse_only: bool, fused_only: bool
) -> None:
    """Raise if a jointed object is to be scored with options that are only for a block."""
    is_given = {
        f"--method {method}": not _suits_jointed_objects(method),
        "--predictions": bool(predictions),
        "--coarse-only": coarse_only,
        "--fused-only": fused_only,
    }
    options = [option for option, given in is_given.items() if given]
    if not options:
        return
    if _is_articulated_estimator(method):
        reason = f"--method {method} is for a jointed object"
    else:
        reason = f"{dataset} is of a jointed object"
    raise InputError(f"{reason}: leave out the block's options ({', '.join(options)}). `score` takes your own poses.")


def _articulated_methods() -> list[Method]:
    return [method for method in METHODS if method.answers_with == "articulated"]


def _is_articulated_estimator(name: str | None) -> bool:
    return any(name in method.estimators for method in _articulated_methods())


def _suits_jointed_objects(name: str | None) -> bool:
    """Whether --method may have this value for a jointed object. The name that `train --method` takes will do too."""
    training_names = [method.training_name for method in _articulated_methods()]
    return name is None or name in training_names or _is_articulated_estimator(name)


def _path(file: File | None) -> Path | None:
    return Path(file) if file else None
