"""Asks a method about every case, with each choice of cameras and clamp orientations, and scores its answers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from synthgen.dataset.cases import Case, CaseImage
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import Contestant
from synthgen.evaluate.block.scores import distances, interval, score
from synthgen.fitting.tolerances import COARSE, GRASP, TOOL, planar_errors, successes
from synthgen.geometry.planar import ORIGIN
from synthgen.progress import progress_bar

TOLERANCES = {"coarse": COARSE, "tool": TOOL, "single_step": GRASP, "fine": GRASP, "three_step": GRASP, "marker": GRASP}
_STEPS = {"first": (1,), "second": (2,), "both": (1, 2)}


class ScoreKey(NamedTuple):
    stage: str
    cameras: str  # a camera's id; `one`, for each on its own; or `all`, fused
    clamp: str = ""  # `first`, `second` or `both`


@dataclass
class Results:
    method: Contestant
    apart: dict[ScoreKey, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    cases: dict[ScoreKey, list[Case]] = field(default_factory=lambda: defaultdict(list))
    confidence: dict[ScoreKey, list[float]] = field(default_factory=lambda: defaultdict(list))
    in_box: list[bool] = field(default_factory=list)

    @property
    def headline(self) -> ScoreKey:
        """The last stage, with the most views."""
        rows = [row for row in self.apart if row.stage not in ("single_step", "three_step")]
        return max(
            rows, key=lambda row: (row.stage == "fine", row.cameras == "all", row.cameras == "one", row.clamp == "both")
        )

    def errors(self, row: ScoreKey) -> np.ndarray:
        return np.array(self.apart[row])

    def score(self, row: ScoreKey) -> dict[str, Any]:
        return score(self.errors(row), TOLERANCES[row.stage], self._poses(row), row.stage != "tool")

    def summary(self) -> dict[str, Any]:
        """As JSON data, in metres, radians and fractions."""
        found: dict[str, Any] = {"dataset": self.method.tests.name, "models": self.method.description}
        if (row := self.headline).stage in ("fine", "marker"):
            scored = self.score(row)
            found["grasp"] = {key: scored[key]["all"] for key in ("success", "interval")}
            found["grasp"] |= {"median_error": float(np.median(distances(self.errors(row)))), "poses": self._poses(row)}
        if self.in_box:
            rate = float(np.mean(self.in_box))
            found["clamp"] = {"success": rate, "interval": interval(rate, self._poses(row)), "views": len(self.in_box)}
        for row in self.rows:
            by_cameras = found.setdefault(row.stage, {})
            if row.clamp:
                by_cameras.setdefault(row.cameras, {})[row.clamp] = self.score(row)
            else:
                by_cameras[row.cameras] = self.score(row)
        return found

    @property
    def rows(self) -> list[ScoreKey]:
        def order(row: ScoreKey) -> tuple[int, int, bool, int]:
            cameras = int(row.cameras) if row.cameras.lstrip("-").isdigit() else 2**62
            return [*TOLERANCES].index(row.stage), ["", *_STEPS].index(row.clamp), row.cameras == "all", cameras

        return sorted(self.apart, key=order)

    def _poses(self, row: ScoreKey) -> int:
        return len({case.scene for case in self.cases[row]})

    def add(self, row: ScoreKey, case: Case, apart: np.ndarray, confidence: float) -> None:
        self.apart[row].append(apart)
        self.cases[row].append(case)
        self.confidence[row].append(confidence)


def evaluate(method: Contestant) -> Results:
    results = Results(method)
    several = any(len({shot.camera for shot in case.shots}) > 1 for case in method.cases)
    for case in progress_bar(method.cases, desc="Evaluating", unit=" poses", leave=False):
        placed: dict[int | None, bool] = {}
        period = method.tests.period if case.period is None else case.period
        for stage, clamp, camera, shots in _choices(case, method, several):
            estimate = method.estimate(stage, case.scene, shots)
            # The paper tells every fine error along the axes of the clamp's first orientation.
            frame = (stage == "fine" and next((shot.tool for shot in case.taken((1, 2))), None)) or ORIGIN
            apart = planar_errors(estimate.pose.relative_to(frame), case.truth.relative_to(frame), period)
            for cameras in ["all"] if camera is None else [str(camera), "one"] if several else ["one"]:
                results.add(ScoreKey(stage, cameras, clamp), case, apart[0], estimate.confidence)
            if stage == "coarse":
                placed[camera] = bool(successes(apart, COARSE)["position"][0])
            # The clamp in the images is above the block. After a worse coarse step it would not have got there.
            if camera in placed and (stage, clamp) == ("fine", "first" if camera is not None else "both"):
                whole = apart[0] if placed[camera] else np.full(3, np.nan)
                results.add(ScoreKey("three_step", "all" if camera is None else "one", clamp), case, whole, np.nan)
        for shot in case.taken((1, 2) if "fine" in method.stages else ()):
            if shot.tool_box and (pixel := method.clamp(case.scene, shot)):
                left, top, right, bottom = shot.tool_box
                results.in_box.append(left <= pixel[0] <= right and top <= pixel[1] <= bottom)
    if not results.apart:
        raise InputError(f"Nothing to score: {method.tests.name} has no images, or no answers, for that step.")
    return results


def shots_of(case: Case, row: ScoreKey) -> list[CaseImage]:
    return case.taken(_STEPS.get(row.clamp, (0,)), int(row.cameras) if row.cameras.isdigit() else None)


def _choices(case: Case, method: Contestant, several: bool) -> Iterator[tuple[str, str, int | None, list[CaseImage]]]:
    """Each stage, clamp orientation and camera that the case has images for. No camera stands for all of them."""
    cameras: list[int | None] = [*sorted({shot.camera for shot in case.shots})]
    moves = method.tests.moves
    for stage in (stage for stage in TOLERANCES if stage in method.stages):
        groups = _STEPS if moves and stage == "fine" else {"": (1,) if stage == "single_step" else (0,)}
        for clamp, steps in groups.items():
            for camera in cameras + [None] * (several or bool(clamp)):
                is_whole = clamp in ("", "both") and (camera is None or not (several or clamp))
                if (method.by_view or is_whole) and (shots := case.taken(steps, camera)):
                    yield stage, clamp, camera, shots
