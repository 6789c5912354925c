"""Asks a method about every case, with each choice of cameras and clamp orientations, and collects its errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthgen.dataset.cases import Case, CaseImage
from synthgen.errors import InputError
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod
from synthgen.evaluate.block.results import (
    NO_CLAMP,
    STEPS_BY_CLAMP,
    TOLERANCE_BY_STAGE,
    BlockResults,
    ScoredEstimate,
    ScoreKey,
)
from synthgen.evaluate.parallel import map_in_processes
from synthgen.fitting.tolerances import COARSE, planar_errors, successes
from synthgen.geometry.planar import ORIGIN, Pose


class _Query(NamedTuple):
    """One group of a case's photographs, from which the method gives one estimate."""

    stage: str
    clamp: str  # Which of the clamp's orientations the photographs show: `first`, `second`, `both` or NO_CLAMP.
    camera: int | None  # None stands for all the cameras together.
    shots: list[CaseImage]


class _Score(NamedTuple):
    """An estimate's errors in x, y and theta, and a row of the tables that they count in."""

    row: ScoreKey
    errors: np.ndarray
    confidence: float


def run_evaluation(evaluated: EvaluatedMethod) -> BlockResults:
    """Return the method's errors on all its cases."""
    results = BlockResults(evaluated)
    is_multi_camera = any(len(_cameras_of(case)) > 1 for case in evaluated.cases)

    def score_case(index: int) -> tuple[list[_Score], list[bool]]:
        case = evaluated.cases[index]
        scores = list(_score_poses(evaluated, case, is_multi_camera))
        clamp_hits = list(_clamp_hits(evaluated, case)) if "fine" in evaluated.stages else []
        return scores, clamp_hits

    answers = map_in_processes(score_case, len(evaluated.cases), "poses")
    for case, (scores, clamp_hits) in zip(evaluated.cases, answers, strict=True):
        for score in scores:
            results.estimates[score.row].append(ScoredEstimate(case, score.errors, score.confidence))
        results.clamp_hits += clamp_hits
    if not results.estimates:
        raise InputError(f"Nothing to score: {evaluated.test_set.name} has no images, or no answers, for that step.")
    return results


def _score_poses(evaluated: EvaluatedMethod, case: Case, is_multi_camera: bool) -> Iterator[_Score]:
    period = evaluated.test_set.period_of(case)
    coarse_succeeded: dict[int | None, bool] = {}  # By camera.
    for query in _list_queries(evaluated, case, is_multi_camera):
        estimate = evaluated.estimate(query.stage, case.scene, query.shots)
        frame = _error_frame(case, query.stage)
        errors = planar_errors(estimate.pose.relative_to(frame), case.truth.relative_to(frame), period)
        for row in _rows_of(query, is_multi_camera):
            yield _Score(row, errors[0], estimate.confidence)

        if query.stage == "coarse":
            coarse_succeeded[query.camera] = bool(successes(errors, COARSE)["position"][0])
        three_step_row = _three_step_row_of(query)
        if three_step_row is not None and query.camera in coarse_succeeded:
            # The clamp in the images is above the block. After a failed coarse step it would not have got there.
            error = errors[0] if coarse_succeeded[query.camera] else np.full(3, np.nan)
            yield _Score(three_step_row, error, confidence=np.nan)


def _clamp_hits(evaluated: EvaluatedMethod, case: Case) -> Iterator[bool]:
    for shot in case.select_shots(STEPS_BY_CLAMP["both"]):
        if not shot.tool_box:
            continue
        pixel = evaluated.find_clamp(case.scene, shot)
        if pixel is not None:
            u, v = pixel
            left, top, right, bottom = shot.tool_box
            yield left <= u <= right and top <= v <= bottom


def _list_queries(evaluated: EvaluatedMethod, case: Case, is_multi_camera: bool) -> Iterator[_Query]:
    """Yield each stage, clamp orientation and camera that the case has images for. The coarse stage comes first."""
    stages = [stage for stage in TOLERANCE_BY_STAGE if stage in evaluated.stages]
    for stage in stages:
        for clamp, steps in _steps_by_clamp(stage, evaluated.test_set.has_later_steps).items():
            for camera in _camera_choices(case, clamp, is_multi_camera, evaluated.answers_per_view):
                shots = case.select_shots(steps, camera)
                if shots:
                    yield _Query(stage, clamp, camera, shots)


def _camera_choices(case: Case, clamp: str, is_multi_camera: bool, answers_per_view: bool) -> list[int | None]:
    """Return the cameras to ask about, one at a time. None stands for all of them together."""
    cameras: list[int | None] = list(_cameras_of(case))
    # With a single camera, only the tables by the clamp's orientation have a row for all cameras.
    if is_multi_camera or clamp != NO_CLAMP:
        cameras.append(None)
    if answers_per_view:
        return cameras

    # This method answers only for all views together: both orientations, and all cameras.
    if clamp in ("first", "second"):
        return []
    return cameras[-1:]  # That is None, or else the only camera.


def _steps_by_clamp(stage: str, has_later_steps: bool) -> dict[str, tuple[int, ...]]:
    """Return the steps whose photographs a stage is given, for each `ScoreKey.clamp` that it is scored under."""
    if stage == "fine" and has_later_steps:
        return dict(STEPS_BY_CLAMP)
    if stage == "single_step":
        return {NO_CLAMP: STEPS_BY_CLAMP["first"]}
    return {NO_CLAMP: (0,)}


def _cameras_of(case: Case) -> list[int]:
    return sorted({shot.camera for shot in case.shots})


def _error_frame(case: Case, stage: str) -> Pose:
    """Return the frame of a stage's errors. The paper gives the fine ones along the clamp's first orientation."""
    shots_above_block = case.select_shots(STEPS_BY_CLAMP["both"])
    if stage == "fine" and shots_above_block:
        return shots_above_block[0].tool or ORIGIN
    return ORIGIN


def _rows_of(query: _Query, is_multi_camera: bool) -> list[ScoreKey]:
    """Return the rows that a query's estimate counts in.

    The row `all` is for all cameras fused. The row `one` pools the estimates that each came from a single camera.
    Where there are several cameras, each also has a row under its id.
    """
    if query.camera is None:
        cameras = ["all"]
    elif is_multi_camera:
        cameras = [str(query.camera), "one"]
    else:
        cameras = ["one"]
    return [ScoreKey(query.stage, name, query.clamp) for name in cameras]


def _three_step_row_of(query: _Query) -> ScoreKey | None:
    """Return the row of `three_step` that a fine query also counts in, if any.

    That table scores the coarse and the fine step in sequence. It has only two rows: one camera with the clamp's first
    orientation, and all cameras with both orientations.
    """
    if query.stage != "fine":
        return None
    if query.camera is not None and query.clamp == "first":
        return ScoreKey("three_step", "one", "first")
    if query.camera is None and query.clamp == "both":
        return ScoreKey("three_step", "all", "both")
    return None
