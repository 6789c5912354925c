"""The dense method, as `evaluate` runs it. It is given no K, and takes the same steps as `locate`."""

from collections.abc import Sequence

from PIL import Image

from synthgen.errors import InputError
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.geometry.planar import Pose
from synthgen.methods.dense.block_fit import Located, locate
from synthgen.methods.dense.calibration import Calibration, RobotView, calibrate
from synthgen.methods.dense.locator import DenseLocator
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, BlockSetup, Observation


class DenseEstimator(BlockEstimator):
    uses_first_pose = True

    def __init__(self, setup: BlockSetup, locator: DenseLocator) -> None:
        if not setup.tool_frame:
            raise InputError(f"The dense method needs joint values, and {setup.name} has none.")
        if setup.target != "object_in_base":
            raise InputError(
                f"The dense method is for whole views of the robot and the block, which {setup.name} lacks."
            )
        if not locator.eyes.rig.fits(setup.tool_frame):
            raise InputError(f"{locator.source} is for another robot, tool or mount than that of {setup.name}.")
        self._locator = locator
        self._room = locator.room
        self.stages = frozenset(["fine" if "fine" in setup.stages else "coarse"])
        self.models = {"dense": locator.model.card.training | {"source": locator.source}}
        self._sights: dict[Observation, RobotView] = {}
        self._calibrations: dict[tuple[Observation, ...], Calibration] = {}

    def forget_scene(self) -> None:
        self._sights = {}
        self._calibrations = {}

    def estimate(self, stage: str, observations: Sequence[Observation]) -> BlockEstimate:
        block = self._locate(observations)
        return BlockEstimate(block.pose, block.confidence)

    def draw(self, stage: str, observations: Sequence[Observation], mark: Pose) -> Image.Image:
        return self._locator.draw(self._locate(observations))

    def _locate(self, observations: Sequence[Observation]) -> Located:
        calibrations = []
        for camera in dict.fromkeys(each.camera for each in observations):
            calibrations.append(self._calibrate(tuple(each for each in observations if each.camera == camera)))
        return locate(self._locator.eyes, calibrations, self._room)

    def _calibrate(self, observations: tuple[Observation, ...]) -> Calibration:
        """Fit one camera to its photographs, once for each group of them."""
        if observations not in self._calibrations:
            for each in observations:
                if each not in self._sights:
                    self._sights[each] = self._locator.sight(each.image, each.joints, each.view)
            sights = [self._sights[each] for each in observations]
            camera = FittedCamera.with_unknown_pose(sights[0].image.size)
            self._calibrations[observations] = calibrate(self._locator.eyes, camera, sights)
        return self._calibrations[observations]
