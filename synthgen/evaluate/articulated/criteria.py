"""The Articulated Object Challenge's three criteria, over objects, sequences and parts."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.evaluate import pose_errors
from synthgen.evaluate.table import TextTable
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import Sequence
from synthgen.geometry.points import diameter
from synthgen.geometry.transforms import invert, length

CRITERIA = {"ad": "AD", "5cm5deg": "5cm 5deg", "iou": "IoU"}
_AD, _SHIFT, _TURN, _IOU = 0.1, 0.05, np.radians(5), 0.5
_HIDDEN = 0.95
_FAR = 30.0  # metres


def _verdicts(sequence: Sequence, estimates: Mapping[Key, Info]) -> np.ndarray:
    found = np.full((len(sequence.shots), len(sequence.parts), 4), np.nan)
    for part, vertices in enumerate(sequence.vertices):
        across = diameter(vertices)
        for row, shot in enumerate(sequence.shots):
            truth = shot.infos[part].camera_from_model
            estimate = estimates.get(Key(sequence.name, shot.frame, part), Info(None)).camera_from_model
            if truth is not None and estimate is None:
                found[row, part] = 0
            elif truth is not None and estimate is not None:
                shift, turn = pose_errors.shift_and_turn(estimate, truth)
                near = pose_errors.average_distance(estimate, truth, vertices) < _AD * across
                overlaps = pose_errors.box_overlap(estimate, truth, vertices) > _IOU
                found[row, part] = near, shift < _SHIFT and turn < _TURN, overlaps, True
    return found


def score(sequences: list[Sequence], estimates: Mapping[Key, Info]) -> dict[str, Any]:
    return summarized(verdicts(sequences, estimates))


def verdicts(sequences: list[Sequence], estimates: Mapping[Key, Info]) -> dict[Sequence, np.ndarray]:
    """(frames, parts, 4): whether each criterion is met, and whether there is an estimate. NaN without a true pose."""
    _check(sequences, estimates)
    return {sequence: _verdicts(sequence, estimates) for sequence in sequences}


def summarized(by_part: dict[Sequence, np.ndarray]) -> dict[str, Any]:
    """Verdicts as JSON data. An image counts if all its parts do."""
    whole = {sequence: np.nanmin(found, axis=1) for sequence, found in by_part.items()}
    summary: dict[str, Any] = _rates(np.concatenate([*whole.values()])) | {"objects": {}, "sequences": {}}
    summary["hidden"] = sum(any((i.occlusion or 0) > _HIDDEN for i in shot.infos) for s in by_part for shot in s.shots)
    for sequence, found in by_part.items():
        alike = [rows for other, rows in whole.items() if other.object == sequence.object]
        summary["objects"][sequence.object] = _rates(np.concatenate(alike))
        parts = {
            name: rows[~np.isnan(rows[:, 0])] for name, rows in zip(sequence.parts, found.swapaxes(0, 1), strict=True)
        }
        parts = {name: _rates(rows) for name, rows in parts.items() if len(rows)}
        summary["sequences"][sequence.name] = _rates(whole[sequence]) | {"parts": parts}
    return summary


def table(summary: Mapping[str, Any], title: str) -> TextTable:
    rows = {"all": summary} | (summary["objects"] if len(summary["objects"]) > 1 else {})
    for name, sequence in summary["sequences"].items():
        rows |= {name: sequence} | {(name, part): rates for part, rates in sequence["parts"].items()}
    cells = [
        [
            key if isinstance(key, str) else f"  part {key[1]}",
            *(f"{rates[criterion]:.2%}" for criterion in CRITERIA),
            *(f"{rates[count]:,}" for count in ("images", "missing")),
        ]
        for key, rates in rows.items()
    ]
    if summary["hidden"]:
        title += f" ({summary['hidden']:,} of {summary['images']:,} have a part that hardly shows)"
    return TextTable(title, ["", *CRITERIA.values(), "images", "no estimate"], cells)


def _rates(rows: np.ndarray) -> dict[str, Any]:
    counts = {"images": len(rows), "missing": int((rows[:, 3] == 0).sum())}
    return dict(zip(CRITERIA, rows.mean(axis=0).tolist(), strict=False)) | counts


def _check(sequences: list[Sequence], estimates: Mapping[Key, Info]) -> None:
    """Slips that would otherwise show only as a low score."""
    names, given = [sequence.name for sequence in sequences], sorted({key.sequence for key in estimates})
    if not set(names) & set(given):
        raise InputError(f"The estimates are for '{given[0]}', which the truth lacks. {suggest(given[0], names)}")
    if absent := [name for name in names if name not in given]:
        warnings.warn(f"There are no estimates for {', '.join(absent)}, whose images all count as wrong.", stacklevel=3)
    frames = {sequence.name: {shot.frame for shot in sequence.shots} for sequence in sequences}
    parts = {sequence.name: len(sequence.parts) for sequence in sequences}
    posed = {key: info.camera_from_model for key, info in estimates.items() if info.camera_from_model is not None}
    if strays := [
        key for key in posed if key.frame not in frames.get(key.sequence, ()) or key.part >= parts[key.sequence]
    ]:
        warnings.warn(
            f"{len(strays):,} estimates have no truth, and are left out: {strays[0].path} is one.", stacklevel=3
        )
    if posed and not 0 < (depth := np.median([pose[2, 3] for pose in posed.values()])) < _FAR:
        cause = "behind the camera. The files have OpenGL's axes" if depth <= 0 else "far away. The files are in metres"
        warnings.warn(f"Most estimates lie {cause}.", stacklevel=3)
    for sequence in sequences:
        for part, name in enumerate(sequence.parts):
            if shift := _steady_shift(sequence, part, posed):
                warnings.warn(
                    f"Part {name} of {sequence.name} is always {1000 * shift:.0f} mm off, the same way. Poses are of "
                    "the part's model, whose origin may not be the link's.",
                    stacklevel=3,
                )


def _steady_shift(sequence: Sequence, part: int, posed: Mapping[Key, np.ndarray]) -> float:
    """How far the estimates are from the truth in the model's own frame, if that hardly varies."""
    pairs = [(shot.infos[part].camera_from_model, Key(sequence.name, shot.frame, part)) for shot in sequence.shots]
    shifts = [(invert(truth) @ posed[key])[:3, 3] for truth, key in pairs if truth is not None and key in posed]
    if len(shifts) < 3 or (size := float(length(usual := np.median(shifts, axis=0)))) < 0.02:
        return 0.0
    return size if np.median(length(shifts - usual)) < 0.2 * size else 0.0
