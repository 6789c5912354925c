"""Another model's answers, from a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synthgen.dataset.cases import CaseImage, TestSet
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import Contestant, stages_of
from synthgen.formats.predictions import read_predictions
from synthgen.geometry.planar import median
from synthgen.methods.estimators import BlockEstimate


class Predictions(Contestant):
    """A row without a view is the answer from all of a scene's views. Other groups of views get their median."""

    def __init__(self, tests: TestSet, path: Path) -> None:
        super().__init__(tests)
        self._rows = read_predictions(path, has_angle=any(np.isfinite(case.truth.theta) for case in tests.cases))
        self.stages, self.description = stages_of(tests) - {"single_step"}, {"predictions": {"source": str(path)}}
        self._finds_clamp = any(np.isfinite(values[3]) for values in self._rows.values())
        self._shots: dict[int, list[CaseImage]] = {}
        self._periods = {case.scene: case.period or tests.period for case in tests.cases}
        for case in tests.cases:
            self._shots.setdefault(case.scene, []).extend(case.shots)
        steps = {(scene, shot.view): shot.step for scene, shots in self._shots.items() for shot in shots}
        for scene, view in self._rows:
            if scene in self._shots and view is not None and (scene, view) not in steps:
                raise InputError(f"{path}: scene {scene} of {tests.name} has no view {view}.")
        answered = {-1 if view is None else steps[scene, view] for scene, view in self._rows if scene in self._shots}
        if not answered:
            raise InputError(f"{path} has none of the scenes that are tested, such as {tests.cases[0].scene}.")
        if tests.moves:
            self.stages &= frozenset("fine" if step else "coarse" for step in answered)
        self.by_view = answered != {-1}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        last = [shot for shot in self._shots[scene] if shot.step] or self._shots[scene]
        keys: list[tuple[int, int | None]] = [(scene, shot.view) for shot in shots]
        if (scene, None) in self._rows and set(shots) == set(last):
            keys = [(scene, None)]
        values = np.array([self._rows[key][:3] for key in keys if key in self._rows]).reshape(-1, 3)
        return BlockEstimate(median(values, self._periods[scene]), np.nan)

    def clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        u, v = self._rows.get((scene, shot.view), [np.nan] * 5)[3:]
        return (u, v) if self._finds_clamp else None
