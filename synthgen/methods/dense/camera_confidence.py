"""How likely a camera's fit is to be the robot and not clutter, and to be within three of its deviations."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from synthgen.fitting import pnp
from synthgen.fitting.faults import ErrorMixture
from synthgen.geometry.transforms import length
from synthgen.methods.dense.camera_search import keypoint_score
from synthgen.methods.dense.outline_fit import OutlineFit, misplaced_links

_MIN_POSE_CHANGE = 0.05  # Of the arm's length. Views whose keypoints move less than this show one pose of the arm.
# A search fits n poses of the arm to clutter with an edge score of about the first plus the second over n.
_CHANCE_EDGE_SCORE = 0.1
_LUCKY_EDGE_SCORE = 0.08
_EVEN_MARGIN = 0.08  # A fit this far above chance is as likely the robot as a near miss...
_EDGE_SCORE_SCALE = 0.02  # ...and an edge score higher by this makes the robot e times likelier.
_EVEN_KEYPOINT_SCORE = 0.25  # It speaks neither for the robot nor against it...
_KEYPOINT_SCORE_SCALE = 0.08  # ...and a keypoint score higher by this makes the robot e times likelier.

_CLEAR_PEAK = 0.6  # The network is seldom wrong about a peak of this probability.
_MISSED_PEAK = 0.05  # A fit whose keypoint has a lower likelihood is far from that peak.
_MIN_CLEAR_PEAKS = 10  # For each view. Among fewer, one or two mistakes of the network would weigh too much.
_MAX_CONTRADICTED_SHARE = 0.15

# Radians, about the base. It is for what no number of photographs averages out, such as the sag of a real arm.
_SYSTEMATIC_ANGLE = np.radians(0.2)
_RIVAL_TEMPERATURE = 0.015  # A rival pose whose edge score is lower by this is e times less likely.
_RIGHT_DEVIATIONS = 3  # A camera is right if it is within this many deviations.
_DEGREES_OF_FREEDOM = 8  # Of Student's t for the errors, since large ones are more common than a Gaussian allows.


def is_above_chance(fit: OutlineFit) -> bool:
    """Return whether the views that agree fit the outline better than clutter would."""
    return bool(fit.agree.any() and _edge_margin(fit) > 0)


def robot_probability(fit: OutlineFit) -> float:
    """Return the probability that the views that agree show the robot there, and not something that passes for it."""
    if not is_above_chance(fit):
        return 0.0
    agreeing = fit.select(fit.agree)
    if _contradicted_share(agreeing) > _MAX_CONTRADICTED_SHARE:
        return 0.0
    keypoint_margin = keypoint_score(agreeing) - _EVEN_KEYPOINT_SCORE
    edge_margin = _edge_margin(fit) - _EVEN_MARGIN
    return float(special.expit(edge_margin / _EDGE_SCORE_SCALE + keypoint_margin / _KEYPOINT_SCORE_SCALE))


def deviation_and_coverage(
    fit: OutlineFit, errors: ErrorMixture, rivals: Sequence[OutlineFit]
) -> tuple[np.ndarray, float]:
    """Return the (2,) deviations of a camera's position and rotation, and the chance of being within three of them.

    `errors` are those of its ten parameters. `rivals` are the fits that its search reached, the best first.
    """
    systematic_errors = _SYSTEMATIC_ANGLE * np.array([length(fit.camera.position), 1])
    own_errors = np.hypot(fit.camera.pose_errors(errors.squared_errors), systematic_errors)
    # A fit to other views than the best one's is another camera, and no rival.
    rivals = [rival for rival in rivals if (rival.agree & rivals[0].agree).any()]
    distances = np.array([rivals[0].camera.distance_to(rival.camera) for rival in rivals])
    rival_weights = special.softmax([rival.closeness.mean() / _RIVAL_TEMPERATURE for rival in rivals])

    # The axes are the rivals, the mixture's components, and the position and the rotation.
    all_errors = np.hypot(distances[:, None], own_errors)
    weights = np.outer(rival_weights, errors.weights)
    deviation = np.sqrt(np.einsum("rm,rmx->x", weights, all_errors**2))
    ratios = (_RIGHT_DEVIATIONS * deviation / all_errors).min(axis=2)
    coverage = (weights * (2 * special.stdtr(_DEGREES_OF_FREEDOM, ratios) - 1)).sum()
    return deviation, float(coverage)


def _contradicted_share(fit: OutlineFit) -> float:
    """Return the share of the clearly detected keypoints that are somewhere else than the fit puts them.

    It is high if one half of the arm fits and the other does not, which the mean scores cannot tell from a hidden half.
    Only links whose outlines do not fit count, since the network also detects a second robot clearly.
    """
    assert fit.peaks
    is_clear = fit.peaks.probabilities.max(axis=1) > _CLEAR_PEAK
    likelihoods = pnp.keypoint_likelihoods(fit.camera, fit.keypoints.reshape(-1, 3), fit.peaks)
    misplaced_heads = [fit.robot.body.head(link) for link in misplaced_links([fit])]
    is_misplaced = np.tile([link in misplaced_heads for link, _ in fit.robot.keypoints], len(fit.views))
    contradicted_count = (is_clear & is_misplaced & (likelihoods < _MISSED_PEAK)).sum()
    return float(contradicted_count / max(is_clear.sum(), _MIN_CLEAR_PEAKS * len(fit.views)))


def _count_arm_poses(fit: OutlineFit) -> int:
    """Return how many clearly different poses of the arm a fit's views show."""
    distinct: list[np.ndarray] = []
    for keypoints in fit.keypoints:
        if all(length(keypoints - other).mean() > _MIN_POSE_CHANGE * fit.robot.length for other in distinct):
            distinct.append(keypoints)
    return len(distinct)


def _edge_margin(fit: OutlineFit) -> float:
    agreeing = fit.select(fit.agree)
    return float(agreeing.closeness.mean() - _CHANCE_EDGE_SCORE - _LUCKY_EDGE_SCORE / _count_arm_poses(agreeing))
