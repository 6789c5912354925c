"""Refines a jointed object's pose and all its joints together by Gauss-Newton: on correspondences, or by ICP.

A cell is a small square of a window's pixels, for which the network makes one prediction. Each cell with a depth
gives one measured point, and one ray along which the model's surface is sampled.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from synthgen.geometry.transforms import dot, length, unit
from synthgen.methods.jointed.correspondences import Correspondences
from synthgen.methods.jointed.depth_cells import DepthCells, incidence_cosines
from synthgen.methods.jointed.linkage import POSE_DOF, Configuration, Linkage

_MAX_CORRESPONDENCES = 400  # In a step. More take longer and add little, since their errors are correlated.
# In ICP, all the correspondences together weigh this share of what the measured points do. It is small because the
# network's errors are correlated.
_CORRESPONDENCE_WEIGHT = 0.1
_CAUCHY_SCALE = 1.5  # In its standard deviations: the error at which a correspondence's weight is halved.
_MIN_FOREGROUND = 0.1  # The probability below which a measured point is left out of ICP, to save time.
_MIN_VISIBLE_CELLS = 3  # Less surface than this does not constrain a pose.
# The weight of a residual along the surface, relative to one along its normal. Point-to-plane residuals alone let a
# flat part slide. This one pulls the part sideways, towards measured points that lie beyond its outline.
_TANGENTIAL_WEIGHT = 0.3
# In spacings of the rays. The surface is sampled on their grid, so a point on it may be half a diagonal from a sample.
_SAMPLING_SLACK = 0.7
# Added to the Hessian's diagonal, in 1/m² and 1/rad². A parameter that no residual constrains, such as the joint of a
# hidden part, then stays where it is.
_DAMPING = 10
_COVARIANCE_SCALE = 1.5  # The robust kernel's width for the covariance, which is that of ICP's last step.


class _PointResiduals(NamedTuple):
    """Points on the parts, each with k residuals: how far it should move along each of k directions."""

    points: np.ndarray  # (n, 3) in the camera's frame
    part: np.ndarray  # (n,)
    directions: np.ndarray  # (n, k, 3) unit vectors
    residuals: np.ndarray  # (n, k) signed, in metres
    weights: np.ndarray  # (n,) in 1/m²


def refine_on_correspondences(
    linkage: Linkage, state: Configuration, correspondences: Correspondences, steps: int
) -> Configuration:
    """Return the configuration after some steps of a robust point-to-point fit to the correspondences alone."""
    correspondences = correspondences.subsample(_MAX_CORRESPONDENCES)
    for _ in range(steps):
        residuals = _correspondence_residuals(linkage, state, correspondences, weight=1.0)
        state = _gauss_newton_step(linkage, state, [residuals])
    return state


def refine_by_icp(
    linkage: Linkage,
    state: Configuration,
    correspondences: Correspondences,
    cells: DepthCells,
    robust_scales: tuple[float, ...],
) -> Configuration:
    """Return the configuration after point-to-plane ICP between the measured points and the visible surface.

    It takes one step for each of `robust_scales`: the Geman-McClure kernel's width, in standard deviations of the
    depth. The network's correspondences take part with a small weight.
    """
    for robust_scale in robust_scales:
        groups = _icp_residuals(linkage, state, correspondences, cells, robust_scale)
        if not groups:
            break
        state = _gauss_newton_step(linkage, state, groups)
    return state


def icp_covariance(
    linkage: Linkage, state: Configuration, correspondences: Correspondences, cells: DepthCells, pivot: np.ndarray
) -> np.ndarray:
    """Return the (6 + J, 6 + J) covariance of a converged fit, in the parameters of `Linkage.point_jacobians`.

    It takes the cells' errors to be independent.
    """
    groups = _icp_residuals(linkage, state, correspondences, cells, _COVARIANCE_SCALE)
    hessian, _ = _normal_equations(linkage, state, pivot, groups)
    return np.linalg.inv(hessian + _DAMPING * np.eye(len(hessian)))


def _icp_residuals(
    linkage: Linkage, state: Configuration, correspondences: Correspondences, cells: DepthCells, robust_scale: float
) -> list[_PointResiduals]:
    """Return the residuals of one step of ICP, or none if too little of the surface is in view."""
    correspondences = correspondences.subsample(_MAX_CORRESPONDENCES)
    rows = np.flatnonzero(cells.foreground > _MIN_FOREGROUND)
    measured = cells.rays[rows] * cells.depth[rows, None]
    std = cells.std[rows]
    correspondence_weight = _CORRESPONDENCE_WEIGHT * len(rows) / len(correspondences.part)
    hits = linkage.cast_rays(linkage.part_poses(state), cells.rays)
    visible = np.flatnonzero(hits.part >= 0)
    if len(visible) < _MIN_VISIBLE_CELLS:
        return []

    # Pair each measured point with the nearest point of the visible surface.
    surface = cells.rays[visible] * hits.depth[visible, None]
    _, nearest = cKDTree(surface, balanced_tree=False, compact_nodes=False).query(measured)
    points = surface[nearest]
    normals = hits.normal[visible[nearest]]
    part = hits.part[visible[nearest]]

    # Split each offset into one along the normal and one along the surface.
    offsets = measured - points
    normal_residuals = dot(offsets, normals)
    tangential_offsets = offsets - normal_residuals[:, None] * normals
    sample_spacings = cells.ray_spacing * points[:, 2] / incidence_cosines(normals, points)
    tangential_residuals = np.maximum(length(tangential_offsets) - _SAMPLING_SLACK * sample_spacings, 0)

    squared_errors = (normal_residuals**2 + tangential_residuals**2) / (robust_scale * std) ** 2
    weights = cells.foreground[rows] / std**2 / (1 + squared_errors) ** 2
    point_to_plane = _PointResiduals(
        points, part, directions=normals[:, None], residuals=normal_residuals[:, None], weights=weights
    )
    tangential = _PointResiduals(
        points,
        part,
        directions=unit(tangential_offsets)[:, None],
        residuals=tangential_residuals[:, None],
        weights=_TANGENTIAL_WEIGHT * weights * (tangential_residuals > 0),
    )
    point_to_point = _correspondence_residuals(linkage, state, correspondences, correspondence_weight)
    return [point_to_plane, tangential, point_to_point]


def _correspondence_residuals(
    linkage: Linkage, state: Configuration, correspondences: Correspondences, weight: float
) -> _PointResiduals:
    points = correspondences.model_points(linkage.part_poses(state))
    errors = correspondences.points - points
    std = correspondences.std
    weights = weight / std**2 / (1 + dot(errors, errors) / (_CAUCHY_SCALE * std) ** 2)
    axes = np.broadcast_to(np.eye(3), (len(points), 3, 3))
    return _PointResiduals(points, correspondences.part, directions=axes, residuals=errors, weights=weights)


def _normal_equations(
    linkage: Linkage, state: Configuration, pivot: np.ndarray, groups: list[_PointResiduals]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gauss-Newton Hessian and the negative gradient, for rotations about the point `pivot`."""
    parameter_count = POSE_DOF + len(state.joints)
    hessian = np.zeros((parameter_count, parameter_count))
    negative_gradient = np.zeros(parameter_count)
    for group in groups:
        point_jacobians = linkage.point_jacobians(state, pivot, group.points, group.part)
        jacobian = (group.directions @ point_jacobians).reshape(-1, parameter_count)
        row_weights = group.weights.repeat(group.residuals.shape[1])
        weighted_jacobian = jacobian * row_weights[:, None]
        hessian += weighted_jacobian.T @ jacobian
        negative_gradient += group.residuals.ravel() @ weighted_jacobian
    return hessian, negative_gradient


def _gauss_newton_step(linkage: Linkage, state: Configuration, groups: list[_PointResiduals]) -> Configuration:
    """Return the configuration after one damped step. A joint that is pushed against a limit stays there."""
    pivot = groups[0].points.mean(axis=0)
    hessian, negative_gradient = _normal_equations(linkage, state, pivot, groups)

    lower, upper = linkage.limits
    is_at_limit = np.where(negative_gradient[POSE_DOF:] < 0, state.joints <= lower, state.joints >= upper)
    is_blocked = is_at_limit & (upper - lower < 2 * np.pi)  # A joint that turns all the way round wraps instead.
    is_free = np.append(np.ones(POSE_DOF, bool), ~is_blocked)
    damped_hessian = hessian[np.ix_(is_free, is_free)] + _DAMPING * np.eye(is_free.sum())
    step = np.zeros(len(hessian))
    step[is_free] = np.linalg.solve(damped_hessian, negative_gradient[is_free])
    return linkage.apply_step(state, pivot, step)
