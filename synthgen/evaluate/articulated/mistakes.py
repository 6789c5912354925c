"""Points out the mistakes in a set of estimates that would otherwise show only as a low score."""

import warnings
from collections.abc import Mapping

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import PoseSequence
from synthgen.geometry.transforms import invert, length

_MAX_PLAUSIBLE_DEPTH = 30.0  # Metres. It is beyond a depth camera's range, so the poses are probably in millimetres.
# A constant offset is reported only if all three hold. Looser values would also report an estimator's own bias.
_MIN_OFFSET_FRAMES = 3
_MIN_OFFSET = 0.02  # Metres.
_MAX_OFFSET_SPREAD = 0.2  # The median deviation from the offset, as a share of the offset.


def check_estimates(sequences: list[PoseSequence], estimates: Mapping[Key, Info]) -> None:
    """Raise if the estimates are for none of the sequences. Warn of wrong names, frames, axes, units and origins."""
    poses = {key: info.camera_from_model for key, info in estimates.items() if info.camera_from_model is not None}
    _check_sequence_names(sequences, estimates)
    _check_frames_and_parts(sequences, poses)
    _check_axes_and_units(poses)
    _check_origins(sequences, poses)


def _check_sequence_names(sequences: list[PoseSequence], estimates: Mapping[Key, Info]) -> None:
    true_names = [sequence.name for sequence in sequences]
    given_names = {key.sequence for key in estimates}
    if given_names.isdisjoint(true_names):
        example = min(given_names)
        raise InputError(f"The estimates are for '{example}', which the truth lacks. {suggest(example, true_names)}")
    absent = [name for name in true_names if name not in given_names]
    if absent:
        warnings.warn(f"There are no estimates for {', '.join(absent)}, whose images all count as wrong.", stacklevel=2)


def _check_frames_and_parts(sequences: list[PoseSequence], poses: Mapping[Key, np.ndarray]) -> None:
    true_keys: set[Key] = set()
    for sequence in sequences:
        for shot in sequence.shots:
            true_keys.update(Key(sequence.name, shot.frame, part) for part in range(len(sequence.parts)))
    unmatched = [key for key in poses if key not in true_keys]
    if unmatched:
        message = f"{len(unmatched):,} estimates have no truth, and are left out: {unmatched[0].path} is one."
        warnings.warn(message, stacklevel=2)


def _check_axes_and_units(poses: Mapping[Key, np.ndarray]) -> None:
    if not poses:
        return
    median_depth = np.median([pose[2, 3] for pose in poses.values()])
    if median_depth <= 0:
        warnings.warn("Most estimates lie behind the camera. The files have OpenGL's axes.", stacklevel=2)
    elif median_depth >= _MAX_PLAUSIBLE_DEPTH:
        warnings.warn("Most estimates lie far away. The files are in metres.", stacklevel=2)


def _check_origins(sequences: list[PoseSequence], poses: Mapping[Key, np.ndarray]) -> None:
    for sequence in sequences:
        for part, name in enumerate(sequence.parts):
            offset = _constant_offset(sequence, part, poses)
            if offset is not None:
                warnings.warn(
                    f"Part {name} of {sequence.name} is always {1000 * offset:.0f} mm off, the same way. Poses are of "
                    "the part's model, whose origin may not be the link's.",
                    stacklevel=2,
                )


def _constant_offset(sequence: PoseSequence, part: int, poses: Mapping[Key, np.ndarray]) -> float | None:
    """Return the estimates' distance from the truth in metres, if in the model's own frame it hardly varies."""
    offsets = []
    for shot in sequence.shots:
        truth = shot.infos[part].camera_from_model
        estimate = poses.get(Key(sequence.name, shot.frame, part))
        if truth is not None and estimate is not None:
            true_from_estimated = invert(truth) @ estimate
            offsets.append(true_from_estimated[:3, 3])
    if len(offsets) < _MIN_OFFSET_FRAMES:
        return None
    median_offset = np.median(offsets, axis=0)
    distance = float(length(median_offset))
    spread = np.median(length(offsets - median_offset))
    if distance >= _MIN_OFFSET and spread < _MAX_OFFSET_SPREAD * distance:
        return distance
    return None
