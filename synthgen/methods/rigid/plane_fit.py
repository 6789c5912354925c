"""Fits a plane to objects that may rest on it, and tells for each how probable it is that it does.

A change of the plane is two tilts about its point, and a rise. An object's residuals are its two tilts against the
plane, and its height above it.
"""

from typing import NamedTuple, Self

import numpy as np

from synthgen.geometry.transforms import dot, unit

START_TILT_STD = np.radians(10)  # A plane that one object proposes is this far off.
START_HEIGHT_STD = 0.3  # Of the diameter, likewise.

_TILT_STD = np.radians(2.5)  # A mesh's underside is not quite the object's, and a table is not quite flat.
_HEIGHT_STD = 0.015  # Of the diameter, for the same reasons.
_DEGREES_OF_FREEDOM = 4  # Of Student's t. A fit is now and then much further off than its covariance says.
_HEIGHT_RANGE = 2.0  # Diameters over which the height of an object that does not rest on the plane is spread.
_PROPPED_ODDS = 0.2  # Against resting, that an object lies on something thin or leans on a neighbour.
_PROPPED_FACTOR = 5  # Such an object's tilt and height are this many times as far off.
_ITERATIONS = 5


class PosedObjects(NamedTuple):
    """n objects, each with k stable poses, in the camera's frame."""

    centres: np.ndarray  # (n, 3)
    diameters: np.ndarray  # (n,)
    covariances: np.ndarray  # (n, 6, 6), of a change of pose
    ups: np.ndarray  # (n, k, 3): the normal of the plane on which it would rest
    heights: np.ndarray  # (n, k): of its centre above that plane
    priors: np.ndarray  # (n, k)


class Plane(NamedTuple):
    point: np.ndarray
    normal: np.ndarray
    tangents: np.ndarray  # (2, 3)

    @classmethod
    def through(cls, point: np.ndarray, normal: np.ndarray) -> Self:
        _, _, axes = np.linalg.svd(normal[None])
        return cls(point, normal, tangents=axes[1:])

    def changed(self, change: np.ndarray) -> "Plane":
        point = self.point + change[2] * self.normal
        normal = unit(self.normal + change[:2] @ self.tangents)
        tangents = unit(self.tangents - np.outer(self.tangents @ normal, normal))
        return Plane(point, normal, tangents)


class Support(NamedTuple):
    """A plane, as each of n objects sees it without its own vote."""

    log_odds: float  # for the plane, against every object lying anyhow
    resting: np.ndarray  # (n,) probabilities
    jacobian: np.ndarray  # (3, 6): how a change of pose changes the residuals
    residuals: np.ndarray  # (n, 3), of the likeliest stable pose
    noises: np.ndarray  # (n, 3, 3): their covariance, apart from what the object's own fit adds


class _Residuals(NamedTuple):
    values: np.ndarray  # (n, k, 3), for each stable pose
    by_pose: np.ndarray  # (3, 6)
    by_plane: np.ndarray  # (n, 3, 3)


class _Verdicts(NamedTuple):
    """Whether each of n objects rests on the plane."""

    odds: np.ndarray  # for resting, against lying anyhow
    resting: np.ndarray  # probabilities
    stable_poses: np.ndarray  # the index of the likeliest
    weights: np.ndarray  # in a least-squares step


def fit_plane(objects: PosedObjects, start: Plane) -> Support:
    """Fit the plane by reweighted least squares."""
    count = len(objects.centres)
    prior = np.diag(np.array([START_TILT_STD, START_TILT_STD, START_HEIGHT_STD * objects.diameters.mean()]) ** -2)
    resting_noises = _resting_noises(objects)
    hessians = np.zeros((count, 3, 3))
    gradients = np.zeros((count, 3))
    plane = start
    for _ in range(_ITERATIONS):
        residuals = _residuals(objects, plane)
        by_plane = residuals.by_plane
        fit_noises = residuals.by_pose @ objects.covariances @ residuals.by_pose.T

        # Each object is judged by the plane of the others, or one with a small covariance would agree with itself.
        covariances_of_others = np.linalg.inv(prior + hessians.sum(axis=0) - hessians)
        gradients_of_others = gradients.sum(axis=0) - gradients
        shifts = -(by_plane @ covariances_of_others @ gradients_of_others[..., None])[..., 0]
        noises = resting_noises + by_plane @ covariances_of_others @ by_plane.swapaxes(1, 2)
        verdicts = _judge(objects, plane, residuals.values + shifts[:, None], fit_noises + noises)
        chosen = residuals.values[np.arange(count), verdicts.stable_poses]

        informations = verdicts.weights[:, None, None] * np.linalg.inv(fit_noises + resting_noises)
        weighted = by_plane.swapaxes(1, 2) @ informations
        hessians = weighted @ by_plane
        gradients = (weighted @ chosen[..., None])[..., 0]
        change = -np.linalg.solve(prior + hessians.sum(axis=0), gradients.sum(axis=0))
        gradients += hessians @ change
        plane = plane.changed(change)

    # One object's agreement is spent on choosing the plane.
    log_odds = np.log((1 + verdicts.odds) / 2)
    return Support(log_odds.sum() - log_odds.max(), verdicts.resting, residuals.by_pose, chosen + shifts, noises)


def _resting_noises(objects: PosedObjects) -> np.ndarray:
    """Return the (n, 3, 3) covariances of the residuals of objects that rest on the plane, at their true poses."""
    tilt_stds = np.full((len(objects.centres), 2), _TILT_STD)
    stds = np.column_stack([tilt_stds, _HEIGHT_STD * objects.diameters])
    return stds[..., None] ** 2 * np.eye(3)


def _residuals(objects: PosedObjects, plane: Plane) -> _Residuals:
    offsets = objects.centres - plane.point
    tilts = objects.ups @ plane.tangents.T
    heights = (offsets @ plane.normal)[:, None] - objects.heights
    by_pose = np.zeros((3, 6))
    by_pose[:2, :3] = np.cross(plane.normal, plane.tangents)
    by_pose[2, 3:] = plane.normal
    by_plane = np.tile(-np.eye(3), (len(offsets), 1, 1))
    by_plane[:, 2, :2] = offsets @ plane.tangents.T
    return _Residuals(np.dstack([tilts, heights]), by_pose, by_plane)


def _judge(objects: PosedObjects, plane: Plane, residuals: np.ndarray, covariances: np.ndarray) -> _Verdicts:
    """Weigh three explanations of (n, k, 3) residuals: the object rests, it is propped up, or it lies anyhow."""
    priors = objects.priors * (objects.ups @ plane.normal > 0)
    resting_densities, growths = _student_densities(residuals, covariances)
    resting_densities *= priors
    propped_covariances = covariances + _PROPPED_FACTOR**2 * _resting_noises(objects)
    propped_densities, _ = _student_densities(residuals, propped_covariances)
    propped_densities *= _PROPPED_ODDS * priors
    anyhow_densities = 1 / (4 * np.pi * _HEIGHT_RANGE * objects.diameters)

    odds = resting_densities.sum(axis=1) / anyhow_densities
    resting = odds / (1 + odds + propped_densities.sum(axis=1) / anyhow_densities)
    likeliest = resting_densities.argmax(axis=1)
    weights = resting * (1 + 3 / _DEGREES_OF_FREEDOM) / growths[np.arange(len(likeliest)), likeliest]
    return _Verdicts(odds, resting, likeliest, weights)


def _student_densities(residuals: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, k) densities of (n, k, 3) residuals, and the factors by which they seem to have more variance."""
    growths = 1 + dot(residuals @ np.linalg.inv(covariances), residuals) / _DEGREES_OF_FREEDOM
    volumes = np.sqrt(np.linalg.det(2 * np.pi * covariances))
    return growths ** (-(_DEGREES_OF_FREEDOM + 3) / 2) / volumes[:, None], growths
