"""Evaluates a model of rigid objects on one of our datasets, or on a dataset in BOP's format."""

from pathlib import Path
from typing import Any

from synthgen.dataset.reader import open_test_split
from synthgen.errors import DatasetError, InputError, require_train_extra
from synthgen.evaluate.bop.recall import score_estimates
from synthgen.evaluate.bop.splits import choose_split, list_splits
from synthgen.evaluate.bop.targets import BopSplit
from synthgen.evaluate.result import Evaluation
from synthgen.evaluate.rigid.bop_cases import match_classes, read_bop_cases, to_bop_results
from synthgen.evaluate.rigid.cases import RigidTestSet
from synthgen.evaluate.rigid.dataset_cases import read_dataset_cases
from synthgen.evaluate.rigid.recognition import has_rigid_objects, is_bop_dataset
from synthgen.evaluate.rigid.report import render_report
from synthgen.evaluate.rigid.run import ImageResult, run_estimator
from synthgen.evaluate.rigid.scores import class_recalls, list_answers, summarize
from synthgen.evaluate.rigid.tables import score_tables, summary_sentences
from synthgen.formats.bop_results import check_results_file, poses_by_target, write_results
from synthgen.methods.estimators import RigidEstimator
from synthgen.methods.registry import METHODS, method_to_run


def evaluate_rigid(
    dataset: str,
    models: tuple[str, ...],
    *,
    method: str | None,
    n: int | None,
    split: str | None,
    results: Path | None,
    use_depth: bool,
    device: str,
) -> Evaluation:
    """Estimate the first `n` images of a split, and score them. A BOP dataset's estimates are written to `results`."""
    if is_bop_dataset(dataset):
        if results:
            check_results_file(results, models)
        estimator = _load_estimator(dataset, models, method, device)
        return _evaluate_on_bop(estimator, Path(dataset), split, n, results, use_depth)
    if not has_rigid_objects(dataset):
        what = models[0] if models else f"--method {method}"
        raise InputError(
            f"{what} is for rigid objects, and {dataset} is no test set of those. Give a dataset of --task objects "
            "or bin, or the top folder of a BOP dataset, which holds models/ and the splits."
        )
    if results:
        raise InputError(f"--results is for a BOP dataset. Make one with: synthgen export {dataset} --format bop")
    estimator = _load_estimator(dataset, models, method, device)
    return _evaluate_on_dataset(estimator, dataset, split, n, use_depth)


def _load_estimator(dataset: str, models: tuple[str, ...], name: str | None, device: str) -> RigidEstimator:
    if not models:
        raise InputError(f"No network is shipped for the objects of {dataset}. Train one, and give it with --model.")
    if len(models) > 1:
        raise InputError("Give one --model. One network finds all the rigid objects that it was trained on.")
    method = method_to_run(name, models, METHODS)
    if method.answers_with != "rigid":
        raise InputError(f"{models[0]} is not for rigid objects, which is what {dataset} tests.")
    require_train_extra("torch")
    return method.rigid_estimator(models[0], device)


def _evaluate_on_dataset(
    estimator: RigidEstimator, location: str, split: str | None, n: int | None, use_depth: bool
) -> Evaluation:
    data = open_test_split(location, split)
    if not len(data):
        raise DatasetError(f"{location} has no {data.split} split.")
    test_set = read_dataset_cases(data, location, estimator.classes, n, use_depth)
    results = run_estimator(estimator, test_set)
    return _evaluation(estimator, test_set, results, class_recalls(test_set, results))


def _evaluate_on_bop(
    estimator: RigidEstimator, root: Path, split: str | None, n: int | None, results_file: Path | None, use_depth: bool
) -> Evaluation:
    split = choose_split(root, split, needs_truth=False)
    annotated_splits = list_splits(root)
    has_truth = split in annotated_splits
    if not has_truth and not results_file:
        others = "".join(f", or score --split {other}" for other in annotated_splits)
        raise InputError(f"{root / split} has no true poses. Write the estimates with --results FILE.csv{others}.")
    bop = BopSplit.read(root, split, annotated=has_truth).first_images(n)
    if not bop.images or (has_truth and not bop.targets):
        raise DatasetError(f"{root / split} has nothing to estimate: no image of it has a target.")

    classes = match_classes(bop, estimator.classes)
    test_set = read_bop_cases(bop, classes, has_truth, use_depth)
    results = run_estimator(estimator, test_set)
    rows = to_bop_results(bop, classes, test_set, results)
    if results_file:
        write_results(results_file, rows)
    recalls = score_estimates(poses_by_target(rows), bop) if has_truth else {}
    return _evaluation(estimator, test_set, results, recalls)


def _evaluation(
    estimator: RigidEstimator, test_set: RigidTestSet, results: list[ImageResult], recalls: dict[str, Any]
) -> Evaluation:
    summary = summarize(estimator, test_set, results) | recalls
    summary["answers"] = list_answers(test_set, results)
    paragraphs = [str(table) for table in score_tables(summary)]
    paragraphs.append("\n".join(summary_sentences(summary)))
    text = "\n\n".join(paragraphs)
    return Evaluation(summary, text, html=lambda: render_report(estimator, test_set, results, summary))
