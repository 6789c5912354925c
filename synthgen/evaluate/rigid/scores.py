"""The scores of rigid objects' poses, as JSON data."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from synthgen.evaluate.rigid.cases import RigidTestSet
from synthgen.evaluate.rigid.matching import RECALLS
from synthgen.evaluate.rigid.run import ImageResult
from synthgen.methods.estimators import RigidEstimator

HIGH_CONFIDENCE = 0.9  # Of the answers above it, at least this share should be right.
WELL_VISIBLE = "at_least_70"
# For each row, by its JSON key: its title, and the visible shares from which and below which it counts a target.
VISIBILITY_ROWS = {
    "all": ("all targets", 0.0, np.inf),
    WELL_VISIBLE: ("at least 70% visible", 0.7, np.inf),
    "at_least_90": ("  90% and more", 0.9, np.inf),
    "70_to_90": ("  70% to 90%", 0.7, 0.9),
    "40_to_70": ("40% to 70% visible", 0.4, 0.7),
    "under_40": ("under 40% visible", 0.0, 0.4),
}


def summarize(estimator: RigidEstimator, test_set: RigidTestSet, results: list[ImageResult]) -> dict[str, Any]:
    """Return what was run, and all the scores but the recalls. Without true poses there are no scores."""
    timed = [result for result in results if not result.is_first] or results
    summary = {
        "dataset": test_set.name,
        "split": test_set.split,
        "models": {"rigid": estimator.training | {"source": estimator.source}},
        "images": len(test_set.cases),
        "images_with_depth": sum(case.has_depth for case in test_set.cases),
        "given_counts": any(case.counts is not None for case in test_set.cases),
        "seconds": float(np.median([result.seconds for result in timed])),
    }
    if not test_set.has_truth:
        return summary
    answers = list_answers(test_set, results)
    confident = [answer["right"] for answer in answers if answer["confidence"] > HIGH_CONFIDENCE]
    return summary | {
        "placed": _placed_by_visibility(test_set, results),
        "false_detections": _count_false(answers),
        "confident": _share_right(confident),
    }


def list_answers(test_set: RigidTestSet, results: list[ImageResult]) -> list[dict[str, Any]]:
    """Return an entry for each answer. One without a true copy has no `mssd`, and is not `right`."""
    entries = []
    for case, result in zip(test_set.cases, results, strict=True):
        for answer, match in zip(result.answers, result.matches.by_answer, strict=True):
            entry: dict[str, Any] = {
                "image": case.name,
                "class": answer.name,
                "score": float(answer.score),
                "confidence": float(answer.confidence),
                "visible": float(answer.visible),
            }
            if test_set.has_truth:
                entry["mssd"] = match.mssd if match else None
                entry["true_visible"] = case.truths[match.truth].visible if match else None
                entry["right"] = bool(match and match.is_right)
            entries.append(entry)
    return entries


def class_recalls(test_set: RigidTestSet, results: list[ImageResult]) -> dict[str, Any]:
    """Return the recalls over all targets, and the scores of each class. Every answer counts, whatever its score."""
    answers_by_class = defaultdict(list)
    for answer in list_answers(test_set, results):
        answers_by_class[answer["class"]].append(answer)
    names = {truth.name for case in test_set.cases for truth in case.truths if truth.is_target}
    classes = {}
    for name in sorted(names | answers_by_class.keys()):
        classes[name] = _recalls(test_set, results, name) | {
            "placed": _placed_by_visibility(test_set, results, name),
            "false_detections": _count_false(answers_by_class[name]),
        }
    return _recalls(test_set, results) | {"classes": classes}


def _recalls(test_set: RigidTestSet, results: list[ImageResult], name: str | None = None) -> dict[str, Any]:
    """Return them for one class, or else for all. A recall is None where there is no target."""
    targets = sum(truth.is_target and name in (None, truth.name) for case in test_set.cases for truth in case.truths)
    found = [counts for result in results for each, counts in result.matches.recalled.items() if name in (None, each)]
    recalls = {key: sum(counts[key] for counts in found) / targets if targets else None for key in RECALLS}
    return recalls | {"targets": targets}


def _placed_by_visibility(
    test_set: RigidTestSet, results: list[ImageResult], name: str | None = None
) -> dict[str, Any]:
    """Return the share of the targets that have a right answer, of one class or else of all."""
    outcomes = []
    for case, result in zip(test_set.cases, results, strict=True):
        placed = result.placed
        for index, truth in enumerate(case.truths):
            if truth.is_target and name in (None, truth.name):
                outcomes.append((truth.visible, index in placed))
    rows = {}
    for key, (_, low, high) in VISIBILITY_ROWS.items():
        rows[key] = _share_right([is_placed for visible, is_placed in outcomes if low <= visible < high])
    return rows


def _share_right(outcomes: Sequence[bool]) -> dict[str, Any]:
    right = sum(outcomes)
    return {"share": right / len(outcomes) if outcomes else None, "right": right, "count": len(outcomes)}


def _count_false(answers: list[dict[str, Any]]) -> int:
    return sum(answer["mssd"] is None for answer in answers)
