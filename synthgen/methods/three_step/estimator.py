"""The paper's method, as `locate` runs it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.dataset.cases import Shot, TestSet
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import CLAMP_CENTRE, Method, stages_of
from synthgen.methods.three_step.locator import Locator
from synthgen.methods.three_step.steps import Estimate, View, find_tip, fuse, overview


class Networks(Method):
    def __init__(self, tests: TestSet, locator: Locator) -> None:
        super().__init__(tests)
        self._locator, self.stages = locator, stages_of(tests)
        self._whole = len(self.stages) > 1
        needed = ["coarse", "tool", "fine"] if self._whole else [*self.stages]
        for step in set(locator.models) - set(needed):
            raise InputError(f"{locator.sources[step]} is a {step} network, and {tests.name} tests a {needed[0]} one.")
        for step in needed:
            if tests.tool_frame:
                locator.check_robot(step, tests.tool_frame, f"that of {tests.name}")
        self.description = {
            step: locator.model(step).card.training | {"source": locator.sources[step]} for step in needed
        }
        self._scene: int | None = None
        self._views: dict[tuple[str, Shot], View] = {}

    def estimate(self, stage: str, scene: int, shots: Sequence[Shot]) -> Estimate:
        step = "coarse" if stage == "single_step" else stage
        views = [self._view(step, scene, shot) for shot in shots]
        found = fuse(views, step)
        if step == "tool" and (tip := views[0].tip):  # the belief is about a window, which may be part of the image
            x, y = (np.array(tip) + 0.5) / views[0].image.shape[1::-1]
            return replace(found, x=x, y=y)
        return found

    def clamp(self, scene: int, shot: Shot) -> tuple[float, float] | None:
        view = self._view("fine", scene, shot)
        return view.tip and (view.tip[0], view.tip[1] - CLAMP_CENTRE * min(view.image.shape[:2]))

    def _view(self, step: str, scene: int, shot: Shot) -> View:
        if scene != self._scene:
            self._scene, self._views = scene, {}
        if (step, shot) not in self._views:
            image = next((view.image for (_, seen), view in self._views.items() if seen is shot), None)
            image = shot.image() if image is None else image
            if self._whole and step == "fine" and shot.tool:
                self._views[step, shot] = self._locator.close_up(image, shot.tool)
            elif step == "tool":
                self._views[step, shot] = find_tip(self._locator.model(step), image)
            else:
                self._views[step, shot] = overview(self._locator.model(step), image)
        return self._views[step, shot]
