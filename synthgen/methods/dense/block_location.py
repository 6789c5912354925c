"""Locates the block with calibrated cameras: weighs the candidate boxes, and answers if exactly one is there."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from synthgen.fitting.faults import ErrorMixture
from synthgen.fitting.tolerances import GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.dense import box
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.box_alignment import BoxAlignment, align_box_to_edges
from synthgen.methods.dense.box_search import apparent_distances, find_box_candidates
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.corner_fit import BoxCandidate
from synthgen.methods.dense.detector import KeypointDetector
from synthgen.methods.dense.located_box import LocatedBox, describe_box
from synthgen.methods.dense.outline_fit import misplaced_links

# A candidate is not worth an alignment to edges if it is this far behind the best in log-likelihood...
_MAX_LOG_LIKELIHOOD_GAP = 8.0
_CLEAR_LIKELIHOOD = 0.25  # ...unless a camera gives its keypoints this probability, as it would to a second box.
_TEMPERATURE = 4  # Divides the candidates' log-likelihoods, which wrongly take the corners' errors to be independent.
# A box's evidence is the network's likelihood of its keypoints times its edge score, and runs from 0 to 1.
_MIN_EVIDENCE = 0.05  # Lower, and more clutter would pass for the block. Higher, and more faint blocks would be missed.
_CERTAIN_EVIDENCE = 0.12  # Below this, the confidence falls in proportion.
_MAX_SIZE_FACTOR = 1.4  # A box with a side this many times beyond training's range is not the block.
_MISPLACED_LINK_CONFIDENCE = 0.5  # The chance of being right although one of the robot's links does not fit.

_UNKNOWN = (np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class BlockLocation:
    """The block's pose in the base frame, in metres and radians. Without an answer it is NaN, and `why_not` says why.

    `confidence` is the chance of being within 5 mm on each axis and 2 degrees.
    """

    x: float = np.nan
    y: float = np.nan
    theta: float = np.nan  # the heading of its long side
    confidence: float = 0.0
    deviation: tuple[float, float, float] = _UNKNOWN  # the standard deviations of x, y and theta
    size: tuple[float, float, float] = _UNKNOWN  # along theta, across it, and up
    why_not: str = ""
    warnings: tuple[str, ...] = ()
    boxes: tuple[LocatedBox, ...] = field(default=(), repr=False)  # all that were found. Several are no answer.
    calibrations: Sequence[Calibration] = field(default=(), repr=False)

    @property
    def pose(self) -> Pose:
        """`x`, `y` and `theta` together."""
        return Pose(self.x, self.y, self.theta)

    @property
    def joint_offsets(self) -> dict[str, float]:
        """What the answer has added to each joint's given values."""
        return next((calibration.joint_offsets for calibration in self.calibrations if calibration.found), {})


class _WeighedBox(NamedTuple):
    alignment: BoxAlignment
    calibrations: list[Calibration]  # of the cameras that see it
    camera_errors: ErrorMixture  # of those
    log_likelihood: float
    evidence: float

    @property
    def certainty(self) -> float:
        """The probability that it is a box, and not clutter."""
        return min(self.evidence / _CERTAIN_EVIDENCE, 1.0)

    @property
    def centre(self) -> np.ndarray:
        return box.points(self.alignment.posterior.mean)[box.CENTRE]


def locate_block(detector: KeypointDetector, calibrations: Sequence[Calibration], prior: BlockPrior) -> BlockLocation:
    """Find the block in the views of calibrated cameras. Those that were not found are left out."""
    found = [calibration for calibration in calibrations if calibration.found]
    warnings = list(dict.fromkeys(message for calibration in calibrations for message in calibration.warnings))
    if not found:
        causes = dict.fromkeys(calibration.why_not for calibration in calibrations)
        return BlockLocation(why_not="; ".join(causes), warnings=tuple(warnings), calibrations=calibrations)

    warnings += [f"Left out {each.title}: {each.why_not}." for each in calibrations if not each.found]
    boxes = _find_boxes(detector, found, prior)
    location = BlockLocation(warnings=tuple(warnings), calibrations=calibrations)
    if not boxes:
        return replace(location, why_not="no block was found within the robot's reach")

    (first, _), *others = boxes
    certain = [first, *(other for other, certainty in others if certainty == 1)]
    location = replace(location, boxes=tuple(certain))
    if len(certain) > 1:
        places = " and ".join(map(_place_text, certain))
        return replace(location, why_not=f"it is ambiguous, since there are {len(certain)} boxes, at {places}")
    confidence = first.confidence
    for other, certainty in others:
        if certainty > 0.5:
            warnings.append(f"There may be a second box at {_place_text(other)}.")
        confidence *= 1 - certainty**2 / 2  # If there is, either may be the one that is meant.
    location = replace(location, **first.as_data())
    return replace(location, confidence=confidence, warnings=tuple(warnings))


def _place_text(located: LocatedBox) -> str:
    return f"({1000 * located.x:.0f}, {1000 * located.y:.0f}) mm"


def _find_boxes(
    detector: KeypointDetector, calibrations: list[Calibration], prior: BlockPrior
) -> list[tuple[LocatedBox, float]]:
    """Return the boxes that stand apart, the most probable first, each with the probability that it is no clutter."""
    fits = [calibration.fit.select(calibration.agree) for calibration in calibrations]
    candidates = find_box_candidates(detector, fits, prior)
    weighed = [
        _weigh(candidate, calibrations, prior)
        for candidate in candidates
        if candidate.log_likelihood > candidates[0].log_likelihood - _MAX_LOG_LIKELIHOOD_GAP
        or candidate.camera_likelihoods.max() > _CLEAR_LIKELIHOOD
    ]
    weighed = [each for each in weighed if each.evidence >= _MIN_EVIDENCE]
    if not weighed:
        return []

    log_likelihoods = np.array([each.log_likelihood for each in weighed])
    certainties = np.array([each.certainty for each in weighed])
    weights = np.exp((log_likelihoods - log_likelihoods.max()) / _TEMPERATURE) * certainties**2
    centres = np.array([each.centre for each in weighed])
    cameras = [fit.camera for fit in fits]
    separations = np.array([apparent_distances(cameras, centres, centre) for centre in centres])
    chosen: list[int] = []
    for index in np.argsort(-weights):
        if (separations[index, chosen] > prior.min_side).all():
            chosen.append(index)

    boxes = []
    nearest_chosen = np.array(chosen)[separations[:, chosen].argmin(axis=1)]
    for index in chosen:
        # Several candidates may have ended up on one box. Those that ended up beside it are its rivals.
        is_same_place = np.abs(centres - centres[index])[:, :2].max(axis=1) < GRASP.distance
        share = weights[is_same_place].sum() / weights[is_same_place | (nearest_chosen == index)].sum()
        certainty = certainties[is_same_place].max()
        probability = share * certainty * _camera_probability(weighed[index].calibrations)
        boxes.append((describe_box(weighed[index].alignment, weighed[index].camera_errors, probability), certainty))
    return boxes


def _weigh(candidate: BoxCandidate, calibrations: list[Calibration], prior: BlockPrior) -> _WeighedBox:
    """Align a candidate to the edges in the cameras that see it."""
    seeing = list(compress(calibrations, candidate.visible))
    assert seeing[0].errors
    errors = seeing[0].errors.marginal(np.concatenate([calibration.indices for calibration in seeing]))
    fits = [calibration.fit.select(calibration.agree) for calibration in seeing]
    alignment = align_box_to_edges(candidate.posterior, fits, errors.covariances[0], prior.max_side)
    return _WeighedBox(alignment, seeing, errors, candidate.log_likelihood, _evidence(candidate, alignment, prior))


def _evidence(candidate: BoxCandidate, alignment: BoxAlignment, prior: BlockPrior) -> float:
    """Return how well the network and the edges both support a box, or zero if no block has its size."""
    size_errors = np.abs(alignment.posterior.mean[box.LOG_SIDES] - prior.mean_log_side)
    max_size_error = prior.log_side_range / 2 + np.log(_MAX_SIZE_FACTOR)
    if not (size_errors < max_size_error).all():
        return 0.0
    return candidate.camera_likelihoods.mean() * alignment.edge_score


def _camera_probability(calibrations: list[Calibration]) -> float:
    """Return the chance that the cameras are where their fits say. It is lower if photographs contradict them."""
    probability = max(calibration.confidence for calibration in calibrations)
    probability *= np.concatenate([calibration.agree for calibration in calibrations]).mean()
    if misplaced_links([calibration.fit for calibration in calibrations]):
        probability *= _MISPLACED_LINK_CONFIDENCE
    return float(probability)
