"""Recall of a BOP results file, as the BOP toolkit counts it for localization.

A target is an object in an image, with the number of its instances that are to be found.
"""

import functools
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from synthgen.errors import InputError
from synthgen.evaluate import pose_errors
from synthgen.evaluate.bop.splits import choose_split
from synthgen.evaluate.bop.targets import BopSplit, most_visible_first
from synthgen.evaluate.parallel import map_in_processes
from synthgen.evaluate.table import TextTable
from synthgen.formats.bop_results import BopTarget, model_symmetries, read_image_width, read_results

MEASURES = {"add": "ADD", "add_s": "ADD-S", "ar_mssd": "AR MSSD", "ar_mspd": "AR MSPD"}  # JSON keys, and titles.
# BOP's thresholds, over which a measure's recall is averaged. They are shares of the object's diameter, except for
# MSPD, where they are pixels in an image of `REFERENCE_WIDTH`.
THRESHOLDS = {
    "add": [0.1],
    "add_s": [0.1],
    "ar_mssd": [0.05 * step for step in range(1, 11)],
    "ar_mspd": [5.0 * step for step in range(1, 11)],
}
REFERENCE_WIDTH = 640  # Pixels.
_MIN_PLAUSIBLE_DEPTH = 0.02  # Metres. BOP's t is in millimetres, so one of up to 20 m that is in metres falls below it.


class _ObjectModel(NamedTuple):
    vertex_tree: cKDTree  # Of the (n, 3) vertices, in metres.
    symmetries: np.ndarray  # (s, 4, 4), with the identity.
    diameter: float  # Metres.


class _TargetCounts(NamedTuple):
    correct: list[float]  # For each measure: the instances that were found, averaged over its thresholds.
    instances: int
    missing: int  # The instances for which there are too few estimates.


def score_results(results: Path, root: Path, split: str | None = None) -> dict[str, Any]:
    """Return each measure's recall as JSON data, over all targets and for each object.

    `results` is the CSV file of estimates, and `root` is the dataset. `choose_split` says which split is the default.
    """
    split = choose_split(root, split)
    estimates = read_results(results)
    bop = BopSplit.read(root, split)
    if bop.targets.keys().isdisjoint(estimates):
        raise InputError(f"None of the rows of {results} is for a target in {root / split}. Is it for another --split?")
    _warn_if_in_metres(estimates)
    return score_estimates(estimates, bop)


def score_estimates(estimates: dict[BopTarget, list[np.ndarray]], bop: BopSplit) -> dict[str, Any]:
    """Return what `score_results` does, for each target's (4, 4) poses with the best-scored first."""

    @functools.lru_cache(maxsize=1)  # The targets are sorted by object, so one model at a time is enough.
    def load_model(obj_id: int) -> _ObjectModel:
        info = bop.models_info[obj_id]
        vertex_tree = cKDTree(bop.read_vertices(obj_id))
        return _ObjectModel(vertex_tree, model_symmetries(info), diameter=info["diameter"] / 1000)

    width_of_scene = functools.cache(functools.partial(read_image_width, bop.root))
    sorted_targets = sorted(bop.targets, key=lambda target: target.obj_id)

    def score_target(index: int) -> _TargetCounts:
        target = sorted_targets[index]
        image = bop.image_of(target)
        instances = bop.targets[target]
        best_estimates = estimates.get(target, [])[:instances]
        truths = [instance.camera_from_object for instance in most_visible_first(image, target.obj_id)[:instances]]
        width = width_of_scene(image.folder)

        errors = np.zeros((len(best_estimates), len(truths), len(MEASURES)))
        for row, estimate in enumerate(best_estimates):
            for column, truth in enumerate(truths):
                errors[row, column] = _normalized_errors(estimate, truth, load_model(target.obj_id), image.K, width)
        correct = [count_correct(errors[..., index], measure) for index, measure in enumerate(MEASURES)]
        return _TargetCounts(correct, instances, missing=instances - len(best_estimates))

    all_counts = map_in_processes(score_target, len(sorted_targets), "targets")
    counts_by_object = defaultdict(list)
    for target, counts in zip(sorted_targets, all_counts, strict=True):
        counts_by_object[target.obj_id].append(counts)

    summary = _recalls(all_counts)
    summary["split"] = bop.name
    summary["objects"] = {str(obj_id): _recalls(of_object) for obj_id, of_object in counts_by_object.items()}
    return summary


def count_correct(errors: np.ndarray, measure: str) -> float:
    """Return the number of truths that are found, averaged over a measure's thresholds.

    `errors` is (estimates, truths), in the unit of those thresholds, with the best-scored estimate first.
    """
    return float(np.mean([len(match_greedily(errors, threshold)) for threshold in THRESHOLDS[measure]]))


def match_greedily(errors: np.ndarray, threshold: float) -> dict[int, int]:
    """Return the truth of each estimate that has one. In turn, each takes the nearest that is left, if near enough."""
    matches = {}
    unmatched = list(range(errors.shape[1]))
    for estimate, errors_by_truth in enumerate(errors.tolist()):
        if not unmatched:
            break
        nearest = min(unmatched, key=errors_by_truth.__getitem__)
        if errors_by_truth[nearest] < threshold:
            unmatched.remove(nearest)
            matches[estimate] = nearest
    return matches


def recall_table(summary: dict[str, Any]) -> TextTable:
    """Return what `score_results` gives as a table."""
    rows = [_format_recalls("all", summary)]
    for obj_id, recalls in summary["objects"].items():
        rows.append(_format_recalls(f"object {obj_id}", recalls))
    return TextTable(f"Recall on {summary['split']}", ["", *MEASURES.values(), "targets", "no estimate"], rows)


def _warn_if_in_metres(estimates: dict[BopTarget, list[np.ndarray]]) -> None:
    median_depth = np.median([poses[0][2, 3] for poses in estimates.values()])
    if 0 < median_depth < _MIN_PLAUSIBLE_DEPTH:
        message = f"Most estimates lie within {1000 * _MIN_PLAUSIBLE_DEPTH:.0f} mm of the camera. Is t in metres?"
        warnings.warn(message, stacklevel=3)


def _normalized_errors(
    estimate: np.ndarray, truth: np.ndarray, model: _ObjectModel, K: np.ndarray, width: int
) -> list[float]:
    """Return the error of each of `MEASURES`, in the unit of its thresholds."""
    vertices = model.vertex_tree.data
    add = pose_errors.average_distance(estimate, truth, vertices)
    add_s_limit = max(THRESHOLDS["add_s"]) * model.diameter
    add_s = pose_errors.average_nearest_distance(estimate, truth, model.vertex_tree, add_s_limit)
    mssd, mspd = pose_errors.max_symmetric_distances(estimate, truth, vertices, model.symmetries, K)
    image_scale = width / REFERENCE_WIDTH
    return [add / model.diameter, add_s / model.diameter, mssd / model.diameter, mspd / image_scale]


def _recalls(targets: list[_TargetCounts]) -> dict[str, Any]:
    instances = sum(target.instances for target in targets)
    correct = np.sum([target.correct for target in targets], axis=0).tolist()
    recalls = {measure: count / instances for measure, count in zip(MEASURES, correct, strict=True)}
    return recalls | {"targets": instances, "missing": sum(target.missing for target in targets)}


def _format_recalls(label: str, recalls: dict[str, Any]) -> list[str]:
    values = [f"{recalls[measure]:.6f}" for measure in MEASURES]
    return [label, *values, f"{recalls['targets']:,}", f"{recalls['missing']:,}"]
