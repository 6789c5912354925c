"""Fits a box to the peaks of its centre and corners, in calibrated cameras.

No peak says which corner it is. So a random search first finds a box that explains the peaks, and least squares then
refines it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.least_squares import Gaussian, Projection, fit_to_peaks
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense import box
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.centres import MISS_PROBABILITY, propose_centres

# The first round draws boxes of any size and heading. More of them would miss less often, and take longer.
_RANDOM_BOXES = 1500
_SIDE_MARGINS = (0.8, 1.1)  # Times training's shortest and longest side, so that a block at either limit is covered.
_CENTRES_PER_CAMERA = 2  # Peaks of the centre that the boxes are drawn around.
_CENTRE_SHARPNESS = 4  # Centres are drawn by their likelihood to this power, so most go where the cameras agree.
_HEIGHT_FACTORS = (0.85, 1.15)  # A box is twice as high as its centre, which is known to about this much.
_RANDOM_SLACK = 0.1  # Of a block's longest side. Peaks are widened by about the error of the best random box.

# The second round perturbs the best of those by about the gaps between them.
_BEST_BOXES = 10
_PERTURBATIONS_PER_BOX = 40
_POSITION_NOISE = 0.02  # Of a block's longest side.
_HEADING_NOISE = 0.06  # Radians.
_LOG_SIDE_NOISE = 0.07
_PERTURBED_SLACK = 0.03  # Of a block's longest side.

_PEAK_WEIGHT = 0.7  # Of an independent measurement, since a network's errors are correlated.
_OCCLUDED_RATIO = 0.3  # A camera with less than this share of the best camera's likelihood does not see the block.


class BoxCandidate(NamedTuple):
    """A box that was fitted to the peaks at one place."""

    posterior: Gaussian  # of the box's parameters
    log_likelihood: float
    camera_likelihoods: np.ndarray  # (cameras,): the mean probability that the peaks give to the box's keypoints

    @property
    def visible(self) -> np.ndarray:
        """(cameras,): whether each camera sees the box."""
        return self.camera_likelihoods >= _OCCLUDED_RATIO * self.camera_likelihoods.max()


def fit_box_to_corners(cameras: list[FittedCamera], detections: list[list[Peaks]], prior: BlockPrior) -> BoxCandidate:
    """Return the box that best explains the detections at one place.

    `detections[camera][view]` holds peaks for each of `box.KEYPOINTS`.
    """
    pooled = [Peaks.pool(views) for views in detections]
    centre_peaks = [peaks[[box.CENTRE]].suppress_duplicates(_CENTRES_PER_CAMERA) for peaks in pooled]
    centres, centre_scores = propose_centres(cameras, centre_peaks, prior)
    if not len(centres):
        return BoxCandidate(prior.around(np.zeros(box.PARAMETER_COUNT)), -np.inf, np.zeros(len(cameras)))

    rng = np.random.default_rng(0)
    random_boxes = _draw_boxes(rng, centres, centre_scores, prior)
    scores = _log_likelihoods(random_boxes, cameras, pooled, _RANDOM_SLACK * prior.max_side)
    perturbed_boxes = _perturb_boxes(rng, random_boxes[np.argsort(-scores)[:_BEST_BOXES]], prior)
    scores = _log_likelihoods(perturbed_boxes, cameras, pooled, _PERTURBED_SLACK * prior.max_side)
    posterior = _refine_box(perturbed_boxes[scores.argmax()], cameras, detections, prior)

    keypoints = box.points(posterior.mean)
    camera_likelihoods = []
    for camera, peaks in zip(cameras, pooled, strict=True):
        pixels, _ = camera.project(keypoints)
        camera_likelihoods.append(peaks.likelihoods(pixels).sum(axis=1).mean())
    log_likelihood = float(_log_likelihoods(posterior.mean, cameras, pooled))
    return BoxCandidate(posterior, log_likelihood, np.array(camera_likelihoods))


def _draw_boxes(
    rng: np.random.Generator, centres: np.ndarray, centre_scores: np.ndarray, prior: BlockPrior
) -> np.ndarray:
    """Return the (n, 9) parameters of upright boxes of any size and heading, around the likelier of the centres."""
    # A quarter turn covers every heading, since either side may be the longer.
    headings = rng.uniform(0, np.pi / 2, _RANDOM_BOXES)
    sides = rng.uniform(_SIDE_MARGINS[0] * prior.min_side, _SIDE_MARGINS[1] * prior.max_side, (_RANDOM_BOXES, 3))
    probabilities = special.softmax(_CENTRE_SHARPNESS * centre_scores)
    drawn_centres = centres[rng.choice(len(centres), _RANDOM_BOXES, p=probabilities)]
    sides[:, 2] = 2 * drawn_centres[:, 2] * rng.uniform(*_HEIGHT_FACTORS, _RANDOM_BOXES)

    boxes = np.zeros((_RANDOM_BOXES, box.PARAMETER_COUNT))
    boxes[:, box.POSITION] = drawn_centres[:, :2]
    boxes[:, box.HEADING] = headings
    boxes[:, box.LOG_SIDES] = np.log(sides)
    return boxes


def _perturb_boxes(rng: np.random.Generator, boxes: np.ndarray, prior: BlockPrior) -> np.ndarray:
    """Return several copies of each of (n, 9) boxes, with noise on their planar poses and their sides."""
    position_noise = _POSITION_NOISE * prior.max_side
    stds = [position_noise, position_noise, _HEADING_NOISE, _LOG_SIDE_NOISE, _LOG_SIDE_NOISE, _LOG_SIDE_NOISE]
    copies = boxes.repeat(_PERTURBATIONS_PER_BOX, axis=0)
    copies[:, box.X : box.LOG_HEIGHT + 1] += rng.normal(size=(len(copies), len(stds))) * stds
    return copies


def _log_likelihoods(
    boxes: np.ndarray, cameras: list[FittedCamera], peaks_by_camera: list[Peaks], slack: float = 0.0
) -> np.ndarray:
    """Return (...,): how well (..., 9) boxes explain the peaks, which are widened by `slack` metres."""
    keypoints = box.points(boxes)
    total = np.zeros(boxes.shape[:-1])
    for camera, peaks in zip(cameras, peaks_by_camera, strict=True):
        pixels, _ = camera.project(keypoints)
        likelihoods = peaks.likelihoods(pixels, slack * camera.pixels_per_metre)  # (..., keypoints, peaks)
        # Every keypoint should have a peak.
        total += np.log(MISS_PROBABILITY + likelihoods.sum(axis=-1)).sum(axis=-1)
        # Every peak should have a corner too. Otherwise a flat box would do, with two corners on each peak.
        for corners in (box.UPPER_CORNERS, box.LOWER_CORNERS):
            probabilities = peaks.probabilities[corners.start]  # The four corners have the same peaks.
            explained = likelihoods[..., corners, :].max(axis=-2) / (probabilities + 1e-9)
            total += np.log(MISS_PROBABILITY + explained) @ probabilities
    return total


def _refine_box(
    start: np.ndarray, cameras: list[FittedCamera], detections: list[list[Peaks]], prior: BlockPrior
) -> Gaussian:
    """Return the posterior of a box's parameters, by robust least squares on the peaks of every view."""
    camera_of_view = [index for index, views in enumerate(detections) for _ in views]

    def project_keypoints(parameters: np.ndarray) -> Projection:
        keypoints, point_by_box = box.points_with_jacobian(parameters)
        projections = [camera.project_with_jacobians(keypoints) for camera in cameras]
        pixels = np.array([pixels for pixels, _, _ in projections])
        pixel_by_point = np.array([by_point for _, _, by_point in projections])
        jacobian = pixel_by_point @ point_by_box
        return pixels[camera_of_view].reshape(-1, 2), jacobian[camera_of_view].reshape(-1, 2, box.PARAMETER_COUNT)

    all_peaks = Peaks.concatenate([peaks for views in detections for peaks in views])
    # One camera's views all show the same block, so together they count as one.
    weight = _PEAK_WEIGHT * len(cameras) / len(camera_of_view)
    return fit_to_peaks(project_keypoints, all_peaks, start, prior.around(start), weight)
