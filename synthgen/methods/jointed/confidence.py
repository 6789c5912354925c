"""The probability that every part of a fit is within 5 cm and 5 degrees.

It is the product of the probabilities that the fit is of the object at all, that its weakest part is really there,
that no other value of a joint explains the depth as well, and that the depth fixes each part precisely enough.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.geometry.transforms import length, transform_points, wrap_around_zero
from synthgen.methods.jointed.correspondences import FOREGROUND_THRESHOLD, Correspondences
from synthgen.methods.jointed.depth_cells import INLIER_STDS, DepthCells
from synthgen.methods.jointed.linkage import Configuration, Linkage
from synthgen.methods.jointed.refinement import icp_covariance
from synthgen.methods.jointed.window_fit import WindowFit

MAX_TRANSLATION_ERROR = 0.05  # Metres, at the middle of a part's bounding box.
MAX_ROTATION_ERROR = np.radians(5)

# Each pair is the agreement at which a fit is as likely wrong as right, and the slope of the log-odds there.
_OBJECT_AGREEMENT = (0.43, 20)
_PART_AGREEMENT = (0.25, 15)
_PRIOR_CELLS = 2  # So many cells are taken to agree beforehand, since a handful prove nothing against a part.

_RIVAL_VALUES = 9  # Across a joint's range. Those near the fit's own value are left to the covariance.
_RIVAL_TEMPERATURE = 4  # A rival whose score is lower by this many cells is e times less probable.
_STD_FACTOR = 0.8  # ICP's covariance allows for more noise than a depth camera has.

# The measured points' spread over the model's, across the image, is off by as much as the focal length is.
_SCALE_NOISE = 0.03  # So much of a mismatch comes from the network's coordinates.
_MAX_SCALE_MISMATCH = 0.06  # A larger one is reported.
_SCALE_TOLERANCE = 0.15  # In diagonals of a part. Correspondences that are further from the fit are outliers.
_MIN_SCALE_POINTS = 20
# The errors that a mismatch of one would cause: in distances of a part from the camera, and in radians.
_TRANSLATION_PER_MISMATCH = 0.25
_ROTATION_PER_MISMATCH = 1.0

_DOUBTFUL = 0.9  # A part or a joint that is less probable than this gets a warning.


class Assessment(NamedTuple):
    """A fit's probability of being right, and what lowers it."""

    confidence: float
    warnings: list[str]


def assess_fit(linkage: Linkage, fit: WindowFit) -> Assessment:
    """Return the probability that every part is within the tolerances, with a warning for each doubt."""
    poses = linkage.part_poses(fit.state)
    scale = _lateral_scale(linkage, poses, fit.correspondences)
    part_chances = _chances_of_parts_being_there(linkage, poses, fit.cells)
    part_chances *= _chances_of_precision(linkage, fit, mismatch=max(abs(scale - 1) - _SCALE_NOISE, 0))
    joint_chances = _chances_against_rivals(linkage, fit)
    confidence = _logistic(fit.agreement, *_OBJECT_AGREEMENT) * part_chances.prod() * joint_chances.prod()

    warnings = []
    if abs(scale - 1) > _MAX_SCALE_MISMATCH:
        warnings.append(
            f"The object measures {scale:.0%} of its model's size across the image. "
            "Check the focal length in K, and the depth's unit."
        )
    for name, chance in zip(linkage.names, part_chances, strict=True):
        if chance < _DOUBTFUL:
            warnings.append(f"The pose of {name} is uncertain: too little of it shows, or agrees with the image.")
    for joint, chance in zip(linkage.body.joints, joint_chances, strict=True):
        if chance < _DOUBTFUL:
            warnings.append(f"Another value of {joint.name} explains the depth about as well.")
    return Assessment(float(confidence), warnings)


def _logistic(agreement: float | np.ndarray, midpoint: float, slope: float) -> np.ndarray:
    return special.expit(slope * (agreement - midpoint))


def _chances_of_parts_being_there(linkage: Linkage, poses: np.ndarray, cells: DepthCells) -> np.ndarray:
    """Return (P,), from how well each part on its own agrees with the depth and with the network's labels."""
    hits = linkage.cast_rays(poses, cells.rays)
    residuals = cells.residuals(hits)
    is_inlier = np.abs(residuals) < INLIER_STDS
    is_unoccluded = residuals > -INLIER_STDS
    is_foreground = cells.foreground > FOREGROUND_THRESHOLD

    def share(among: np.ndarray, agreeing: np.ndarray) -> float:
        return (agreeing[among].sum() + _PRIOR_CELLS) / (among.sum() + _PRIOR_CELLS)

    agreements = []
    for part in range(len(poses)):
        is_hit = hits.part == part
        is_named = cells.part == part
        on_depth = share(is_hit & is_unoccluded, is_inlier)
        precision = share(is_hit & is_inlier, cells.foreground * is_named)
        recall = share(is_named & is_foreground, is_inlier)
        agreements.append(on_depth * precision * recall)
    return _logistic(np.array(agreements), *_PART_AGREEMENT)


def _chances_of_precision(linkage: Linkage, fit: WindowFit, mismatch: float) -> np.ndarray:
    """Return (P,): that each part is within the tolerances, by ICP's covariance and a mismatch of scale."""
    poses = linkage.part_poses(fit.state)
    centres_in_part = np.array([mesh.bounds.mean(axis=0) for mesh in linkage.meshes])
    centres = transform_points(poses, centres_in_part[:, None])[:, 0]
    pivot = centres.mean(axis=0)
    covariance = icp_covariance(linkage, fit.state, fit.correspondences, fit.cells, pivot)

    def jacobians(points: np.ndarray) -> np.ndarray:
        return linkage.point_jacobians(fit.state, pivot, points, np.arange(len(points)))

    def variances(jacobian: np.ndarray) -> np.ndarray:
        return _STD_FACTOR**2 * np.einsum("pij,jk,pik->p", jacobian, covariance, jacobian)

    at_centres = jacobians(centres)
    translation_variances = variances(at_centres) + (_TRANSLATION_PER_MISMATCH * mismatch * length(centres)) ** 2
    # A small rotation moves three orthogonal unit vectors by squared lengths that add up to twice its own.
    rotation_variances = sum(variances(jacobians(centres + axis) - at_centres) for axis in np.eye(3)) / 2
    rotation_variances += (_ROTATION_PER_MISMATCH * mismatch) ** 2
    # One direction is usually far less certain than the others, so each error is taken as one Gaussian.
    translation_chances = special.erf(MAX_TRANSLATION_ERROR / np.sqrt(2 * translation_variances))
    return translation_chances * special.erf(MAX_ROTATION_ERROR / np.sqrt(2 * rotation_variances))


def _chances_against_rivals(linkage: Linkage, fit: WindowFit) -> np.ndarray:
    """Return (J,): that each joint has the fit's value, rather than the best of some values far from it."""
    chances = []
    for index, joint in enumerate(linkage.body.joints):
        min_difference = MAX_TRANSLATION_ERROR if joint.slides else 2 * MAX_ROTATION_ERROR
        best_score = -np.inf
        for value in np.linspace(joint.lower, joint.upper, _RIVAL_VALUES):
            difference = value - fit.state.joints[index]
            if abs(difference if joint.slides else wrap_around_zero(difference)) < min_difference:
                continue
            joints = fit.state.joints.copy()
            joints[index] = value
            poses = linkage.part_poses(Configuration(fit.state.camera_from_base, joints))
            best_score = max(best_score, fit.cells.score(linkage.cast_rays(poses, fit.cells.rays)))
        chances.append(special.expit((fit.score - best_score) / _RIVAL_TEMPERATURE))
    return np.array(chances)


def _lateral_scale(linkage: Linkage, poses: np.ndarray, correspondences: Correspondences) -> float:
    """Return the spread of the measured points along the image's axes, over that of their points on the model."""
    model_points = correspondences.model_points(poses)
    errors = length(model_points - correspondences.points)
    is_inlier = errors < _SCALE_TOLERANCE * linkage.diagonals[correspondences.part]
    if is_inlier.sum() < _MIN_SCALE_POINTS:
        return 1.0
    weights = correspondences.std[is_inlier] ** -2.0

    def variance(points: np.ndarray) -> float:
        return np.cov(points[is_inlier, :2].T, aweights=weights).trace()

    return float(np.sqrt(variance(correspondences.points) / variance(model_points)))
