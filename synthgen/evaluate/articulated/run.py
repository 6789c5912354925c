"""Runs the estimators for jointed objects on test sequences, and scores them."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.errors import InputError
from synthgen.evaluate.articulated.criteria import CRITERIA, judge_estimates, summarize_verdicts
from synthgen.evaluate.articulated.model_frames import ModelFrames
from synthgen.evaluate.parallel import map_in_processes
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import PoseSequence, SequenceFrame, challenge_title
from synthgen.geometry.transforms import wrap_around_zero
from synthgen.methods.estimators import ArticulatedEstimator, Articulation


@dataclass
class EstimatorRun:
    """What one of a method's estimators, such as `chain`, made of every sequence."""

    articulations: dict[SequenceFrame, Articulation] = field(default_factory=dict)
    estimates: dict[Key, Info] = field(default_factory=dict)  # The same poses, as the challenge's files have them.
    seconds: list[float] = field(default_factory=list)  # For each image.
    verdicts: dict[PoseSequence, np.ndarray] = field(default_factory=dict)  # As `judge_estimates` gives them.


@dataclass(frozen=True)
class ArticulatedResults:
    """The runs of one or more estimators on a test set."""

    dataset: str
    models: dict[PoseSequence, ArticulatedEstimator]  # The model that each sequence was given to.
    frames: list[tuple[PoseSequence, SequenceFrame]]  # Every image, in the order of the verdicts.
    runs: dict[str, EstimatorRun]  # By the estimator's name.

    @property
    def first_estimator(self) -> str:
        """The name of the estimator whose results stand for the whole evaluation."""
        return next(iter(self.runs))

    def summary(self) -> dict[str, Any]:
        """Return the scores as JSON data. The first estimator's rates stand at the top level too."""
        models = {}
        for sequence, model in self.models.items():
            models[sequence.object] = model.training | {"source": model.source}
        scores = {name: self._score(run) for name, run in self.runs.items()}
        first_rates = {criterion: scores[self.first_estimator][criterion] for criterion in CRITERIA}
        return {"dataset": self.dataset, "models": models, **first_rates, "methods": scores}

    def _score(self, run: EstimatorRun) -> dict[str, Any]:
        scores = summarize_verdicts(run.verdicts)
        scores["seconds"] = float(np.mean(run.seconds))
        scores["joints"] = self._median_joint_errors(run)
        return scores

    def _median_joint_errors(self, run: EstimatorRun) -> dict[str, Any]:
        """Return them in radians or metres, where the true values are known. A missing value is an infinite error."""
        errors_by_joint = defaultdict(list)
        for sequence, shot in self.frames:
            estimated_values = run.articulations[shot].joints
            for joint in self.models[sequence].joints:
                if joint.name not in shot.joints:
                    continue
                error = estimated_values.get(joint.name, np.nan) - shot.joints[joint.name]
                if not joint.slides:
                    error = float(wrap_around_zero(error))
                errors_by_joint[joint].append(abs(error))
        return {
            joint.name: {"median_error": float(np.median(np.nan_to_num(errors, nan=np.inf))), "slides": joint.slides}
            for joint, errors in errors_by_joint.items()
        }


def run_estimators(
    dataset: str, sequences: list[PoseSequence], models: list[ArticulatedEstimator], names: list[str]
) -> ArticulatedResults:
    """Run the estimators called `names` on every frame, and judge their poses.

    As in the challenge, the object is known to be in every image, so the best fit counts however unsure it is.
    """
    model_by_sequence = {sequence: _choose_model(sequence, models) for sequence in sequences}
    model_frames = {sequence: ModelFrames(sequence, model) for sequence, model in model_by_sequence.items()}
    frames = [(sequence, shot) for sequence in sequences for shot in sequence.shots]
    runs = {name: EstimatorRun() for name in names}

    def estimate(index: int) -> list[tuple[Articulation, float]]:
        """Return each estimator's answer for one frame, and the seconds that it took."""
        sequence, shot = frames[index]
        pictures = shot.pictures()
        start = time.perf_counter()
        fit = model_by_sequence[sequence].detect(**pictures)
        shared_seconds = time.perf_counter() - start
        answers = []
        for name in runs:
            start = time.perf_counter()
            articulation = fit(name)
            answers.append((articulation, shared_seconds + time.perf_counter() - start))
        return answers

    for (sequence, shot), answers in zip(frames, map_in_processes(estimate, len(frames), "images"), strict=True):
        for run, (articulation, seconds) in zip(runs.values(), answers, strict=True):
            run.seconds.append(seconds)
            run.articulations[shot] = articulation
            run.estimates.update(model_frames[sequence].to_infos(shot, articulation))

    for run in runs.values():
        run.verdicts = judge_estimates(sequences, run.estimates)
    return ArticulatedResults(dataset, model_by_sequence, frames, runs)


def _choose_model(sequence: PoseSequence, models: list[ArticulatedEstimator]) -> ArticulatedEstimator:
    """Return the model that is named after the sequence's object, or else the only one."""
    matching = [model for model in models if challenge_title(model.object_name).lower() == sequence.object.lower()]
    candidates = matching or models
    if len(candidates) != 1:
        objects = ", ".join(model.object_name for model in models)
        raise InputError(f"{sequence.name} needs one --model of its object. Those given are of: {objects}.")
    return candidates[0]
