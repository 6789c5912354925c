"""Asks a contestant about every case, with each choice of cameras and clamp orientations, and collects its errors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthgen.dataset.cases import Case, CaseImage
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import Contestant
from synthgen.evaluate.block.results import STEPS_BY_CLAMP, TOLERANCE_BY_STAGE, BlockResults, ScoredEstimate, ScoreKey
from synthgen.fitting.tolerances import COARSE, planar_errors, successes
from synthgen.geometry.planar import ORIGIN, Pose
from synthgen.progress import progress_bar


class _Query(NamedTuple):
    """One group of a case's photographs, from which the contestant gives one estimate."""

    stage: str
    clamp: str  # As in `ScoreKey`.
    camera: int | None  # None stands for all the cameras together.
    shots: list[CaseImage]


def run_contestant(contestant: Contestant) -> BlockResults:
    """Return the contestant's errors on all its cases."""
    results = BlockResults(contestant)
    is_multi_camera = any(len(_cameras_of(case)) > 1 for case in contestant.cases)
    for case in progress_bar(contestant.cases, desc="Evaluating", unit=" poses", leave=False):
        _add_pose_errors(results, case, is_multi_camera)
        if "fine" in contestant.stages:
            _add_clamp_hits(results, case)
    if not results.estimates:
        raise InputError(f"Nothing to score: {contestant.test_set.name} has no images, or no answers, for that step.")
    return results


def _add_pose_errors(results: BlockResults, case: Case, is_multi_camera: bool) -> None:
    contestant = results.contestant
    period = contestant.test_set.period_of(case)
    coarse_succeeded: dict[int | None, bool] = {}  # By camera.
    for query in _list_queries(contestant, case, is_multi_camera):
        estimate = contestant.estimate(query.stage, case.scene, query.shots)
        frame = _error_frame(case, query.stage)
        errors = planar_errors(estimate.pose.relative_to(frame), case.truth.relative_to(frame), period)
        for row in _rows_of(query, is_multi_camera):
            results.estimates[row].append(ScoredEstimate(case, errors[0], estimate.confidence))

        if query.stage == "coarse":
            coarse_succeeded[query.camera] = bool(successes(errors, COARSE)["position"][0])
        three_step_row = _three_step_row_of(query)
        if three_step_row is not None and query.camera in coarse_succeeded:
            # The clamp in the images is above the block. After a failed coarse step it would not have got there.
            error = errors[0] if coarse_succeeded[query.camera] else np.full(3, np.nan)
            results.estimates[three_step_row].append(ScoredEstimate(case, error, confidence=np.nan))


def _add_clamp_hits(results: BlockResults, case: Case) -> None:
    for shot in case.select_shots(STEPS_BY_CLAMP["both"]):
        if not shot.tool_box:
            continue
        pixel = results.contestant.find_clamp(case.scene, shot)
        if pixel is not None:
            u, v = pixel
            left, top, right, bottom = shot.tool_box
            results.clamp_hits.append(left <= u <= right and top <= v <= bottom)


def _list_queries(contestant: Contestant, case: Case, is_multi_camera: bool) -> Iterator[_Query]:
    """Yield each stage, clamp orientation and camera that the case has images for. The coarse stage comes first."""
    stages = [stage for stage in TOLERANCE_BY_STAGE if stage in contestant.stages]
    for stage in stages:
        for clamp, steps in _steps_by_clamp(stage, contestant.test_set.has_later_steps).items():
            cameras: list[int | None] = list(_cameras_of(case))
            has_fused_row = is_multi_camera or clamp != ""
            if has_fused_row:
                cameras.append(None)
            for camera in cameras:
                uses_all_cameras = camera is None or not has_fused_row
                uses_all_views = uses_all_cameras and clamp in ("", "both")
                shots = case.select_shots(steps, camera)
                if shots and (contestant.answers_per_view or uses_all_views):
                    yield _Query(stage, clamp, camera, shots)


def _steps_by_clamp(stage: str, has_later_steps: bool) -> dict[str, tuple[int, ...]]:
    """Return the steps whose photographs a stage is given, for each `ScoreKey.clamp` that it is scored under."""
    if stage == "fine" and has_later_steps:
        return dict(STEPS_BY_CLAMP)
    if stage == "single_step":
        return {"": STEPS_BY_CLAMP["first"]}
    return {"": (0,)}


def _cameras_of(case: Case) -> list[int]:
    return sorted({shot.camera for shot in case.shots})


def _error_frame(case: Case, stage: str) -> Pose:
    """Return the frame of a stage's errors. The paper gives the fine ones along the clamp's first orientation."""
    shots_above_block = case.select_shots(STEPS_BY_CLAMP["both"])
    if stage == "fine" and shots_above_block:
        return shots_above_block[0].tool or ORIGIN
    return ORIGIN


def _rows_of(query: _Query, is_multi_camera: bool) -> list[ScoreKey]:
    """Return the rows that a query's estimate counts in."""
    if query.camera is None:
        cameras = ["all"]
    elif is_multi_camera:
        cameras = [str(query.camera), "one"]
    else:
        cameras = ["one"]
    return [ScoreKey(query.stage, name, query.clamp) for name in cameras]


def _three_step_row_of(query: _Query) -> ScoreKey | None:
    """Return the row of `three_step` that a query also counts in: those are for the fewest views and the most."""
    if query.stage != "fine":
        return None
    if query.camera is not None and query.clamp == "first":
        return ScoreKey("three_step", "one", "first")
    if query.camera is None and query.clamp == "both":
        return ScoreKey("three_step", "all", "both")
    return None
