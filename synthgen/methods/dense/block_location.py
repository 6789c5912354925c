"""Locates the block with calibrated cameras: chooses among the candidate boxes, and says how sure the answer is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from scipy import special

from synthgen.fitting.least_squares import Gaussian
from synthgen.fitting.tolerances import GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.dense import box
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.box_alignment import BoxAlignment, align_box_to_edges
from synthgen.methods.dense.box_search import find_box_candidates
from synthgen.methods.dense.calibration import Calibration, misplaced_links
from synthgen.methods.dense.corner_fit import BoxCandidate
from synthgen.methods.dense.detector import KeypointDetector

_MAX_LOG_LIKELIHOOD_GAP = 8.0  # A candidate this far behind the best is not worth an alignment to edges.
_TEMPERATURE = 4  # Divides the candidates' log-likelihoods, which wrongly take the corners' errors to be independent.
# A box's evidence is the network's likelihood of its keypoints times its edge score, and runs from 0 to 1.
_MIN_EVIDENCE = 0.05  # Lower, and more clutter would pass for the block. Higher, and more faint blocks would be missed.
_CERTAIN_EVIDENCE = 0.12  # Below this, the confidence falls in proportion.
_MAX_SIZE_FACTOR = 1.4  # A box with a side this many times beyond training's range is not the block.

# Metres. A single camera tells the block's bottom edge from the shade around it about this well.
_BOTTOM_EDGE_STD = 0.003
_MAX_HARMLESS_LIFT = 1.5  # In those standard deviations. A box further off the support lowers the confidence.
# Metres, metres and radians: for the faults that all edges have in common, which the fit cannot see.
_SYSTEMATIC_STDS = np.array([0.0003, 0.0003, np.radians(0.2)])
_DEGREES_OF_FREEDOM = 5  # Of Student's t for the errors, since large ones are more common than a Gaussian allows.
_MISPLACED_LINK_CONFIDENCE = 0.3  # The chance of being right although one of the robot's links does not fit.

_UNKNOWN = (np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class BlockLocation:
    """The block's pose in the base frame, in metres and radians. Without an answer it is NaN, and `why_not` says why.

    `confidence` is the chance of being within 5 mm on each axis and 2 degrees, if the joint values are right.
    """

    x: float = np.nan
    y: float = np.nan
    theta: float = np.nan  # the heading of its long side
    confidence: float = 0.0
    deviation: tuple[float, float, float] = _UNKNOWN  # the standard deviations of x, y and theta
    size: tuple[float, float, float] = _UNKNOWN  # along theta, across it, and up
    why_not: str = ""
    box_parameters: np.ndarray | None = field(default=None, repr=False)  # (9,), as the module `box` names them
    calibrations: Sequence[Calibration] = field(default=(), repr=False)

    @property
    def pose(self) -> Pose:
        """`x`, `y` and `theta` together."""
        return Pose(self.x, self.y, self.theta)


def locate_block(detector: KeypointDetector, calibrations: Sequence[Calibration], prior: BlockPrior) -> BlockLocation:
    """Find the block in the views of calibrated cameras. Those in which the robot was not found are left out."""
    usable = [calibration.without_outlier_views() for calibration in calibrations if calibration.found]
    if not usable:
        why_not = "the robot was not found, upright and at those joint values"
        return BlockLocation(why_not=why_not, calibrations=calibrations)

    candidates = find_box_candidates(detector, usable, prior)
    best_log_likelihood = candidates[0].log_likelihood if candidates else -np.inf
    min_log_likelihood = best_log_likelihood - _MAX_LOG_LIKELIHOOD_GAP
    candidates = [candidate for candidate in candidates if candidate.log_likelihood > min_log_likelihood]
    alignments = [
        align_box_to_edges(candidate.posterior, list(compress(usable, candidate.visible)), prior.max_side)
        for candidate in candidates
    ]
    evidence = np.array(
        [_evidence(candidate, alignment, prior) for candidate, alignment in zip(candidates, alignments, strict=True)]
    )
    if not (evidence >= _MIN_EVIDENCE).any():
        return BlockLocation(why_not="no block was found within the robot's reach", calibrations=calibrations)

    best, place_probability = _choose_box(candidates, alignments, evidence)
    return _describe_box(best, place_probability, calibrations)


def _evidence(candidate: BoxCandidate, alignment: BoxAlignment, prior: BlockPrior) -> float:
    """Return how well the network and the edges both support a box, or zero if no block has its size."""
    size_errors = np.abs(alignment.posterior.mean[box.LOG_SIDES] - prior.mean_log_side)
    max_size_error = prior.log_side_range / 2 + np.log(_MAX_SIZE_FACTOR)
    if not (size_errors < max_size_error).all():
        return 0.0
    return candidate.camera_likelihoods.mean() * alignment.edge_score


def _choose_box(
    candidates: list[BoxCandidate], alignments: list[BoxAlignment], evidence: np.ndarray
) -> tuple[BoxAlignment, float]:
    """Return the most probable box, and the probability that the block is at its place."""
    best_log_likelihood = candidates[0].log_likelihood
    weights = np.array(
        [np.exp((candidate.log_likelihood - best_log_likelihood) / _TEMPERATURE) for candidate in candidates]
    )
    certainty = (evidence / _CERTAIN_EVIDENCE).clip(0, 1)
    weights *= np.where(evidence >= _MIN_EVIDENCE, certainty**2, 0)
    best = alignments[weights.argmax()]

    # Several candidates may have ended up on the same block.
    positions = np.array([alignment.posterior.mean[box.POSITION] for alignment in alignments])
    is_same_place = np.abs(positions - best.posterior.mean[box.POSITION]).max(axis=1) < GRASP.distance
    return best, weights[is_same_place].sum() / weights.sum() * certainty[is_same_place].max()


def _describe_box(best: BoxAlignment, place_probability: float, calibrations: Sequence[Calibration]) -> BlockLocation:
    """Return the answer for the chosen box, with its heading along its long side."""
    parameters = best.posterior.mean
    covariance = _covariance_with_uncertain_foot(best.posterior)
    pose_stds = np.hypot(np.sqrt(np.diag(covariance))[box.PLANAR_POSE], _SYSTEMATIC_STDS)

    # By how many standard deviations the length exceeds the width.
    difference = np.array([1, -1])
    footprint_covariance = covariance[box.LOG_FOOTPRINT, box.LOG_FOOTPRINT]
    elongation = difference @ parameters[box.LOG_FOOTPRINT] / np.sqrt(difference @ footprint_covariance @ difference)
    heading = parameters[box.HEADING]
    length, width, height = np.exp(parameters[box.LOG_SIDES]).tolist()
    if elongation < 0:
        heading += np.pi / 2
        length, width = width, length
    pose = Pose(parameters[box.X], parameters[box.Y], heading).wrapped(np.pi)

    tolerances = np.array([GRASP.distance, GRASP.distance, GRASP.angle])
    tolerance_probability = (2 * special.stdtr(_DEGREES_OF_FREEDOM, tolerances / pose_stds) - 1).prod()
    long_side_probability = special.ndtr(abs(elongation))
    consistency = _consistency(parameters[box.LIFT], calibrations)
    return BlockLocation(
        x=pose.x,
        y=pose.y,
        theta=pose.theta,
        confidence=float(tolerance_probability * long_side_probability * place_probability * consistency),
        deviation=tuple(pose_stds.tolist()),
        size=(length, width, height),
        box_parameters=parameters,
        calibrations=_with_refined_cameras(calibrations, best.calibrations),
    )


def _covariance_with_uncertain_foot(posterior: Gaussian) -> np.ndarray:
    """Return the (9, 9) covariance that a box would have under a looser prior on its lift.

    With one camera, the block's distance rests on where it meets the support. With more, this changes little.
    """
    information = posterior.information.copy()
    information[box.LIFT, box.LIFT] += _BOTTOM_EDGE_STD**-2 - box.LIFT_STD**-2
    return np.linalg.inv(information)


def _consistency(lift: float, calibrations: Sequence[Calibration]) -> float:
    """Return a factor for the confidence, from 0 to 1.

    It is below one if the photographs contradict the joint values, or meet in a block that is not on the support.
    """
    found = [calibration for calibration in calibrations if calibration.found]
    agreeing_share = np.concatenate([calibration.agrees for calibration in found]).mean()
    excess_lift = max(abs(lift) / _BOTTOM_EDGE_STD - _MAX_HARMLESS_LIFT, 0)
    consistency = agreeing_share**2 * np.exp(-(excess_lift**2))
    if misplaced_links(found):
        consistency *= _MISPLACED_LINK_CONFIDENCE
    return float(consistency)


def _with_refined_cameras(calibrations: Sequence[Calibration], refined: list[Calibration]) -> list[Calibration]:
    """Return all the calibrations, each with its refined camera if it took part in the box's alignment."""
    # A refined calibration has only the views that agree, so the first of those identifies it.
    camera_by_view = {calibration.views[0]: calibration.camera for calibration in refined}
    updated = []
    for calibration in calibrations:
        first_agreeing_view = calibration.views[int(calibration.agrees.argmax())]
        updated.append(replace(calibration, camera=camera_by_view.get(first_agreeing_view, calibration.camera)))
    return updated
