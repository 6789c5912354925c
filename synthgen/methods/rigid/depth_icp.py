"""The last steps of a fit to depth: point-to-plane ICP along the camera's rays, held by the outline and a prior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from synthgen.geometry.transforms import dot, length, transform_points, unit
from synthgen.methods.rigid.depth_comparison import INLIER_STDS, UNMASKED_WEIGHT, DepthComparison
from synthgen.methods.rigid.pose_fit import PoseFit, apply_change, change_between

_CONVERGED_MOVE = 0.2  # In standard deviations of the depth.
_SHARED_ERROR = 0.3  # In those too: the error that all cells have in common, which no number of them averages out.
_INDEPENDENT_CELLS = 200  # All the cells together count as this many measurements, since their errors are correlated.
_OUTLINE_SCALE = 0.06  # In diameters: the width of the robust kernel for a point beyond an outline.
_SAMPLING_SLACK = 0.6  # In spacings of the cells: how far inside an outline its nearest cell usually is.
_OVERHANG_WEIGHT = 0.3  # Of a masked point beside the object. The mask may have spilt on to a neighbour.

# The fit to the colour image is trusted no further than this, whatever it claims.
_MIN_PRIOR_ANGLE = np.radians(3)
_MIN_PRIOR_PX = 1.5
_PRIOR_OUTLIER_SQUARES = 10  # The squared Mahalanobis distance at which its weight is halved.
# What nothing else constrains is taken to be known this well, in radians and in diameters.
_FREE_ANGLE = 0.5
_FREE_SHIFT = 0.2


class _Residuals(NamedTuple):
    """Points of the object, and how far each should move along a direction."""

    points: np.ndarray  # (n, 3) in the camera's frame
    directions: np.ndarray  # (n, 3) of unit length
    distances: np.ndarray  # (n,) signed, in metres
    weights: np.ndarray  # (n,) from 0 to 1


class ImagePrior:
    """What the fit to the colour image says of a pose, apart from its distance."""

    def __init__(self, fit: PoseFit, focal_length: float) -> None:
        self._fit = fit
        min_shift = _MIN_PRIOR_PX * fit.centre[2] / focal_length
        min_covariance = np.diag(np.repeat([_MIN_PRIOR_ANGLE, min_shift], 3) ** 2)
        line_of_sight = np.concatenate([np.zeros(3), fit.centre])
        added_covariance = min_covariance + np.outer(line_of_sight, line_of_sight)
        self._information = _add_covariance(fit.information, added_covariance)

    def normal_equations(self, camera_from_object: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the Hessian and the negative gradient at a pose. They fade where the depth has overruled the image."""
        change = change_between(camera_from_object, self._fit.camera_from_object, self._fit.object.centre)
        hessian = self._information / (1 + change @ self._information @ change / _PRIOR_OUTLIER_SQUARES)
        return hessian, hessian @ change


def refine_by_icp(comparison: DepthComparison, prior: ImagePrior, robust_scales: Sequence[float]) -> DepthComparison:
    """Take a step for each of `robust_scales`: the Geman-McClure kernel's width, in the depth's standard deviations."""
    window = comparison.window
    for robust_scale in robust_scales:
        hessian, negative_gradient = _normal_equations(comparison, prior, robust_scale)
        change = np.linalg.solve(hessian, negative_gradient)
        largest_move = length(change[:3]) * window.object.diameter / 2 + length(change[3:])
        if largest_move < _CONVERGED_MOVE * window.std:
            break
        comparison = DepthComparison(window, apply_change(comparison.camera_from_object, window.object.centre, change))
    return comparison


def posterior_information(comparison: DepthComparison, prior: ImagePrior) -> np.ndarray:
    """Return the (6, 6) information of a converged fit."""
    hessian, _ = _normal_equations(comparison, prior, INLIER_STDS)
    shift = _SHARED_ERROR * comparison.window.std
    angle = shift / (comparison.window.object.diameter / 2)
    return _add_covariance(hessian, np.diag(np.repeat([angle, shift], 3) ** 2))


def _add_covariance(information: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the information after a further error. It may be singular, as it is for a body of revolution."""
    reduced = np.linalg.solve(np.eye(6) + information @ covariance, information)
    return (reduced + reduced.T) / 2


def _normal_equations(
    comparison: DepthComparison, prior: ImagePrior, robust_scale: float
) -> tuple[np.ndarray, np.ndarray]:
    window = comparison.window
    hessian, negative_gradient = prior.normal_equations(comparison.camera_from_object)
    hessian += np.diag(np.repeat([_FREE_ANGLE, _FREE_SHIFT * window.object.diameter], 3) ** -2.0)
    if not len(comparison.points):
        return hessian, negative_gradient

    groups = [_surface_residuals(comparison, robust_scale), _protrusions(comparison), _overhangs(comparison)]
    points, directions, distances, weights = (np.concatenate(arrays) for arrays in zip(*groups, strict=True))
    pivot = transform_points(comparison.camera_from_object, window.object.centre[None])
    jacobian = np.hstack([np.cross(points - pivot, directions), directions])
    cell_weight = min(_INDEPENDENT_CELLS / len(comparison.points), 1) / window.std**2
    weighted = jacobian.T * (cell_weight * weights)
    return hessian + weighted @ jacobian, negative_gradient + weighted @ distances


def _surface_residuals(comparison: DepthComparison, robust_scale: float) -> _Residuals:
    """Pull each point of the object along its normal, to the depth that is measured on its ray."""
    distances = dot(comparison.measured - comparison.points, comparison.normals)
    weights = UNMASKED_WEIGHT + (1 - UNMASKED_WEIGHT) * comparison.mask
    weights = weights * _geman_mcclure(comparison.residuals * INLIER_STDS / robust_scale)
    return _Residuals(comparison.points, comparison.normals, distances, weights)


def _protrusions(comparison: DepthComparison) -> _Residuals:
    """Pull each point of the object that the sensor sees through towards the nearest measured point."""
    is_protruding = comparison.seen_through > 0
    points = comparison.points[is_protruding]
    nearest = _nearest(comparison.measured, points)
    return _outline_residuals(comparison, points, comparison.measured[nearest], comparison.seen_through[is_protruding])


def _overhangs(comparison: DepthComparison) -> _Residuals:
    """Pull the object towards measured points of the mask that continue one of its faces beyond its end."""
    window = comparison.window
    depth = window.depth[comparison.box]
    is_unexplained = (depth > 0) & (window.mask[comparison.box] > 0.5)
    is_unexplained[comparison.is_compared] &= comparison.residuals < -1
    measured = window.rays[comparison.box][is_unexplained] * depth[is_unexplained][:, None]
    nearest = _nearest(comparison.points, measured)
    points = comparison.points[nearest]
    heights = dot(measured - points, comparison.normals[nearest])
    weights = _OVERHANG_WEIGHT * _geman_mcclure(heights / (INLIER_STDS * window.std))
    return _outline_residuals(comparison, points, measured, weights)


def _outline_residuals(
    comparison: DepthComparison, points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> _Residuals:
    window = comparison.window
    directions = unit(targets - points)
    distances = np.maximum(dot(targets - points, directions) - _SAMPLING_SLACK * window.spacing, 0)
    weights = weights * _geman_mcclure(distances / (_OUTLINE_SCALE * window.object.diameter))
    return _Residuals(points, directions, distances, weights)


def _nearest(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of (n, 3) points to each of (m, 3) queries."""
    if not len(queries):
        return np.zeros(0, int)
    return cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False).query(queries)[1]


def _geman_mcclure(residuals: np.ndarray) -> np.ndarray:
    return 1 / (1 + residuals**2) ** 2
