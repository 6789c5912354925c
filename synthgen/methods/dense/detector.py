"""Runs the two keypoint networks on windows of photographs, and gives their peaks in the photographs' pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.robot_geometry import RobotGeometry
from synthgen.methods.dense.windows import BLOCK_WINDOW_PX

NetworkName = Literal["robot", "block"]


@dataclass(frozen=True, eq=False)
class RobotView:
    """One photograph, with the poses that the robot's links had in it."""

    image: ImagePyramid
    joints: np.ndarray  # (J,) as they were given
    link_poses: np.ndarray  # (L, 4, 4) `support_from_link`, with any correction of the joints
    frame_index: int = 0
    name: str = ""  # what messages call it
    # Searches of the whole photograph are kept, since `evaluate` fits it in several groups of photographs.
    robot_peaks_by_zoom: dict[float, Peaks] = field(default_factory=dict)
    block_centres_by_camera: dict[bytes, Peaks] = field(default_factory=dict)  # by the camera's rough pose

    def posed(self, robot: RobotGeometry, joints: np.ndarray) -> Self:
        """Return the same photograph, with the links where other (J,) joint values put them."""
        return replace(self, link_poses=robot.link_poses(joints))


class SearchWindow(NamedTuple):
    """The part of a photograph that a network is to search."""

    image: ImagePyramid
    centre: np.ndarray  # (2,) in the photograph's pixels
    step: float  # the photograph's pixels for one of the network's


@dataclass(frozen=True)
class KeypointDetector:
    """All that the fits need of a trained model. It keeps PyTorch out of them."""

    robot: RobotGeometry
    robot_window_px: int  # the side of the windows that the robot's network was trained on
    run_network: Callable[[NetworkName, Sequence[np.ndarray]], list[Peaks]]  # on (H, W, 3) uint8 crops of one size

    def detect_robot(self, windows: Sequence[SearchWindow], size: tuple[int, int] | None = None) -> list[Peaks]:
        """Return the peaks of the robot's keypoints in each window.

        `size` is the width and height of the network's input, if they are not training's.
        """
        return self._detect("robot", windows, size or (self.robot_window_px, self.robot_window_px))

    def detect_block(self, windows: Sequence[SearchWindow]) -> list[Peaks]:
        """Return the peaks of the block's centre, its upper corners and its lower corners in each window."""
        return self._detect("block", windows, (BLOCK_WINDOW_PX, BLOCK_WINDOW_PX))

    def _detect(self, network: NetworkName, windows: Sequence[SearchWindow], size: tuple[int, int]) -> list[Peaks]:
        crops = [Crop(window.centre, window.step, size) for window in windows]
        inputs = [crop_image(window.image, crop) for window, crop in zip(windows, crops, strict=True)]
        detections = []
        for peaks, crop in zip(self.run_network(network, inputs), crops, strict=True):
            crop_origin = crop.image_from_crop()[:, 2]
            detections.append(peaks.transform(float(crop.step), crop_origin))
        return detections
