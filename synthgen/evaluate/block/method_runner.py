"""Runs a method on a test set. It hands over images, cameras and joint values, and keeps the true poses to itself."""

from collections.abc import Sequence

from PIL import Image

from synthgen.dataset.cases import Case, CaseImage, TestSet
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, Observation


class MethodRunner(EvaluatedMethod):
    """Turns a case's photographs into `Observation`s, and asks a method's estimator about those."""

    def __init__(self, test_set: TestSet, estimator: BlockEstimator) -> None:
        super().__init__(test_set)
        self.stages = estimator.stages
        self.models = estimator.models
        self._estimator = estimator
        self._shots_by_scene = {case.scene: case.shots for case in test_set.cases}
        self._current_scene: int | None = None
        self._observations: dict[CaseImage, Observation] = {}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        """Return the estimator's pose."""
        return self._estimator.estimate(stage, self._observe(scene, shots))

    def find_clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        """Return the estimator's pixel in the clamp, if it has one."""
        (observation,) = self._observe(scene, [shot])
        return self._estimator.find_clamp(observation)

    def draw(self, stage: str, case: Case, shots: Sequence[CaseImage]) -> Image.Image | None:
        """Return the estimator's picture, with the true pose marked. It is called only after all the scoring."""
        return self._estimator.draw(stage, self._observe(case.scene, shots), case.truth)

    def _observe(self, scene: int, shots: Sequence[CaseImage]) -> list[Observation]:
        """Decode the images, once for each scene."""
        if scene != self._current_scene:
            self._current_scene = scene
            self._observations = {}
            self._estimator.forget_scene()
        has_both_orientations = len({shot.step for shot in shots}) > 1
        if has_both_orientations and self._estimator.uses_first_pose:
            cameras = {shot.camera for shot in shots}
            shots = [shot for shot in self._shots_by_scene[scene] if shot.camera in cameras]
        for shot in shots:
            if shot not in self._observations:
                self._observations[shot] = Observation(
                    image=shot.image(),
                    view=shot.view,
                    step=shot.step,
                    camera=shot.camera,
                    joints=shot.joints,
                    tool=shot.tool,
                )
        return [self._observations[shot] for shot in shots]
