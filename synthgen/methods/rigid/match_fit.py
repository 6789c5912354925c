"""Fits a pose to matches between pixels and an object's surface: RANSAC over P3P, and then robust least squares."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.geometry.transforms import rigid_transform, transform_points
from synthgen.methods.rigid.close_up import Matches
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import apply_change, pixel_jacobians

_TRIPLES = 64
_SCORED_MATCHES = 64  # Hypotheses are ranked on about this many.
_RANSAC_STD = 0.05  # In diameters. A hypothesis from three matches is this rough.
_RANSAC_FLOOR = 0.05  # An outlier's likelihood, where that of a sure and exact match is one.
_MAX_SIZE_RATIO = 1.8  # Between a hypothesis and its window. The network has seen no greater one.
_DISTINCT_ANGLE = np.radians(30)  # Poses that differ by less than this refine to the same answer.

_MIN_STD = 0.012  # In diameters. No match is more exact, whatever its mode's spread.
_EXTRA_STDS = (0.05, 0.03, 0.015, 0.0, 0.0)  # Added in each iteration, so that a rough start finds its matches.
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
    scores = np.log(_RANSAC_FLOOR + by_match) @ matches.weights[scored]

    chosen: list[np.ndarray] = []
    while len(chosen) < count and np.isfinite(scores).any():
        chosen.append(poses[scores.argmax()])
        scores[rotation_distances(obj, chosen[-1], poses).min(axis=1) < _DISTINCT_ANGLE] = -np.inf
    return chosen


def rotation_distances(obj: RigidObject, pose: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the (n, s) angles between (n, 4, 4) poses and one pose, after each of the object's symmetries."""
    equivalents = pose[:3, :3] @ obj.symmetries[:, :3, :3]
    traces = others[:, :3, :3].reshape(-1, 9) @ equivalents.reshape(-1, 9).T
    return np.arccos(np.clip((traces - 1) / 2, -1, 1))


def fit_pose(obj: RigidObject, matches: Matches, K: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (4, 4) pose that best fits the matches near `start`, and the (6, 6) information of a change to it.

    It is expectation-maximization: each iteration shares a pixel out among its modes and being an outlier.
    """
    modes = matches.masses.shape[1]
    points = matches.points.reshape(-1, 3)
    covariances = matches.covariances.reshape(-1, 9)
    observed = matches.pixels.repeat(modes, axis=0)
    pose = start
    for extra_std in _EXTRA_STDS:
        pivot = transform_points(pose, obj.centre[None])[0]
        depth = max(pivot[2], obj.diameter / 2)
        size = K[0, 0] * obj.diameter / depth
        in_camera = transform_points(pose, points)
        in_camera[:, 2] = np.maximum(in_camera[:, 2], 0.1 * depth)
        residuals = observed - (in_camera @ K[:2].T) / in_camera[:, 2:]

        # The object is small, so one Jacobian takes every mode's covariance to the image.
        to_image = (K[:2] - np.outer(K[:2] @ pivot / depth, [0, 0, 1])) @ pose[:3, :3] / depth
        xx, xy, _, yy = np.kron(to_image, to_image) @ covariances.T
        floor = (_MIN_STD**2 + extra_std**2) * size**2
        # Whitening with the Cholesky factor of each 2 x 2 covariance.
        std_x = np.sqrt(xx + floor)
        slope = xy / std_x**2
        std_y = np.sqrt(yy + floor - slope * xy)
        rows = np.concatenate([pixel_jacobians(in_camera, pivot, K), residuals[..., None]], axis=2)
        rows[:, 1] = (rows[:, 1] - slope[:, None] * rows[:, 0]) / std_y[:, None]
        rows[:, 0] /= std_x[:, None]

        # Student's t with four degrees of freedom.
        growth = 1 + (rows[:, 0, 6] ** 2 + rows[:, 1, 6] ** 2) / 4
        densities = matches.masses * (size**2 / (2 * np.pi * std_x * std_y * growth**3)).reshape(-1, modes)
        shares = densities / (densities.sum(axis=1, keepdims=True) + _OUTLIER_DENSITY)
        weights = (shares * matches.weights[:, None]).ravel() * 1.5 / growth
        weighted = (rows * np.sqrt(weights)[:, None, None]).reshape(-1, 7)
        normal = weighted.T @ weighted * (_INDEPENDENT_MATCHES / matches.weights.sum())
        prior = np.repeat([_ROTATION_PRIOR_STD, _SHIFT_PRIOR_STD * depth], 3) ** -2.0
        information = normal[:6, :6] + np.diag(prior)
        pose = apply_change(pose, obj.centre, np.linalg.solve(information, normal[:6, 6]))
    return pose, information


def _solve_triples(matches: Matches, K: np.ndarray) -> np.ndarray:
    """Return the (n, 4, 4) solutions of P3P for random triples, which favour the sure matches."""
    rng = np.random.default_rng(0)
    weights = (matches.weights[:, None] * matches.masses**2).ravel()
    triples = rng.choice(len(weights), (_TRIPLES, 3), p=weights / weights.sum())
    object_points = matches.points.reshape(-1, 3)[triples]
    image_points = matches.pixels[triples // matches.masses.shape[1]]
    solutions = []
    for points, pixels in zip(object_points, image_points, strict=True):
        _, rotations, translations = cv2.solveP3P(points, pixels, K, None, cv2.SOLVEPNP_AP3P)
        solutions += zip(rotations, translations, strict=True)
    vectors = np.reshape(solutions, (-1, 6))
    vectors = vectors[np.isfinite(vectors).all(axis=1)]
    if not len(vectors):
        return np.zeros((0, 4, 4))
    return rigid_transform(Rotation.from_rotvec(vectors[:, :3]).as_matrix(), vectors[:, 3:])
