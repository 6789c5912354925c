"""One box that was fitted to the photographs: its pose, its deviations, and the chance that it can be grasped there."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from synthgen.fitting.faults import ErrorMixture
from synthgen.fitting.least_squares import Gaussian
from synthgen.fitting.tolerances import GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.dense import box
from synthgen.methods.dense.box_alignment import BoxAlignment

# Metres. A single camera tells the block's bottom edge from the shade around it about this well.
_BOTTOM_EDGE_STD = 0.003
_MAX_HARMLESS_LIFT = 1.5  # In those standard deviations. A box further off the support lowers the confidence.
# Metres, metres and radians: for the faults that all of the box's edges have in common, which the fit cannot see.
_SYSTEMATIC_STDS = np.array([0.0003, 0.0003, np.radians(0.2)])
_DEGREES_OF_FREEDOM = 5  # Of Student's t for the errors, since large ones are more common than a Gaussian allows.
_TOLERANCES = np.array([GRASP.distance, GRASP.distance, GRASP.angle])


@dataclass(frozen=True, eq=False)
class LocatedBox:
    """A box in the base frame, in metres and radians."""

    x: float
    y: float
    theta: float  # the heading of its long side
    confidence: float  # the chance that a box is within 5 mm on each axis and 2 degrees of this pose
    deviation: tuple[float, float, float]  # the standard deviations of x, y and theta
    size: tuple[float, float, float]  # along theta, across it, and up
    parameters: np.ndarray = field(repr=False)  # (9,), as the module `box` names them

    def as_data(self) -> dict[str, Any]:
        """Return what `--json` holds for this box."""
        return {key: value for key, value in vars(self).items() if key != "parameters"}


def describe_box(alignment: BoxAlignment, camera_errors: ErrorMixture, probability: float) -> LocatedBox:
    """Return an aligned box with its heading along its long side.

    `camera_errors` are those of the cameras in the alignment, and `probability` is that of a box being at its place.
    """
    parameters = alignment.posterior.mean
    covariance = _covariance_with_uncertain_foot(alignment.posterior)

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

    shifts, stds = _planar_errors(alignment, covariance, camera_errors)
    below_upper_limit = special.stdtr(_DEGREES_OF_FREEDOM, (_TOLERANCES - shifts) / stds)
    below_lower_limit = special.stdtr(_DEGREES_OF_FREEDOM, (-_TOLERANCES - shifts) / stds)
    tolerance_probability = camera_errors.weights @ (below_upper_limit - below_lower_limit).prod(axis=1)
    long_side_probability = special.ndtr(abs(elongation))
    # Cameras whose rays meet in a box that is not on the support are not quite right.
    excess_lift = max(abs(parameters[box.LIFT]) / _BOTTOM_EDGE_STD - _MAX_HARMLESS_LIFT, 0)
    support_probability = np.exp(-(excess_lift**2))
    return LocatedBox(
        x=pose.x,
        y=pose.y,
        theta=pose.theta,
        confidence=float(probability * tolerance_probability * long_side_probability * support_probability),
        deviation=tuple(np.sqrt(camera_errors.weights @ (shifts**2 + stds**2)).tolist()),
        size=(length, width, height),
        parameters=parameters,
    )


def _planar_errors(
    alignment: BoxAlignment, covariance: np.ndarray, camera_errors: ErrorMixture
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (M, 3) means and standard deviations of the errors of x, y and the heading.

    There is a row for each component of the cameras' errors. The box's (9, 9) `covariance` holds for the first.
    """
    jacobian = alignment.by_cameras[box.PLANAR_POSE]
    from_cameras = np.diagonal(jacobian @ camera_errors.covariances @ jacobian.T, axis1=1, axis2=2)
    variances = np.diag(covariance)[box.PLANAR_POSE] + from_cameras - from_cameras[0] + _SYSTEMATIC_STDS**2
    return camera_errors.shifts @ jacobian.T, np.sqrt(variances)


def _covariance_with_uncertain_foot(posterior: Gaussian) -> np.ndarray:
    """Return the (9, 9) covariance that a box would have under a looser prior on its lift.

    With one camera, the block's distance rests on where it meets the support. With more, this changes little.
    """
    information = posterior.information.copy()
    information[box.LIFT, box.LIFT] += _BOTTOM_EDGE_STD**-2 - box.LIFT_STD**-2
    return np.linalg.inv(information)
