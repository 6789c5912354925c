"""The errors that an evaluation collects, by the row of the tables that they count in, and their summary."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from synthgen.dataset.cases import Case, CaseImage
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod
from synthgen.evaluate.block.scores import position_errors, score_errors, wilson_interval
from synthgen.fitting.tolerances import COARSE, GRASP, TOOL

# In the order of the tables. `three_step` is `fine`, but counts as a miss wherever `coarse` has failed.
TOLERANCE_BY_STAGE = {
    "coarse": COARSE,
    "tool": TOOL,
    "single_step": GRASP,
    "fine": GRASP,
    "three_step": GRASP,
    "marker": GRASP,
}
# The values of `CaseImage.step` that show the clamp above the block, in one orientation or in both.
STEPS_BY_CLAMP = {"first": (1,), "second": (2,), "both": (1, 2)}
NO_CLAMP = ""  # The `ScoreKey.clamp` of a row that does not tell the clamp's orientations apart.


class ScoreKey(NamedTuple):
    """Names one row of the tables."""

    stage: str
    cameras: str  # A camera's id; `one`, for each camera on its own; or `all`, for all of them fused.
    clamp: str = NO_CLAMP  # `first`, `second` or `both`, where the clamp's orientations are told apart.

    def select_shots(self, case: Case) -> list[CaseImage]:
        """Return the photographs of a case that illustrate this row."""
        steps = STEPS_BY_CLAMP.get(self.clamp, (0,))
        camera = int(self.cameras) if self.cameras.isdigit() else None
        return case.select_shots(steps, camera)


class ScoredEstimate(NamedTuple):
    """How one estimate did."""

    case: Case
    error: np.ndarray  # (3,) of x, y and theta, in metres and radians. It is NaN for a miss.
    confidence: float  # NaN for a method that has none.


@dataclass
class BlockResults:
    """Everything that one method answered on a test set."""

    evaluated: EvaluatedMethod
    estimates: dict[ScoreKey, list[ScoredEstimate]] = field(default_factory=lambda: defaultdict(list))
    clamp_hits: list[bool] = field(default_factory=list)  # For each view, whether its pixel was in the tool's box.

    @property
    def rows(self) -> list[ScoreKey]:
        """The rows that have estimates, in the order of the tables."""
        return sorted(self.estimates, key=_table_order)

    @property
    def headline(self) -> ScoreKey:
        """The row that stands for the whole evaluation: that of the last stage, with the most views."""

        def rank(row: ScoreKey) -> tuple[bool, ...]:
            return row.stage == "fine", row.cameras == "all", row.cameras == "one", row.clamp == "both"

        candidates = [row for row in self.estimates if row.stage not in ("single_step", "three_step")]
        return max(candidates, key=rank)

    def errors(self, row: ScoreKey) -> np.ndarray:
        """Return a row's (n, 3) errors of x, y and theta."""
        return np.array([estimate.error for estimate in self.estimates[row]])

    def confidences(self, row: ScoreKey) -> np.ndarray:
        """Return the (n,) confidences of a row's estimates."""
        return np.array([estimate.confidence for estimate in self.estimates[row]])

    def score(self, row: ScoreKey) -> dict[str, Any]:
        """Return a row's success rates and statistics, as JSON data."""
        tolerance = TOLERANCE_BY_STAGE[row.stage]
        return score_errors(self.errors(row), tolerance, self._count_poses(row), has_angle=row.stage != "tool")

    def summary(self) -> dict[str, Any]:
        """Return all the scores as JSON data, in metres, radians and fractions."""
        summary: dict[str, Any] = {"dataset": self.evaluated.test_set.name, "models": self.evaluated.models}
        if self.headline.stage in ("fine", "marker"):
            summary["grasp"] = self._grasp_summary()
        if self.clamp_hits:
            summary["clamp"] = self._clamp_summary()
        for row in self.rows:
            by_cameras = summary.setdefault(row.stage, {})
            if row.clamp:
                by_clamp = by_cameras.setdefault(row.cameras, {})
                by_clamp[row.clamp] = self.score(row)
            else:
                by_cameras[row.cameras] = self.score(row)
        return summary

    def _grasp_summary(self) -> dict[str, Any]:
        row = self.headline
        score = self.score(row)
        return {
            "success": score["success"]["all"],
            "interval": score["interval"]["all"],
            "median_error": float(np.median(position_errors(self.errors(row)))),
            "poses": self._count_poses(row),
        }

    def _clamp_summary(self) -> dict[str, Any]:
        rate = float(np.mean(self.clamp_hits))
        interval = wilson_interval(rate, self._count_poses(self.headline))
        return {"success": rate, "interval": interval, "views": len(self.clamp_hits)}

    def _count_poses(self, row: ScoreKey) -> int:
        return len({estimate.case.scene for estimate in self.estimates[row]})


def _table_order(row: ScoreKey) -> tuple[int, int, bool, float]:
    """Sort by stage, then by the clamp's orientation, and then each camera by its id, `one` and `all`."""
    stage_position = list(TOLERANCE_BY_STAGE).index(row.stage)
    clamp_position = ["", *STEPS_BY_CLAMP].index(row.clamp)
    camera_id = math.inf if row.cameras in ("one", "all") else int(row.cameras)
    return stage_position, clamp_position, row.cameras == "all", camera_id
