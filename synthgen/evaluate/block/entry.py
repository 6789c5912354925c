"""Evaluates a method, a file of predictions or the marker baseline on a test set with a block."""

from dataclasses import replace
from pathlib import Path

from synthgen.dataset.cases import TestSet, read_cases
from synthgen.errors import InputError, require_train_extra
from synthgen.evaluate import MARKER_BASELINE
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod, available_stages
from synthgen.evaluate.block.marker import MarkerBaseline
from synthgen.evaluate.block.method_runner import MethodRunner
from synthgen.evaluate.block.predictions import Predictions
from synthgen.evaluate.block.report import render_report
from synthgen.evaluate.block.run import run_evaluation
from synthgen.evaluate.block.tables import score_tables, summary_sentences
from synthgen.evaluate.result import Evaluation
from synthgen.formats import unloc
from synthgen.methods.estimators import BlockSetup
from synthgen.methods.registry import METHODS, method_to_run


def evaluate_block(
    dataset: str,
    models: tuple[str, ...],
    *,
    method: str | None,
    n: int | None,
    predictions: Path | None,
    dictionary: str,
    coarse_only: bool,
    fused_only: bool,
    device: str,
) -> Evaluation:
    """Score the first `n` poses of one of our datasets, or of a folder in the layout of the paper's."""
    is_unloc = Path(dataset, unloc.LABELS).is_file()
    test_set = unloc.read_unloc(Path(dataset), n) if is_unloc else read_cases(dataset, n)
    test_set = replace(test_set, coarse_only=coarse_only)

    evaluated: EvaluatedMethod
    if predictions:
        evaluated = Predictions(test_set, predictions)
    elif method == MARKER_BASELINE:
        evaluated = MarkerBaseline(test_set, dictionary)
    else:
        evaluated = _load_method(test_set, method, models, device)
    if fused_only:
        evaluated.answers_per_view = False

    results = run_evaluation(evaluated)
    summary = results.summary()
    paragraphs = [str(table) for table in score_tables(results)]
    paragraphs.append("\n".join(summary_sentences(summary)))
    return Evaluation(summary, "\n\n".join(paragraphs), html=lambda: render_report(results))


def _load_method(test_set: TestSet, name: str | None, models: tuple[str, ...], device: str) -> MethodRunner:
    block_methods = [method for method in METHODS if method.answers_with == "block"]
    method = method_to_run(name, models, block_methods)
    if method.answers_with != "block":
        raise InputError(f"{models[0]} does not find a block, which is what {test_set.name} tests.")
    require_train_extra("torch")
    setup = BlockSetup(
        name=test_set.name,
        target=test_set.target,
        stages=available_stages(test_set),
        tool_frame=test_set.tool_frame,
    )
    return MethodRunner(test_set, method.block_estimator(setup, models, device))
