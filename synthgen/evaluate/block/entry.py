"""Evaluates a method, a file of predictions or the marker baseline on a test set with a block."""

from dataclasses import replace
from pathlib import Path

from synthgen.dataset.cases import TestSet, read_cases
from synthgen.errors import InputError, require_train_extra
from synthgen.evaluate import MARKER_BASELINE
from synthgen.evaluate.block import report, run, tables
from synthgen.evaluate.block.contestant import Contestant, stages_of
from synthgen.evaluate.block.marker import Marker
from synthgen.evaluate.block.method_runner import MethodRunner
from synthgen.evaluate.block.predictions import Predictions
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
    tests = unloc.read_unloc(Path(dataset), n) if is_unloc else read_cases(dataset, n)
    tests = replace(tests, coarse_only=coarse_only)
    contestant: Contestant
    if predictions:
        contestant = Predictions(tests, predictions)
    elif method == MARKER_BASELINE:
        contestant = Marker(tests, dictionary)
    else:
        contestant = _method_runner(tests, method, models, device)
    if fused_only:
        contestant.by_view = False
    results = run.evaluate(contestant)
    summary = results.summary()
    paragraphs = [*map(str, tables.tables(results)), "\n".join(tables.sentences(summary))]
    return Evaluation(summary, "\n\n".join(paragraphs), lambda: report.report(results))


def _method_runner(tests: TestSet, name: str | None, models: tuple[str, ...], device: str) -> MethodRunner:
    method = method_to_run(name, models, [each for each in METHODS if each.answers_with == "block"])
    if method.answers_with != "block":
        raise InputError(f"{models[0]} does not find a block, which is what {tests.name} tests.")
    require_train_extra("torch")
    setup = BlockSetup(tests.name, tests.target, stages_of(tests), tests.tool_frame)
    return MethodRunner(tests, method.block_estimator(setup, models, device))
