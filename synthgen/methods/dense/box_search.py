"""Searches the robot's reach for the block, with calibrated cameras.

The block's network first scans the support for centres. At the few places that the cameras agree on, it then detects
the corners, to which a box is fitted.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.transforms import stack_components
from synthgen.methods.dense import box
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.centres import propose_centres
from synthgen.methods.dense.corner_fit import BoxCandidate, fit_box_to_corners
from synthgen.methods.dense.detector import KeypointDetector, SearchWindow
from synthgen.methods.dense.outline_fit import OutlineFit
from synthgen.methods.dense.windows import BLOCK_WINDOW_PX, block_window_side

_MAX_CANDIDATES = 6  # Each costs one pass of the network for every view, and one fit.
_MAX_LOG_LIKELIHOOD_GAP = np.log(
    30
)  # A place that is 30 times less likely than the best does not become a candidate...
_CLEAR_LIKELIHOOD = 0.13  # ...unless the cameras give it this likelihood, as a geometric mean. It may be a second box.

_MAX_SCANNED_VIEWS = 2  # For each camera. The scan is costly, and a second view sees what the arm hid in the first.
_CENTRES_PER_VIEW = 5  # Peaks that a scan keeps, since clutter may score higher than the block.
_GRID_POINTS = 41  # Along each axis of the support. Many of them then fall into each window.
_REACH_MARGIN = 1.1  # Times the reach: the radius of the disc that is scanned.
# In a window's sides: half the width of the square in which the network finds a block. In training, a block lies up to
# 0.3 sides from the window's centre along each axis, and the network manages a little more.
_COVERED_HALF_WIDTH = 0.36
_WINDOW_OFFSET = 0.7  # Of that half-width. A window's centre is this far right of and below the point that it is for.
# To sort points into reading order, u is rounded to tenths of a window's side and v to thirds. Points with the same
# rounded v form one row.
_READING_ORDER_STEPS = (10, 3)

_NO_PEAKS = Peaks(pixels=np.zeros((1, 1, 2)), probabilities=np.zeros((1, 1)), stds=np.ones((1, 1)))
_KEYPOINTS_PER_HEATMAP = np.bincount(box.HEATMAP_OF_KEYPOINT)


def find_box_candidates(
    detector: KeypointDetector, fits: Sequence[OutlineFit], prior: BlockPrior
) -> list[BoxCandidate]:
    """Return boxes at up to six different places, the most likely first."""
    cameras = [fit.camera for fit in fits]
    centre_peaks = [_scan_for_centres(detector, fit, prior) for fit in fits]
    centres, scores = propose_centres(cameras, centre_peaks, prior)
    if not len(centres):
        return []

    min_score = min(scores.max() - _MAX_LOG_LIKELIHOOD_GAP, len(cameras) * np.log(_CLEAR_LIKELIHOOD))
    candidates: list[BoxCandidate] = []
    while len(candidates) < _MAX_CANDIDATES and scores.max() > min_score:
        centre = centres[scores.argmax()]
        candidates.append(_fit_box_at(centre, detector, fits, prior))
        is_same_place = apparent_distances(cameras, centres, centre) < prior.max_side / 2
        scores = np.where(is_same_place, -np.inf, scores)
    return sorted(candidates, key=lambda candidate: -candidate.log_likelihood)


def apparent_distances(cameras: list[FittedCamera], points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Return (n,): how many metres (n, 3) points seem to be from `origin`, in the camera that separates them best.

    To a single camera, points on one line of sight are the same place.
    """
    distances = []
    for camera in cameras:
        pixels, _ = camera.project(points)
        origin_pixel, _ = camera.project(origin[None])
        distances.append(np.hypot(*(pixels - origin_pixel).T) / camera.pixels_per_metre)
    return np.max(distances, axis=0)


def _scan_for_centres(detector: KeypointDetector, fit: OutlineFit, prior: BlockPrior) -> Peaks:
    """Return the most probable peaks of the block's centre, anywhere within reach, in one camera's views."""
    placements = _cover_reach(fit.camera, prior)
    if not placements:
        return _NO_PEAKS
    views = fit.views[:: math.ceil(len(fit.views) / _MAX_SCANNED_VIEWS)]
    camera_key = fit.camera.prior.mean.tobytes()  # The keypoints set it, and later adjustments leave it as it is.
    for view in views:
        if camera_key not in view.block_centres_by_camera:
            windows = [SearchWindow(view.image, centre, step) for centre, step in placements]
            peaks = Peaks.pool(detector.detect_block(windows), weight=1.0)
            centre_peaks = peaks[[box.HEATMAP_OF_KEYPOINT[box.CENTRE]]]
            view.block_centres_by_camera[camera_key] = centre_peaks.suppress_duplicates(_CENTRES_PER_VIEW)
    return Peaks.pool([view.block_centres_by_camera[camera_key] for view in views])


def _cover_reach(camera: FittedCamera, prior: BlockPrior) -> list[tuple[np.ndarray, float]]:
    """Return windows, at the scale of training's, that together cover all of the support that is within reach.

    Each is a (2,) centre in the photograph's pixels, and a step: the photograph's pixels for one of the network's.
    """
    ticks = np.linspace(-prior.reach, prior.reach, _GRID_POINTS)
    mean_side = (prior.min_side + prior.max_side) / 2
    grid = stack_components(ticks[:, None], ticks, mean_side / 2).reshape(-1, 3)
    is_within_reach = np.hypot(grid[:, 0], grid[:, 1]) < _REACH_MARGIN * prior.reach
    pixels, depths = camera.project(grid[camera.in_view(grid) & is_within_reach])
    sides = block_window_side(prior.max_side, camera.K, depths)

    placements = []
    is_uncovered = np.ones(len(pixels), bool)
    while is_uncovered.any():
        # Each window is placed for the first uncovered point in reading order.
        rounded_pixels = np.round(pixels[is_uncovered] / sides.mean() * _READING_ORDER_STEPS)
        first = np.flatnonzero(is_uncovered)[np.lexsort(rounded_pixels.T)[0]]
        centre = pixels[first] + _WINDOW_OFFSET * _COVERED_HALF_WIDTH * sides[first]
        placements.append((centre, sides[first] / BLOCK_WINDOW_PX))
        is_uncovered &= np.abs(pixels - centre).max(axis=1) > _COVERED_HALF_WIDTH * sides[first]
    return placements


def _fit_box_at(
    centre: np.ndarray, detector: KeypointDetector, fits: Sequence[OutlineFit], prior: BlockPrior
) -> BoxCandidate:
    """Detect the corners around a (3,) centre in every view, and fit a box to them."""
    cameras = [fit.camera for fit in fits]
    detections = [_detect_corners(detector, fit, centre, prior) for fit in fits]
    candidate = fit_box_to_corners(cameras, detections, prior)
    visible = candidate.visible
    if visible.all():
        return candidate
    # A camera to which the box is not visible has detected something else, which must not bias the box. So the box is
    # fitted again without such cameras. It keeps the first fit's score, which they have lowered.
    refitted = fit_box_to_corners(list(compress(cameras, visible)), list(compress(detections, visible)), prior)
    return candidate._replace(posterior=refitted.posterior)


def _detect_corners(detector: KeypointDetector, fit: OutlineFit, centre: np.ndarray, prior: BlockPrior) -> list[Peaks]:
    """Return peaks for each of `box.KEYPOINTS` around a (3,) centre, in each of one camera's views."""
    camera = fit.camera
    pixels, depths = camera.project(centre[None])
    side = float(block_window_side(prior.max_side, camera.K, depths[0]))
    step = side / BLOCK_WINDOW_PX  # The photograph's pixels for one of the network's.
    windows = [SearchWindow(view.image, pixels[0], step) for view in fit.views]
    detections = []
    for peaks in detector.detect_block(windows):
        # Four corners share a heat map, so each has only a quarter of its probability.
        probabilities = (peaks.probabilities * _KEYPOINTS_PER_HEATMAP[:, None]).clip(max=1)
        detections.append(Peaks(peaks.pixels, probabilities, peaks.stds)[box.HEATMAP_OF_KEYPOINT])
    return detections
