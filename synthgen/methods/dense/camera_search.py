"""Calibrates one camera from its photographs of the robot.

The robot's keypoints are detected in the whole photographs, which gives rough poses by PnP. They are detected again in
windows around the robot, which refines each pose. Last, the robot's outline is aligned to the photographs' edges.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from synthgen.fitting import pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import SIDE_MULTIPLE
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.detector import KeypointDetector, RobotView, SearchWindow
from synthgen.methods.dense.edge_stages import EDGE_POINT_WEIGHT, EdgeStage
from synthgen.methods.dense.robot_geometry import RobotGeometry
from synthgen.methods.dense.windows import MAX_ROBOT_WINDOW, robot_window

# Whole photographs are searched at these magnifications in turn. Their ratio is within the network's range of scales.
_ZOOMS = (1.0, 1.7, 2.9)
_MAX_ASPECT_RATIO = 3  # A more elongated photograph is shrunk further, which bounds the cost of searching it.
ROBOT_WINDOW_MARGIN = 1.15  # Over the tightest window, since the pose that places the window is only rough.
_KEYPOINT_REFINEMENTS = 2  # The second can choose other peaks than the first did.

# A pose that fails these is not worth an alignment to edges.
_MIN_KEYPOINT_LIKELIHOOD = 0.12  # The mean over the keypoints in view.
_MIN_KEYPOINTS_IN_VIEW = 5  # For each view. Missing ones count as zero, since some pose fits any three or four.
_MIN_ROBOT_LENGTH_PX = 120  # The outline of a smaller robot is so crowded that it fits any texture.

# Steps are shares of the arm's length. The wider search is slower, and is for when the usual one fails.
_FINE_STAGES = (EdgeStage(step=0.0015, start_count=1), EdgeStage(step=0.00075, start_count=1))
_USUAL_STAGES = (EdgeStage(step=0.003, start_count=6), *_FINE_STAGES)
_WIDE_STAGES = (
    EdgeStage(step=0.006, start_count=16),
    EdgeStage(step=0.004, start_count=16),
    EdgeStage(step=0.003, start_count=8),
    EdgeStage(step=0.002, start_count=4),
    *_FINE_STAGES,
)
_OUTLINE_POINTS = 500  # In each view. The time of an alignment grows with them.
_CERTAIN_CLOSENESS = 0.3  # Far above chance, so the search stops here.
_MAX_EXTRA_ALIGNMENTS = 3  # Bounds the time spent on a fit that never becomes certain.


def calibrate_camera(
    detector: KeypointDetector, camera: FittedCamera, views: Sequence[RobotView], name: str | None = None
) -> Calibration:
    """Fit a camera with an unknown pose to its views of the robot. The result says whether the robot was `found`."""
    not_found = Calibration(name, detector.robot, camera, views, closeness=np.zeros(len(views)))
    all_views = np.ones(len(views), bool)
    best = not_found
    for zoom in _ZOOMS:
        for candidate in _fit_to_keypoints(detector, camera, views, zoom):
            for stages in (_USUAL_STAGES, _WIDE_STAGES):
                if _is_certain(best):
                    break
                aligned = _align_outline(replace(not_found, camera=candidate), stages, all_views)
                if aligned.closeness.mean() > best.closeness.mean():
                    best = aligned
        if _is_certain(best):
            break

    # The fit may not have converged yet, or may have been held back by views that disagree with it.
    for _ in range(_MAX_EXTRA_ALIGNMENTS):
        is_hopeless = not best.agrees.any()
        is_finished = _is_certain(best) and best.agrees.all()
        if is_hopeless or is_finished:
            break
        best = _align_outline(best, _USUAL_STAGES, best.agrees)
    return best


def _is_certain(calibration: Calibration) -> bool:
    return bool(calibration.closeness.mean() >= _CERTAIN_CLOSENESS)


def _fit_to_keypoints(
    detector: KeypointDetector, camera: FittedCamera, views: Sequence[RobotView], zoom: float
) -> Iterator[FittedCamera]:
    """Yield the plausible fits of a camera with an unknown pose to the keypoints that are detected at this zoom."""
    keypoints = detector.robot.keypoint_positions(np.array([view.link_poses for view in views]))
    points = keypoints.reshape(-1, 3)
    for fit in pnp.estimate_camera_poses(camera, points, _detect_in_whole_views(detector, views, zoom)):
        peaks = _detect_around_robot(detector, views, fit, keypoints)
        for _ in range(_KEYPOINT_REFINEMENTS):
            fit = pnp.refine_camera(camera, fit.posterior.mean, points, peaks)

        count_in_view = max(fit.in_view(points).sum(), _MIN_KEYPOINTS_IN_VIEW * len(views))
        likelihood = pnp.keypoint_likelihoods(fit, points, peaks).sum() / count_in_view
        robot_length_px = detector.robot.length * fit.pixels_per_metre
        if likelihood < _MIN_KEYPOINT_LIKELIHOOD or robot_length_px < _MIN_ROBOT_LENGTH_PX:
            continue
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


def _align_outline(start: Calibration, stages: Sequence[EdgeStage], is_used: np.ndarray) -> Calibration:
    """Fit the camera to the edges of the views that are used, under the keypoints' prior, and score every view."""
    camera = start.camera
    robot = start.robot
    for stage in stages:
        step_px = stage.step_px(robot.length, camera.pixels_per_metre)
        searches = [_search_along_outline(robot, camera, view, step_px) for view in start.views]
        used_edges = EdgeCandidates.concatenate([edges for edges, _ in compress(searches, is_used)])
        searched_at = camera.posterior.mean
        posterior = align_to_edges(used_edges, searched_at, camera.prior, EDGE_POINT_WEIGHT, stage.start_count)
        camera = replace(camera, posterior=posterior)

    scores_by_view = [edges.edge_scores(camera.posterior.mean - searched_at) for edges, _ in searches]
    closeness = np.array([scores.sum() / max(len(scores), 1) for scores in scores_by_view])
    used_scores = np.concatenate(list(compress(scores_by_view, is_used)))
    used_links = np.concatenate([links for _, links in compress(searches, is_used)])
    link_scores = {robot.body.names[link]: used_scores[used_links == link] for link in robot.large_links}
    return replace(start, camera=camera, closeness=closeness, link_scores=link_scores)


def _search_along_outline(
    robot: RobotGeometry, camera: FittedCamera, view: RobotView, step_px: float
) -> tuple[EdgeCandidates, np.ndarray]:
    """Return the edges near n points of the robot's projected outline, and the (n,) link that each point is on."""
    outline = robot.sample_outline(view.link_poses, camera.position, _OUTLINE_POINTS)
    in_view = camera.in_view(outline.points)
    pixels, by_camera, by_point = camera.project_with_jacobians(outline.points[in_view])
    image_tangents = (by_point @ outline.tangents[in_view, :, None])[..., 0]
    return EdgeCandidates.search(view.image, pixels, image_tangents, by_camera, step_px), outline.links[in_view]
