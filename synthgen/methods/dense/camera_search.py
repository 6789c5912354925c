"""Searches one camera's photographs for the robot.

The robot's keypoints are detected in the whole photographs, which gives rough poses by PnP. They are detected again in
windows around the robot, which refines each pose. Last, the robot's outline is aligned to the photographs' edges.
Each way of doing so gives a rival fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from synthgen.fitting import pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import SIDE_MULTIPLE
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.detector import KeypointDetector, RobotView, SearchWindow
from synthgen.methods.dense.edge_stages import EdgeStage
from synthgen.methods.dense.outline_fit import FINE_STAGES, USUAL_STAGES, OutlineFit, align_outline
from synthgen.methods.dense.scattered_search import search_around
from synthgen.methods.dense.windows import MAX_ROBOT_WINDOW, robot_window

# Whole photographs are searched at these magnifications in turn. Their ratio is within the network's range of scales.
_ZOOMS = (1.0, 1.7, 0.6, 2.9)
_MAX_ASPECT_RATIO = 3  # A more elongated photograph is shrunk further, which bounds the cost of searching it.
ROBOT_WINDOW_MARGIN = 1.15  # Over the tightest window, since the pose that places the window is only rough.
_KEYPOINT_REFINEMENTS = 2  # The second can choose other peaks than the first did.

# A pose that fails these is not worth an alignment to edges.
_MIN_KEYPOINT_LIKELIHOOD = 0.12  # The mean over the keypoints in view.
_MIN_KEYPOINTS_IN_VIEW = 5  # For each view. Missing ones count as zero, since some pose fits any three or four.
_MIN_ROBOT_LENGTH_PX = 120  # The outline of a smaller robot is so crowded that it fits any texture.

# Steps are shares of the arm's length. The wider search starts from many poses around the keypoints' one.
_WIDE_STAGES = (
    EdgeStage(step=0.006, start_count=16),
    EdgeStage(step=0.004, start_count=16),
    EdgeStage(step=0.003, start_count=8),
    EdgeStage(step=0.002, start_count=4),
    *FINE_STAGES,
)
# A wrong pose may reach either of these, but not both. Until one has, every zoom and every search gives its rival.
_CONFIRMED_KEYPOINT_SCORE = 0.65
_CONFIRMED_EDGE_SCORE = 0.3
_MAX_SCATTERED_VIEWS = 2  # With more, the keypoints are seldom far off, and a scattered search would be slow.
_SCATTERED_STARTS = 3
_MAX_EXTRA_ALIGNMENTS = 3  # Bounds the time spent on a fit that never converges.
_MIN_GAIN = 0.005  # Of the edge score. An alignment that gains less has converged.


def search_camera(detector: KeypointDetector, camera: FittedCamera, views: Sequence[RobotView]) -> list[OutlineFit]:
    """Fit a camera with an unknown pose to its views of the robot. Returns the rival fits, the best first.

    If no pose fits the keypoints, the only fit has a closeness of zero.
    """
    unplaced = OutlineFit(detector.robot, camera, views, closeness=np.zeros(len(views)))
    starts = []
    fits = []
    for zoom in _ZOOMS:
        for start in _fit_to_keypoints(detector, unplaced, zoom):
            starts.append(start)
            fits += align_from_keypoints(start)
        if any(keypoint_score(fit) >= _CONFIRMED_KEYPOINT_SCORE for fit in fits):
            break
    if not fits:
        return [unplaced]
    if len(views) <= _MAX_SCATTERED_VIEWS and max(fit.closeness.mean() for fit in fits) < _CONFIRMED_EDGE_SCORE:
        fits += search_around(sorted(starts, key=keypoint_score, reverse=True)[:_SCATTERED_STARTS])
    best, *rivals = sorted(fits, key=lambda fit: -fit.closeness.mean())
    if not (is_confirmed(best) and best.agree.all()):
        best = _converge(best)
    return [best, *rivals]


def align_from_keypoints(start: OutlineFit) -> list[OutlineFit]:
    """Return the fits to edges that a narrow and a wide search reach from a fit to keypoints."""
    narrow = align_outline(start, USUAL_STAGES)
    if is_confirmed(narrow):
        return [narrow]
    return [narrow, align_outline(start, _WIDE_STAGES)]


def is_confirmed(fit: OutlineFit) -> bool:
    """Return whether the keypoints and the edges, which err independently, both fit so well that no rival can."""
    return bool(fit.closeness.mean() >= _CONFIRMED_EDGE_SCORE and keypoint_score(fit) >= _CONFIRMED_KEYPOINT_SCORE)


def whole_view_peaks(views: Sequence[RobotView]) -> Peaks:
    """Return the peaks of each view's keypoints in turn, pooled over the zooms at which all have been searched."""
    zooms = [zoom for zoom in _ZOOMS if all(zoom in view.robot_peaks_by_zoom for view in views)]
    return Peaks.pool([Peaks.concatenate([view.robot_peaks_by_zoom[zoom] for view in views]) for zoom in zooms])


def with_peaks_around_robot(detector: KeypointDetector, fit: OutlineFit) -> OutlineFit:
    """Return the same fit, with its keypoints detected again in windows around where it puts the robot."""
    return replace(fit, peaks=_detect_around_robot(detector, fit.views, fit.camera, fit.keypoints))


def _converge(fit: OutlineFit) -> OutlineFit:
    """Align a fit again, without the views that disagree and may have held it back, for as long as that gains."""
    for _ in range(_MAX_EXTRA_ALIGNMENTS):
        if not fit.agree.any():
            break
        aligned = align_outline(fit, USUAL_STAGES, fit.agree)
        gain = aligned.closeness.mean() - fit.closeness.mean()
        if gain > 0:
            fit = aligned
        if gain < _MIN_GAIN:
            break
    return fit


def keypoint_score(fit: OutlineFit) -> float:
    """Return the mean probability that a fit's peaks give to its keypoints in view."""
    if fit.peaks is None:
        return 0.0
    points = fit.keypoints.reshape(-1, 3)
    count_in_view = max(fit.camera.in_view(points).sum(), _MIN_KEYPOINTS_IN_VIEW * len(fit.views))
    return float(pnp.keypoint_likelihoods(fit.camera, points, fit.peaks).sum() / count_in_view)


def _fit_to_keypoints(detector: KeypointDetector, unplaced: OutlineFit, zoom: float) -> Iterator[OutlineFit]:
    """Yield the plausible fits of a camera with an unknown pose to the keypoints that are detected at this zoom."""
    keypoints = unplaced.keypoints
    points = keypoints.reshape(-1, 3)
    rough_peaks = _detect_in_whole_views(detector, unplaced.views, zoom)
    for camera in pnp.estimate_camera_poses(unplaced.camera, points, rough_peaks):
        peaks = _detect_around_robot(detector, unplaced.views, camera, keypoints)
        for _ in range(_KEYPOINT_REFINEMENTS):
            camera = pnp.refine_camera(unplaced.camera, camera.posterior.mean, points, peaks)
        fit = replace(unplaced, camera=camera, peaks=peaks)
        robot_length_px = detector.robot.length * camera.pixels_per_metre
        if keypoint_score(fit) >= _MIN_KEYPOINT_LIKELIHOOD and robot_length_px >= _MIN_ROBOT_LENGTH_PX:
            yield fit


def _detect_in_whole_views(detector: KeypointDetector, views: Sequence[RobotView], zoom: float) -> Peaks:
    """Return the peaks of each view's keypoints in turn. At a zoom of 1, the shorter side fills a training window."""
    image_size = views[0].image.size
    step = max(image_size.min(), image_size.max() / _MAX_ASPECT_RATIO) / (zoom * detector.robot_window_px)
    # The small number keeps a rounding error from adding a whole multiple.
    multiples = np.ceil(image_size / step / SIDE_MULTIPLE - 1e-6).astype(int)
    width, height = (multiples * SIDE_MULTIPLE).tolist()

    new_views = [view for view in views if zoom not in view.robot_peaks_by_zoom]
    if new_views:
        windows = [SearchWindow(view.image, (image_size - 1) / 2, step) for view in new_views]
        for view, peaks in zip(new_views, detector.detect_robot(windows, (width, height)), strict=True):
            view.robot_peaks_by_zoom[zoom] = peaks
    return Peaks.concatenate([view.robot_peaks_by_zoom[zoom] for view in views])


def _detect_around_robot(
    detector: KeypointDetector, views: Sequence[RobotView], camera: FittedCamera, keypoints: np.ndarray
) -> Peaks:
    """Return the peaks of each view's keypoints in turn, from windows that its (views, K, 3) keypoints fill."""
    pixels, _ = camera.project(keypoints)
    centres, tightest_sides = robot_window(pixels, camera.size)
    sides = np.minimum(ROBOT_WINDOW_MARGIN * tightest_sides, MAX_ROBOT_WINDOW * camera.size.max())
    windows = [
        SearchWindow(view.image, centre, side / detector.robot_window_px)
        for view, centre, side in zip(views, centres, sides, strict=True)
    ]
    return Peaks.concatenate(detector.detect_robot(windows))
