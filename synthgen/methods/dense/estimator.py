"""The dense method, as `locate` runs it. Of a test set it takes the images, their cameras' ids and the joint values."""

from collections.abc import Sequence

from PIL import Image

from synthgen.dataset.cases import Shot, TestSet
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import Method, stages_of
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.methods.dense.block_fit import Located, locate
from synthgen.methods.dense.calibration import Calibration, Sight, calibrate
from synthgen.methods.dense.locator import DenseLocator
from synthgen.methods.three_step.steps import Estimate


class Dense(Method):
    def __init__(self, tests: TestSet, locator: DenseLocator) -> None:
        super().__init__(tests)
        if not tests.tool_frame:
            raise InputError(f"The dense method needs joint values, and {tests.name} has none.")
        if tests.target != "object_in_base":
            raise InputError(
                f"The dense method is for whole views of the robot and the block, which {tests.name} lacks."
            )
        if not locator.eyes.rig.fits(tests.tool_frame):
            raise InputError(f"{locator.source} is for another robot, tool or mount than that of {tests.name}.")
        self._locator, self._room = locator, locator.room
        self.stages = frozenset(["fine" if "fine" in stages_of(tests) else "coarse"])
        self.description = {"dense": locator.model.card.training | {"source": locator.source}}
        self._shots = {case.scene: case.shots for case in tests.cases}
        self._scene: int | None = None
        self._sights: dict[Shot, Sight] = {}
        self._calibrations: dict[tuple[Shot, ...], Calibration] = {}

    def estimate(self, stage: str, scene: int, shots: Sequence[Shot]) -> Estimate:
        found = self._located(scene, shots)
        return Estimate(*found.pose, found.confidence, stage)

    def picture(self, scene: int, shots: Sequence[Shot]) -> Image.Image:
        return self._locator.draw(self._located(scene, shots))

    def _located(self, scene: int, shots: Sequence[Shot]) -> Located:
        if scene != self._scene:
            self._scene, self._sights, self._calibrations = scene, {}, {}
        cameras = dict.fromkeys(shot.camera for shot in shots)
        # Both orientations come after the arm's first pose, which counts too.
        if len({shot.step for shot in shots}) > 1:
            shots = self._shots[scene]
        groups = [tuple(shot for shot in shots if shot.camera == camera) for camera in cameras]
        return locate(self._locator.eyes, [self._calibration(group) for group in groups], self._room)

    def _calibration(self, shots: tuple[Shot, ...]) -> Calibration:
        if shots not in self._calibrations:
            for shot in (shot for shot in shots if shot not in self._sights):
                self._sights[shot] = self._locator.sight(shot.image(), shot.joints, shot.view)
            sights = [self._sights[shot] for shot in shots]
            self._calibrations[shots] = calibrate(
                self._locator.eyes, FittedCamera.with_unknown_pose(sights[0].image.size), sights
            )
        return self._calibrations[shots]
