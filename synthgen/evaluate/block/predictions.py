"""Another model's answers, from a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synthgen.dataset.cases import CaseImage, TestSet
from synthgen.errors import InputError
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod, available_stages
from synthgen.formats.predictions import read_predictions
from synthgen.geometry.planar import median
from synthgen.methods.estimators import BlockEstimate


class Predictions(EvaluatedMethod):
    """A row without a view is the answer from all of a scene's views. Other groups of views get their median."""

    def __init__(self, test_set: TestSet, path: Path) -> None:
        super().__init__(test_set)
        has_angle = any(np.isfinite(case.truth.theta) for case in test_set.cases)
        rows = read_predictions(path, has_angle=has_angle)
        # Both are by scene and view. The view is None in a row for a whole scene.
        self._poses = {key: (x, y, theta) for key, (x, y, theta, _, _) in rows.items()}
        self._clamp_pixels = {key: (u, v) for key, (_, _, _, u, v) in rows.items()}
        self._has_clamp_pixels = any(np.isfinite(u) for u, _ in self._clamp_pixels.values())

        # No median can be taken with a period of 0. Any angle is right there, so the test set's period will do.
        self._periods = {case.scene: case.period or test_set.period for case in test_set.cases}
        self._shots_by_scene: dict[int, list[CaseImage]] = {}
        for case in test_set.cases:
            self._shots_by_scene.setdefault(case.scene, []).extend(case.shots)

        answered_steps = self._find_answered_steps(path)
        self.models = {"predictions": {"source": str(path)}}
        self.answers_per_view = answered_steps != {None}
        self.stages = available_stages(test_set) - {"single_step"}
        if test_set.has_later_steps:
            self.stages &= {"coarse" if step == 0 else "fine" for step in answered_steps}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        """Return the scene's own row if these are all the views of its last stage, or else the views' median."""
        scene_shots = self._shots_by_scene[scene]
        last_stage_shots = [shot for shot in scene_shots if shot.step > 0] or scene_shots
        if (scene, None) in self._poses and set(shots) == set(last_stage_shots):
            poses = [self._poses[scene, None]]
        else:
            poses = [self._poses[scene, shot.view] for shot in shots if (scene, shot.view) in self._poses]
        return BlockEstimate(median(np.array(poses).reshape(-1, 3), self._periods[scene]), confidence=np.nan)

    def find_clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        """Return the view's u and v, which are NaN without a row. Return None if no row of the file has them."""
        if not self._has_clamp_pixels:
            return None
        return self._clamp_pixels.get((scene, shot.view), (np.nan, np.nan))

    def _find_answered_steps(self, path: Path) -> set[int | None]:
        """Return the steps of the views that have a row, and None if a whole scene has one."""
        steps: set[int | None] = set()
        for scene, view in self._poses:
            if scene not in self._shots_by_scene:
                continue
            step_by_view = {shot.view: shot.step for shot in self._shots_by_scene[scene]}
            if view is None:
                steps.add(None)
            elif view in step_by_view:
                steps.add(step_by_view[view])
            else:
                raise InputError(f"{path}: scene {scene} of {self.test_set.name} has no view {view}.")
        if not steps:
            raise InputError(f"{path} has none of the scenes that are tested, such as {self.cases[0].scene}.")
        return steps
