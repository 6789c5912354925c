"""The paper's method, as `evaluate` runs it. It takes the same steps as `locate --present`."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from synthgen.errors import InputError
from synthgen.geometry.planar import Pose
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, BlockSetup, Observation
from synthgen.methods.three_step.locator import Locator
from synthgen.methods.three_step.picture import draw_estimate
from synthgen.methods.three_step.steps import Estimate, View, find_tip, fuse, predict_overview

_CLAMP_CENTRE_ABOVE_TIP = 0.047  # As a share of the image's shorter side. It is the authors' figure.


class ThreeStepEstimator(BlockEstimator):
    """A benchmark tests all three networks, and a training set's validation images test the one that it is for."""

    def __init__(self, setup: BlockSetup, locator: Locator) -> None:
        """Raise if one of the locator's networks is for a step that `setup` does not test, or for another robot."""
        self._locator = locator
        self.stages = setup.stages
        self._takes_all_steps = len(setup.stages) > 1
        steps = ["coarse", "tool", "fine"] if self._takes_all_steps else [*setup.stages]
        for step in locator.models:
            if step not in steps:
                source = locator.sources[step]
                raise InputError(f"{source} is a {step} network, and {setup.name} tests a {steps[0]} one.")
        self.models = {}
        for step in steps:
            if setup.tool_frame:
                locator.check_robot(step, setup.tool_frame, f"that of {setup.name}")
            training = locator.model(step).card.training
            self.models[step] = training | {"source": locator.sources[step]}
        self._views: dict[tuple[str, Observation], View] = {}

    def forget_scene(self) -> None:
        """Drop the cached views, which hold their photographs."""
        self._views = {}

    def estimate(self, stage: str, observations: Sequence[Observation]) -> BlockEstimate:
        """Return the block's pose in the base frame, or for `tool` the tip as shares of the image's sides."""
        estimate = self._fuse(stage, observations)
        view = estimate.views[0]
        if stage == "tool" and view.tip:
            # The network's answer is about its window, which may be only a part of the image.
            height, width = view.image.shape[:2]
            x, y = (np.array(view.tip) + 0.5) / [width, height]
            return BlockEstimate(Pose(x, y, estimate.theta), estimate.confidence)
        return BlockEstimate(estimate.pose, estimate.confidence)

    def find_clamp(self, observation: Observation) -> tuple[float, float] | None:
        """Return the pixel of the clamp's centre, or None if the photograph gives no close-up."""
        tip = self._view("fine", observation).tip
        if tip is None:
            return None
        u, v = tip
        return u, v - _CLAMP_CENTRE_ABOVE_TIP * min(observation.image.shape[:2])

    def draw(self, stage: str, observations: Sequence[Observation], mark: Pose) -> Image.Image | None:
        """Return a picture of the estimate with the pose `mark` beside it. The tool's stage has none."""
        if stage == "tool":
            return None
        return draw_estimate(self._fuse(stage, observations), mark)

    def _fuse(self, stage: str, observations: Sequence[Observation]) -> Estimate:
        step = "coarse" if stage == "single_step" else stage
        return fuse([self._view(step, observation) for observation in observations], step, present=True)

    def _view(self, step: str, observation: Observation) -> View:
        """Run one step's network on a photograph, once, however many groups of photographs it is fused in."""
        key = (step, observation)
        if key not in self._views:
            if self._takes_all_steps and step == "fine" and observation.tool:
                self._views[key] = self._locator.close_up(observation.image, observation.tool)
            elif step == "tool":
                self._views[key] = find_tip(self._locator.model(step), observation.image)
            else:
                self._views[key] = predict_overview(self._locator.model(step), observation.image)
        return self._views[key]
