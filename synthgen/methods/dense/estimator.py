"""The dense method, as `evaluate` runs it. It is given no K, and takes the same steps as `locate`."""

from collections import defaultdict
from collections.abc import Sequence

from PIL import Image

from synthgen.errors import InputError
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.geometry.planar import Pose
from synthgen.methods.dense.block_location import BlockLocation, locate_block
from synthgen.methods.dense.cameras import CameraSearch, calibrate_cameras
from synthgen.methods.dense.detector import RobotView
from synthgen.methods.dense.locator import DenseLocator
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, BlockSetup, Observation


class DenseEstimator(BlockEstimator):
    """`evaluate` asks about many groups of one scene's photographs, so views and searches are kept for a scene."""

    uses_first_pose = True

    def __init__(self, setup: BlockSetup, locator: DenseLocator) -> None:
        if not setup.tool_frame:
            raise InputError(f"The dense method needs joint values, and {setup.name} has none.")
        if setup.target != "object_in_base":
            raise InputError(
                f"The dense method is for whole views of the robot and the block, which {setup.name} lacks."
            )
        if not locator.detector.robot.matches_tool_frame(setup.tool_frame):
            raise InputError(f"{locator.source} is for another robot, tool or mount than that of {setup.name}.")
        self._locator = locator
        self._block_prior = locator.block_prior
        self.stages = frozenset(["fine" if "fine" in setup.stages else "coarse"])
        self.models = {"dense": locator.model.card.training | {"source": locator.source}}
        self._views: dict[Observation, RobotView] = {}
        self._searches: dict[tuple[Observation, ...], CameraSearch] = {}

    def forget_scene(self) -> None:
        """Drop what was kept of the last scene."""
        self._views = {}
        self._searches = {}

    def estimate(self, stage: str, observations: Sequence[Observation]) -> BlockEstimate:
        """Return the block's pose in the base frame, from all the observations together."""
        block = self._locate(observations)
        return BlockEstimate(block.pose, block.confidence)

    def draw(self, stage: str, observations: Sequence[Observation], mark: Pose) -> Image.Image:
        """Return the photographs with the fitted outlines of the robot and the block."""
        return self._locator.draw(self._locate(observations))

    def _locate(self, observations: Sequence[Observation]) -> BlockLocation:
        by_camera = defaultdict(list)
        for observation in observations:
            by_camera[observation.camera].append(observation)
        searches = [self._search(tuple(group)) for group in by_camera.values()]
        calibrations = calibrate_cameras(self._locator.detector, searches)
        return locate_block(self._locator.detector, calibrations, self._block_prior)

    def _search(self, observations: tuple[Observation, ...]) -> CameraSearch:
        """Fit one camera to its photographs, once for each group of them."""
        if observations not in self._searches:
            views = [self._view(observation) for observation in observations]
            camera = FittedCamera.with_unknown_pose(views[0].image.size)
            self._searches[observations] = CameraSearch.run(self._locator.detector, camera, views)
        return self._searches[observations]

    def _view(self, observation: Observation) -> RobotView:
        if observation not in self._views:
            self._views[observation] = self._locator.load_view(observation.image, observation.joints, observation.view)
        return self._views[observation]
