"""Runs the estimators for jointed objects on test sequences, and scores them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.errors import InputError
from synthgen.evaluate.articulated import criteria
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import Sequence, SequenceFrame, in_order, title_of
from synthgen.geometry.transforms import centred, rigid
from synthgen.methods.estimators import ArticulatedEstimator, Articulation
from synthgen.progress import progress_bar

_SAME_SIZE = 0.1  # the share of a part's longest side by which its model's sides may differ from the network's


@dataclass
class Trial:
    """One method on every sequence."""

    answers: dict[SequenceFrame, Articulation] = field(default_factory=dict)
    estimates: dict[Key, Info] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)
    verdicts: dict[Sequence, np.ndarray] = field(default_factory=dict)


class ArticulatedResults:
    def __init__(
        self, name: str, sequences: list[Sequence], locators: list[ArticulatedEstimator], titles: dict[str, str]
    ) -> None:
        """Each sequence takes the network that is named after its object, or else the only one.

        As in the challenge, the object is known to be in every image, so the best fit counts however unsure it is.
        """
        self.name, self.sequences, self.trials = name, sequences, {method: Trial() for method in titles}
        self.titles = titles
        self.locators = {sequence: _locator_for(sequence, locators) for sequence in sequences}
        as_infos = {sequence: _converter(sequence, locator) for sequence, locator in self.locators.items()}
        for sequence, shot in progress_bar([*self.shots()], desc="Evaluating", unit=" images", leave=False):
            locator, pictures, began = self.locators[sequence], shot.pictures(), time.perf_counter()
            fit = locator.detect(**pictures)
            looking = time.perf_counter() - began
            for method, trial in self.trials.items():
                began = time.perf_counter()
                trial.answers[shot] = found = fit(method)
                trial.seconds.append(looking + time.perf_counter() - began)
                trial.estimates |= as_infos[sequence](shot, found)
        for trial in self.trials.values():
            trial.verdicts = criteria.verdicts(sequences, trial.estimates)

    def shots(self) -> Iterator[tuple[Sequence, SequenceFrame]]:
        return ((sequence, shot) for sequence in self.sequences for shot in sequence.shots)

    def summary(self) -> dict[str, Any]:
        """As JSON data. The first method's rates stand at the top too."""
        methods = {
            method: criteria.summarized(trial.verdicts)
            | {"seconds": float(np.mean(trial.seconds)), "joints": self._joint_errors(trial)}
            for method, trial in self.trials.items()
        }
        models = {s.object: k.training | {"source": k.source} for s, k in self.locators.items()}
        first = next(iter(methods.values()))
        return (
            {"dataset": self.name, "models": models}
            | {key: first[key] for key in criteria.CRITERIA}
            | {"methods": methods}
        )

    def _joint_errors(self, trial: Trial) -> dict[str, Any]:
        """Where the true values are known. A missing value is an endless error."""
        errors = defaultdict(list)
        for sequence, shot in self.shots():
            for joint in (joint for joint in self.locators[sequence].joints if joint.name in shot.joints):
                off = trial.answers[shot].joints.get(joint.name, np.nan) - shot.joints[joint.name]
                errors[joint].append(abs(off if joint.slides else float(centred(off))))
        return {
            joint.name: {"median_error": float(np.median(np.nan_to_num(off, nan=np.inf))), "slides": joint.slides}
            for joint, off in errors.items()
        }


def _locator_for(sequence: Sequence, locators: list[ArticulatedEstimator]) -> ArticulatedEstimator:
    named = [each for each in locators if title_of(each.object_name).lower() == sequence.object.lower()]
    if len(named or locators) != 1:
        known = ", ".join(each.object_name for each in locators)
        raise InputError(f"{sequence.name} needs one --model of its object. Those given are of: {known}.")
    return (named or locators)[0]


def _converter(
    sequence: Sequence, locator: ArticulatedEstimator
) -> Callable[[SequenceFrame, Articulation], dict[Key, Info]]:
    """To poses of the sequence's models, which have the links' axes and may have any origin."""
    names = in_order(sequence.object, locator.part_bounds)
    own = np.array([locator.part_bounds[name] for name in names])
    theirs = np.array([[points.min(axis=0), points.max(axis=0)] for points in sequence.vertices])
    sides = np.ptp(theirs, axis=1)
    if own.shape != theirs.shape or (abs(np.ptp(own, axis=1) - sides) > _SAME_SIZE * sides.max(axis=1)[:, None]).any():
        raise InputError(
            f"{locator.source} is for another object than that of {sequence.name}: the parts' number, sizes or axes "
            "differ. Render with --task jointed --robot URDF, train on that, and give the run with --model."
        )
    link_from_model = rigid(None, (own - theirs).mean(axis=1))

    def convert(shot: SequenceFrame, found: Articulation) -> dict[Key, Info]:
        size = next(info.size for info in shot.infos if info.camera_from_model is not None)
        poses = found.camera_from_part
        return {
            Key(sequence.name, shot.frame, part): Info(
                poses[name] @ link_from_model[part] if name in poses else None, sides[part], size
            )
            for part, name in enumerate(names)
        }

    return convert
