"""The Articulated Object Challenge's three criteria, over objects, sequences and parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from synthgen.evaluate import pose_errors
from synthgen.evaluate.articulated.mistakes import check_estimates
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import PoseSequence, SequenceFrame
from synthgen.geometry.points import diameter

CRITERIA = {"ad": "AD", "5cm5deg": "5cm 5deg", "iou": "IoU"}  # Their keys in the JSON results, and their titles.
# A verdict on a pose has a 1 or a 0 for each criterion, and then one for whether there is an estimate at all.
_HAS_ESTIMATE = len(CRITERIA)
_VERDICT_SIZE = len(CRITERIA) + 1

# These four thresholds are the challenge's.
_MAX_AVERAGE_DISTANCE = 0.1  # As a share of the part's diameter.
_MAX_TRANSLATION_ERROR = 0.05  # Metres.
_MAX_ROTATION_ERROR = np.radians(5)
_MIN_IOU = 0.5

_HIDDEN_OCCLUSION = 0.95  # A part of which a larger share is occluded is reported as hidden. It is still scored.


def score_estimates(sequences: list[PoseSequence], estimates: Mapping[Key, Info]) -> dict[str, Any]:
    """Return the share of the images that meet each criterion, as JSON data."""
    return summarize_verdicts(judge_estimates(sequences, estimates))


def judge_estimates(sequences: list[PoseSequence], estimates: Mapping[Key, Info]) -> dict[PoseSequence, np.ndarray]:
    """Return (frames, parts, 4) verdicts for each sequence. They are NaN for a part without a true pose."""
    check_estimates(sequences, estimates)
    return {sequence: _judge_sequence(sequence, estimates) for sequence in sequences}


def image_verdicts(part_verdicts: np.ndarray) -> np.ndarray:
    """Return (frames, 4) verdicts for (frames, parts, 4). An image meets a criterion only if all its parts do."""
    return np.nanmin(part_verdicts, axis=1)


def failed_criteria(verdict: np.ndarray) -> list[str]:
    """Return the titles of the criteria that one verdict fails."""
    return [title for title, passed in zip(CRITERIA.values(), verdict[:_HAS_ESTIMATE], strict=True) if passed == 0]


def summarize_verdicts(verdicts: dict[PoseSequence, np.ndarray]) -> dict[str, Any]:
    """Return the success rates as JSON data: over all images, for each object, and for each sequence and its parts."""
    by_sequence = {sequence: image_verdicts(part_verdicts) for sequence, part_verdicts in verdicts.items()}
    by_object: dict[str, list[np.ndarray]] = {}
    for sequence, rows in by_sequence.items():
        by_object.setdefault(sequence.object, []).append(rows)

    summary = _success_rates(np.concatenate(list(by_sequence.values())))
    summary["objects"] = {name: _success_rates(np.concatenate(arrays)) for name, arrays in by_object.items()}
    summary["sequences"] = {}
    for sequence, rows in by_sequence.items():
        parts = _success_rates_by_part(sequence, verdicts[sequence])
        summary["sequences"][sequence.name] = _success_rates(rows) | {"parts": parts}
    summary["hidden"] = sum(_has_hidden_part(shot) for sequence in verdicts for shot in sequence.shots)
    return summary


def _judge_sequence(sequence: PoseSequence, estimates: Mapping[Key, Info]) -> np.ndarray:
    verdicts = np.full((len(sequence.shots), len(sequence.parts), _VERDICT_SIZE), np.nan)
    for part, vertices in enumerate(sequence.vertices):
        part_diameter = diameter(vertices)
        for row, shot in enumerate(sequence.shots):
            truth = shot.infos[part].camera_from_model
            if truth is None:
                continue
            info = estimates.get(Key(sequence.name, shot.frame, part))
            if info is None or info.camera_from_model is None:
                verdicts[row, part] = 0
            else:
                verdicts[row, part] = _judge_pose(info.camera_from_model, truth, vertices, part_diameter)
    return verdicts


def _judge_pose(estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray, part_diameter: float) -> list[bool]:
    meets_ad = pose_errors.average_distance(estimate, truth, vertices) < _MAX_AVERAGE_DISTANCE * part_diameter
    meets_5cm = pose_errors.translation_error(estimate, truth) < _MAX_TRANSLATION_ERROR
    meets_5deg = pose_errors.rotation_error(estimate, truth) < _MAX_ROTATION_ERROR
    meets_iou = pose_errors.box_iou(estimate, truth, vertices) > _MIN_IOU
    has_estimate = True
    return [meets_ad, meets_5cm and meets_5deg, meets_iou, has_estimate]


def _success_rates(verdicts: np.ndarray) -> dict[str, Any]:
    """Return the share of (n, 4) verdicts that meet each criterion, and the counts of all and of missing ones."""
    means = verdicts.mean(axis=0).tolist()
    rates: dict[str, Any] = dict(zip(CRITERIA, means[:_HAS_ESTIMATE], strict=True))
    rates["images"] = len(verdicts)
    rates["missing"] = int((verdicts[:, _HAS_ESTIMATE] == 0).sum())
    return rates


def _success_rates_by_part(sequence: PoseSequence, part_verdicts: np.ndarray) -> dict[str, Any]:
    rates = {}
    for part, name in enumerate(sequence.parts):
        has_truth = ~np.isnan(part_verdicts[:, part, 0])
        if has_truth.any():
            rates[name] = _success_rates(part_verdicts[has_truth, part])
    return rates


def _has_hidden_part(shot: SequenceFrame) -> bool:
    return any((info.occlusion or 0) > _HIDDEN_OCCLUSION for info in shot.infos)
