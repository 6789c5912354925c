"""Fits a pose to matches between pixels and an object's surface: RANSAC over P3P, and then robust least squares."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.geometry.transforms import Z, rigid_transform, transform_points
from synthgen.methods.rigid.close_up import Matches
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import apply_change, pixel_jacobians

_TRIPLES = 48
_SCORED_MATCHES = 64  # Hypotheses are ranked on about this many.
_RANSAC_STD = 0.05  # In diameters. A hypothesis from three matches is this rough.
_RANSAC_FLOOR = 0.05  # An outlier's likelihood, where that of a sure and exact match is one.
_MAX_SIZE_RATIO = 1.8  # Between a hypothesis and its window. The network has seen no greater one.
_MAX_SCORE_GAP = 0.5  # A hypothesis whose mean log-likelihood is further below the best will not catch up.
_DISTINCT_ANGLE = np.radians(30)  # Poses that differ by less than this refine to the same answer.

_MIN_STD = 0.012  # In diameters. No match is more exact, whatever its mode's spread.
_EXTRA_STDS = (0.05, 0.03, 0.015, 0.0, 0.0)  # Added in each iteration, so that a rough start finds its matches.
_DEGREES_OF_FREEDOM = 4
_MIN_DEPTH_SHARE = 0.1  # Of the centre's depth. A wild pose may put points behind the camera.
_OUTLIER_DENSITY = 1.0  # Of a residual, for each squared diameter.
_INDEPENDENT_MATCHES = 6  # A network's errors are correlated, so all matches together count as this many.
_ROTATION_PRIOR_STD = 1.0  # Radians. This and the next keep a step finite where the matches do not hold the pose.
_SHIFT_PRIOR_STD = 0.3  # As a share of the distance.


def pose_hypotheses(obj: RigidObject, matches: Matches, K: np.ndarray, size: float, count: int) -> list[np.ndarray]:
    """Return up to `count` quite different (4, 4) poses, the best first. The diameter spans about `size` pixels."""
    poses = _solve_triples(matches, K)
    centres = transform_points(poses, obj.centre[None])[:, 0]
    depth_ratios = centres[:, 2] * size / (K[0, 0] * obj.diameter)
    poses = poses[(depth_ratios > 1 / _MAX_SIZE_RATIO) & (depth_ratios < _MAX_SIZE_RATIO)]
    if not len(poses):
        return []

    scored = slice(None, None, max(len(matches.pixels) // _SCORED_MATCHES, 1))
    points = matches.points[scored].reshape(-1, 3)
    projections = K @ poses[:, :3]
    homogeneous = projections[..., :3] @ points.T + projections[..., 3:]
    pixels = homogeneous[:, :2] / np.maximum(homogeneous[:, 2:], 1e-9)
    modes = matches.masses.shape[1]
    squares = ((pixels - matches.pixels[scored].repeat(modes, axis=0).T) ** 2).sum(axis=1) / (_RANSAC_STD * size) ** 2
    likelihoods = matches.masses[scored].ravel() / (1 + squares / 4) ** 3
    by_match = sum(likelihoods[:, mode::modes] for mode in range(modes))
    scores = np.log(_RANSAC_FLOOR + by_match) @ matches.weights[scored] / matches.weights[scored].sum()
    scores[scores < scores.max() - _MAX_SCORE_GAP] = -np.inf

    chosen: list[np.ndarray] = []
    while len(chosen) < count and np.isfinite(scores).any():
        chosen.append(poses[scores.argmax()])
        _, angles = obj.nearest_symmetries(chosen[-1], poses[:, :3, :3])
        scores[angles < _DISTINCT_ANGLE] = -np.inf
    return chosen


def fit_pose(obj: RigidObject, matches: Matches, K: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (4, 4) pose that best fits the matches near `start`, and the (6, 6) information of a change to it.

    It is expectation-maximization: each iteration shares a pixel out among its modes and being an outlier, and then
    takes a Gauss-Newton step.
    """
    pose = start
    for extra_std in _EXTRA_STDS:
        residuals = _whitened_residuals(obj, matches, K, pose, np.hypot(_MIN_STD, extra_std))
        weights = _weights(matches, residuals).repeat(2)
        jacobian = residuals.jacobians.reshape(-1, 6)
        weighted = jacobian.T * weights
        distance = max(transform_points(pose, obj.centre[None])[0, 2], obj.diameter)
        prior = np.diag(np.repeat([_ROTATION_PRIOR_STD, _SHIFT_PRIOR_STD * distance], 3) ** -2.0)
        information = weighted @ jacobian + prior
        pose = apply_change(pose, obj.centre, np.linalg.solve(information, weighted @ residuals.values.ravel()))
    return pose, information


class _Residuals(NamedTuple):
    """For each mode of each match, in that mode's standard deviations."""

    values: np.ndarray  # (m, 2)
    jacobians: np.ndarray  # (m, 2, 6), of the projected points
    areas: np.ndarray  # (m,): the product of the two deviations, in squared diameters


def _whitened_residuals(obj: RigidObject, matches: Matches, K: np.ndarray, pose: np.ndarray, std: float) -> _Residuals:
    """`std` is added to every mode's own spread, in diameters."""
    pivot = transform_points(pose, obj.centre[None])[0]
    depth = max(pivot[2], obj.diameter / 2)
    size = K[0, 0] * obj.diameter / depth
    points = transform_points(pose, matches.points.reshape(-1, 3))
    points[:, 2] = np.maximum(points[:, 2], _MIN_DEPTH_SHARE * depth)
    values = matches.pixels.repeat(matches.masses.shape[1], axis=0) - points @ K[:2].T / points[:, 2:]
    jacobians = pixel_jacobians(points, pivot, K)

    # The object is small, so the projection's Jacobian at its centre takes every mode's covariance to the image.
    to_image = (K[:2] - np.outer(K[:2] @ pivot / depth, Z)) @ pose[:3, :3] / depth
    products = to_image[[0, 0, 1], :, None] * to_image[[0, 1, 1], None, :]
    xx, xy, yy = products.reshape(3, 9) @ matches.covariances.reshape(-1, 9).T
    # These three make the Cholesky factor of each 2 x 2 covariance.
    std_x = np.sqrt(xx + (std * size) ** 2)
    slope = xy / std_x**2
    std_y = np.sqrt(yy + (std * size) ** 2 - slope * xy)
    whitening = np.zeros((len(points), 2, 2))
    whitening[:, 0, 0] = 1 / std_x
    whitening[:, 1, 0] = -slope / std_y
    whitening[:, 1, 1] = 1 / std_y
    return _Residuals(np.einsum("mij,mj->mi", whitening, values), whitening @ jacobians, std_x * std_y / size**2)


def _weights(matches: Matches, residuals: _Residuals) -> np.ndarray:
    """Return each mode's (m,) weight in a least-squares step, where its errors follow Student's t."""
    growth = 1 + np.einsum("mi,mi->m", residuals.values, residuals.values) / _DEGREES_OF_FREEDOM
    densities = growth ** -(1 + _DEGREES_OF_FREEDOM / 2) / (2 * np.pi * residuals.areas)
    likelihoods = matches.masses * densities.reshape(matches.masses.shape)
    responsibilities = likelihoods / (likelihoods.sum(axis=1, keepdims=True) + _OUTLIER_DENSITY)
    shares = _INDEPENDENT_MATCHES * matches.weights / matches.weights.sum()
    return (responsibilities * shares[:, None]).ravel() * (1 + 2 / _DEGREES_OF_FREEDOM) / growth


def _solve_triples(matches: Matches, K: np.ndarray) -> np.ndarray:
    """Return the (n, 4, 4) solutions of P3P for random triples, which favour the sure matches."""
    rng = np.random.default_rng(0)
    weights = (matches.weights[:, None] * matches.masses**2).ravel()
    triples = rng.choice(len(weights), (_TRIPLES, 3), p=weights / weights.sum())
    object_points = matches.points.reshape(-1, 3)[triples]
    image_points = matches.pixels[triples // matches.masses.shape[1]]
    solutions: list[tuple[np.ndarray, np.ndarray]] = []
    for points, pixels in zip(object_points, image_points, strict=True):
        _, rotations, translations = cv2.solveP3P(points, pixels, K, None, cv2.SOLVEPNP_AP3P)
        solutions += zip(rotations, translations, strict=True)
    vectors = np.reshape(solutions, (-1, 6))
    vectors = vectors[np.isfinite(vectors).all(axis=1)]
    if not len(vectors):
        return np.zeros((0, 4, 4))
    return rigid_transform(Rotation.from_rotvec(vectors[:, :3]).as_matrix(), vectors[:, 3:])
