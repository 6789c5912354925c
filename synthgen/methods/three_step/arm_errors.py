"""The probability that a fine pose survives the arm's own errors.

A close-up gives the object relative to the tool, so the pose in the base frame is only as good as the tool's pose that
the controller reports. An arm with a wrong joint zero leaves two traces. Its tool is too high or too low, which moves
the object along each close-up's line of sight, so that they disagree. And the overviews, which take no notice of the
tool, put the object elsewhere. Both are linear in the tool's error, so each kind of arm has a Gaussian likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from synthgen.methods.three_step.evidence import Sighting


class _Arm(NamedTuple):
    """A kind of arm. The lengths are standard deviations of its tool's error, in metres."""

    prior: float
    sideways: float
    upward: float
    success: float  # the share of otherwise right answers that its errors leave within 5 mm and 2 degrees


_ARMS = (
    _Arm(prior=0.9, sideways=0.001, upward=0.001, success=1.0),
    _Arm(prior=0.1, sideways=0.007, upward=0.006, success=0.2),  # One joint's zero is off by about 2 degrees.
)
_POSITION_STD = 0.1  # Metres. The object may be anywhere, and this is wide enough to say so.
_MIN_ELEVATION_SINE = 0.1  # It keeps the effect of a height finite for a level line of sight.
_VARIANCE_PER_SCALE = 1.5  # A sighting's covariance is the scale of a Student's t, whose tails are heavier.


class Measurement(NamedTuple):
    """One view's sighting of the object."""

    sighting: Sighting  # in the base frame
    weight: float
    line_of_sight: np.ndarray  # (3,) in the base frame
    follows_tool: bool  # as a close-up does


def chance_despite_arm(measurements: Sequence[Measurement]) -> float:
    """Return the probability that the arm's errors leave a fine pose within the tolerance."""
    log_posteriors = np.log([arm.prior for arm in _ARMS])
    if measurements:
        log_posteriors += [_log_likelihood(measurements, arm) for arm in _ARMS]
    return float(special.softmax(log_posteriors) @ [arm.success for arm in _ARMS])


def _log_likelihood(measurements: Sequence[Measurement], arm: _Arm) -> float:
    places = np.array([each.sighting.pose[:2] for each in measurements])
    noise = linalg.block_diag(*[_VARIANCE_PER_SCALE * each.sighting.covariance / each.weight for each in measurements])
    jacobian = np.concatenate([_jacobian(each) for each in measurements])
    stds = np.array([_POSITION_STD, _POSITION_STD, arm.sideways, arm.sideways, arm.upward])
    covariance = noise + (jacobian * stds**2) @ jacobian.T
    # This is a Gaussian's log density. scipy.stats has it, but takes longer to import than an answer takes.
    residuals = (places - places.mean(axis=0)).ravel()
    _, log_determinant = np.linalg.slogdet(2 * np.pi * covariance)
    return float(-0.5 * (residuals @ np.linalg.solve(covariance, residuals) + log_determinant))


def _jacobian(measurement: Measurement) -> np.ndarray:
    """Return (2, 5): how a sighting moves with the object's x and y, and with the tool's error in x, y and z."""
    jacobian = np.eye(2, 5)
    if measurement.follows_tool:
        jacobian[:, 2:4] = -np.eye(2)
        jacobian[:, 4] = measurement.line_of_sight[:2] / min(measurement.line_of_sight[2], -_MIN_ELEVATION_SINE)
    return jacobian
