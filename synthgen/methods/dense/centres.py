"""Hypotheses for the block's centre in 3D, from the peaks that calibrated cameras have of it."""

import numpy as np

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.camera import rays
from synthgen.geometry.transforms import invert, rotate
from synthgen.methods.dense.box import BlockPrior

# The chance that a camera has no peak at a point of the block. It bounds what one occluded view can cost.
MISS_PROBABILITY = 0.03
_HEIGHT_COUNT = 10  # Heights at which each peak's ray is cut. They are closer together than the slack.
_SLACK = 0.15  # Of a block's longest side. A hypothesis is only roughly right, so peaks are widened by this.
_REACH_MARGIN = 1.2  # Times the reach. A block at the limit may be placed a little beyond it.
_HEIGHT_TIE_BREAK = 0.01  # A log-likelihood so small that it only decides where nothing else does, as with one camera.
_FAR_AWAY = 1e6  # Metres, which is out of any robot's reach.


def propose_centres(
    cameras: list[FittedCamera], peaks_by_camera: list[Peaks], prior: BlockPrior
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 3) centres within the robot's reach, and the (n,) log-likelihood of each over all the cameras.

    Each camera has the peaks of one keypoint, the centre. Each peak's ray gives a hypothesis at each height that a
    block's centre can have.
    """
    heights = np.linspace(prior.min_side, prior.max_side, _HEIGHT_COUNT) / 2
    centres_by_camera = []
    for camera, peaks in zip(cameras, peaks_by_camera, strict=True):
        pixels = peaks.pixels[0]
        centres_by_camera.append(
            _back_project(camera, pixels.repeat(_HEIGHT_COUNT, axis=0), np.tile(heights, len(pixels)))
        )
    centres = np.concatenate(centres_by_camera)
    centres = centres[np.abs(centres[:, :2]).max(axis=1) < _REACH_MARGIN * prior.reach]

    log_likelihoods = -_HEIGHT_TIE_BREAK * np.abs(centres[:, 2] / heights.mean() - 1)
    for camera, peaks in zip(cameras, peaks_by_camera, strict=True):
        slack_px = _SLACK * prior.max_side * camera.pixels_per_metre
        pixels, _ = camera.project(centres[:, None])
        log_likelihoods += np.log(MISS_PROBABILITY + peaks.likelihoods(pixels, slack_px).sum(axis=(1, 2)))
    return centres, log_likelihoods


def _back_project(camera: FittedCamera, pixels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the (n, 3) points where the rays of (n, 2) pixels have (n,) heights. One that never does ends far away."""
    directions = rotate(invert(camera.camera_from_support), rays(pixels, camera.K, camera.distortion))
    distances = (heights - camera.position[2]) / (directions[:, 2] + 1e-12)
    return camera.position + directions * np.where(distances > 0, distances, _FAR_AWAY)[:, None]
