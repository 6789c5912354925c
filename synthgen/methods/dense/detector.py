"""Runs the two keypoint networks on windows of photographs, and gives their peaks in the photographs' pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.robot_geometry import RobotGeometry
from synthgen.methods.dense.windows import BLOCK_WINDOW_PX
from synthgen.training.inference import RunGraph

NetworkName = Literal["robot", "block"]

# For each heat map. A robot's keypoint gets a spare peak, and a block's four corners get two.
_PEAK_COUNTS = {"robot": 2, "block": 6}
_PEAK_RADII = {"robot": 2, "block": 1}  # Cells of a heat map. A small block's corners are only a few apart.
_WINDOWS_AT_ONCE = 16  # It bounds the memory that the heat maps of a large photograph's scan take.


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


def find_peaks(run: RunGraph, name: NetworkName, windows: Sequence[np.ndarray] | np.ndarray) -> list[Peaks]:
    """Return the peaks that one network finds in each of some (H, W, 3) windows of one size, from 0 to 255."""
    peaks = []
    for first in range(0, len(windows), _WINDOWS_AT_ONCE):
        batch = np.array(windows[first : first + _WINDOWS_AT_ONCE])
        for heatmaps in run(name, batch)["heatmaps"]:
            stride = batch.shape[1] // heatmaps.shape[1]
            peaks.append(Peaks.from_heatmaps(heatmaps, stride, _PEAK_COUNTS[name], _PEAK_RADII[name]))
    return peaks
