"""Runs a method on a test set. It hands over images, cameras and joint values, and keeps the true poses to itself."""

from collections.abc import Sequence

from PIL import Image

from synthgen.dataset.cases import Case, CaseImage, TestSet
from synthgen.evaluate.block.contestant import Contestant
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, Observation


class MethodRunner(Contestant):
    def __init__(self, tests: TestSet, estimator: BlockEstimator) -> None:
        super().__init__(tests)
        self.stages = estimator.stages
        self.description = estimator.models
        self._estimator = estimator
        self._shots = {case.scene: case.shots for case in tests.cases}
        self._scene: int | None = None
        self._observations: dict[CaseImage, Observation] = {}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        return self._estimator.estimate(stage, self._observe(scene, shots))

    def clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        (observation,) = self._observe(scene, [shot])
        return self._estimator.find_clamp(observation)

    def picture(self, stage: str, case: Case, shots: Sequence[CaseImage]) -> Image.Image | None:
        return self._estimator.draw(stage, self._observe(case.scene, shots), case.truth)

    def _observe(self, scene: int, shots: Sequence[CaseImage]) -> list[Observation]:
        """Decode the images, once for each scene."""
        if scene != self._scene:
            self._scene = scene
            self._observations = {}
            self._estimator.forget_scene()
        has_both_orientations = len({shot.step for shot in shots}) > 1
        if has_both_orientations and self._estimator.uses_first_pose:
            cameras = {shot.camera for shot in shots}
            shots = [shot for shot in self._shots[scene] if shot.camera in cameras]
        for shot in shots:
            if shot not in self._observations:
                image = shot.image()
                self._observations[shot] = Observation(image, shot.view, shot.step, shot.camera, shot.joints, shot.tool)
        return [self._observations[shot] for shot in shots]
