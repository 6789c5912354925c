"""Finds the table on which most objects of an image rest, if there is one, and moves those objects on to it.

One image says little about an object's distance and tilt. Both follow from a plane that all the objects measure
together. An object either rests on the plane in one of its stable poses, or lies anyhow: its own fit decides which.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.resting import stable_poses
from synthgen.geometry.transforms import dot, unit
from synthgen.methods.rigid.pose_fit import PoseFit, apply_change

_MAX_STABLE_POSES = 48  # Of each object, the likeliest.
_TILT_STD = np.radians(2.5)  # A mesh's underside is not quite the object's, and a table is not quite flat.
_HEIGHT_STD = 0.015  # Of the diameter, for the same reasons.
_DEGREES_OF_FREEDOM = 4  # Of Student's t. A fit is now and then much further off than its covariance says.
_HEIGHT_RANGE = 2.0  # Diameters over which the height of an object that does not rest on the plane is spread.
_PROPPED_ODDS = 0.2
_PROPPED_FACTOR = 5
_MIN_RESTING = 3  # Two objects often agree on a plane by chance.
_MIN_RESTING_SHARE = 0.4  # Of the fits. In a pile, a few parts are level with each other by chance.
_MIN_LOG_ODDS = 5.0  # For the plane, against every object lying anyhow.
_SEED_FITS = 12  # The most exact fits each propose a plane...
_SEED_POSES = 12  # ...for each of their likeliest stable poses.
_SEED_TILT_STD = np.radians(10)
_SEED_HEIGHT_STD = 0.3  # Of the diameter.
_SEEDS = 3  # The planes with the most votes are fitted.
_ITERATIONS = 5
_CACHED_MESHES = 256


class _Objects(NamedTuple):
    """n fits, each with k stable poses, in the camera's frame."""

    centres: np.ndarray  # (n, 3)
    diameters: np.ndarray  # (n,)
    covariances: np.ndarray  # (n, 6, 6)
    ups: np.ndarray  # (n, k, 3): the normal of the plane on which it would rest
    heights: np.ndarray  # (n, k): of its centre above that plane
    priors: np.ndarray  # (n, k)

    @classmethod
    def of(cls, fits: Sequence[PoseFit]) -> Self:
        ups, floors, priors = map(np.array, zip(*(_stable_poses(fit.object.mesh) for fit in fits), strict=True))
        heights = dot(ups, np.array([fit.object.centre for fit in fits])[:, None]) - floors
        rotations = np.array([fit.camera_from_object[:3, :3] for fit in fits])
        diameters = np.array([fit.object.diameter for fit in fits])
        covariances = np.linalg.inv([fit.information for fit in fits])
        centres = np.array([fit.centre for fit in fits])
        return cls(centres, diameters, covariances, ups @ rotations.swapaxes(1, 2), heights, priors)


class _Support(NamedTuple):
    """A plane, as each of n objects sees it without its own vote."""

    log_odds: float
    resting: np.ndarray  # (n,) probabilities
    jacobians: np.ndarray  # (n, 3, 6): how a change of pose changes the two tilts and the height
    residuals: np.ndarray  # (n, 3), of the likeliest stable pose
    noises: np.ndarray  # (n, 3, 3): their covariance, apart from what the fit adds


def rest_on_support(fits: Sequence[PoseFit]) -> list[PoseFit]:
    """Return the fits of different copies in one image, in the same order, with `resting` in their evidence.

    That is the probability that the copy rests on a plane with the others. Without such a plane, no pose changes.
    """
    support = None
    if len(fits) >= _MIN_RESTING:
        objects = _Objects.of(fits)
        supports = [_fit_plane(objects, normal, point) for normal, point in _seed_planes(objects)]
        support = max(filter(_is_convincing, supports), key=lambda each: each.log_odds, default=None)
    if support is None:
        return [replace(fit, evidence={**fit.evidence, "resting": 0.0}) for fit in fits]

    moved = []
    for fit, covariance, resting, jacobian, residual, noise in zip(
        fits, objects.covariances, *support[1:], strict=True
    ):
        gain = covariance @ jacobian.T @ np.linalg.inv(jacobian @ covariance @ jacobian.T + noise)
        change = -gain @ residual
        # The mean and the covariance of the mixture of resting and not resting.
        covariance = covariance - resting * gain @ jacobian @ covariance
        covariance += resting * (1 - resting) * np.outer(change, change)
        pose = apply_change(fit.camera_from_object, fit.object.centre, resting * change)
        evidence = {**fit.evidence, "resting": float(resting)}
        moved.append(replace(fit, camera_from_object=pose, information=np.linalg.inv(covariance), evidence=evidence))
    return moved


def _is_convincing(support: _Support) -> bool:
    needed = max(_MIN_RESTING, _MIN_RESTING_SHARE * len(support.resting))
    return bool(support.log_odds > _MIN_LOG_ODDS and (support.resting > 0.5).sum() >= needed)


@functools.lru_cache(maxsize=_CACHED_MESHES)
def _stable_poses(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each stable pose's upward direction, the mesh's lowest coordinate along it, and its prior probability."""
    hull = mesh.hull
    poses = stable_poses(mesh, hull)
    count = min(len(poses["rotations"]), _MAX_STABLE_POSES)
    ups = np.resize(poses["rotations"][:count, 2], (_MAX_STABLE_POSES, 3))
    # People stand things up that would fall over if they were dropped, so the odds of a drop are evened out.
    priors = np.pad(np.sqrt(poses["probabilities"][:count]), (0, _MAX_STABLE_POSES - count))
    return ups, (hull @ ups.T).min(axis=0), priors / priors.sum()


def _seed_planes(objects: _Objects) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the normal and a point of a few different planes that face the camera, by a coarse vote."""
    exact = np.argsort(objects.covariances[:, 5, 5] / objects.diameters**2, kind="stable")[:_SEED_FITS]
    normals = objects.ups[exact].reshape(-1, 3)
    points = (objects.centres[:, None] - objects.heights[..., None] * objects.ups)[exact].reshape(-1, 3)
    is_possible = (dot(normals, points) < 0) & (objects.priors[exact].ravel() > 0)
    normals = normals[is_possible]
    points = points[is_possible]

    # The axes are objects, their stable poses, and seeds.
    gaps = (objects.centres @ normals.T - dot(normals, points))[:, None] - objects.heights[..., None]
    squares = 2 * (1 - objects.ups @ normals.T) / _SEED_TILT_STD**2
    squares += (gaps / (_SEED_HEIGHT_STD * objects.diameters[:, None, None])) ** 2
    votes = ((objects.priors[..., None] > 0) / (1 + squares / 2)).max(axis=1).sum(axis=0)
    seeds: list[tuple[np.ndarray, np.ndarray]] = []
    while len(seeds) < _SEEDS and votes.any():
        best = votes.argmax()
        seeds.append((normals[best], points[best]))
        votes[normals @ normals[best] > np.cos(_SEED_TILT_STD)] = 0
    return seeds


def _fit_plane(objects: _Objects, normal: np.ndarray, point: np.ndarray) -> _Support:
    """Fit the plane by reweighted least squares. Its parameters are two tilts about `point`, and a rise."""
    count = len(objects.centres)
    every = np.arange(count)
    prior = np.diag(np.array([_SEED_TILT_STD, _SEED_TILT_STD, _SEED_HEIGHT_STD * objects.diameters.mean()]) ** -2)
    stds = np.column_stack([np.full((count, 2), _TILT_STD), _HEIGHT_STD * objects.diameters])
    own_noises = stds[..., None] ** 2 * np.eye(3)
    anyhow = 1 / (4 * np.pi * _HEIGHT_RANGE * objects.diameters)
    hessians = np.zeros((count, 3, 3))
    gradients = np.zeros((count, 3))
    tangents = np.linalg.svd(normal[None])[2][1:]
    for _ in range(_ITERATIONS):
        offsets = objects.centres - point
        residuals = np.dstack([objects.ups @ tangents.T, (offsets @ normal)[:, None] - objects.heights])
        by_pose = np.zeros((3, 6))
        by_pose[:2, :3] = np.cross(normal, tangents)
        by_pose[2, 3:] = normal
        by_plane = np.tile(-np.eye(3), (count, 1, 1))
        by_plane[:, 2, :2] = offsets @ tangents.T
        fit_noises = by_pose @ objects.covariances @ by_pose.T

        # Each object is judged by the plane of the others, or one with a small covariance would agree with itself.
        of_others = np.linalg.inv(prior + hessians.sum(axis=0) - hessians)
        shifts = (by_plane @ of_others @ (gradients - gradients.sum(axis=0))[..., None])[..., 0]
        noises = own_noises + by_plane @ of_others @ by_plane.swapaxes(1, 2)
        densities, growths = _student_densities(residuals + shifts[:, None], fit_noises + noises)
        densities *= objects.priors * (objects.ups @ normal > 0)
        propped, _ = _student_densities(
            residuals + shifts[:, None], fit_noises + noises + _PROPPED_FACTOR**2 * own_noises
        )
        propped *= _PROPPED_ODDS * objects.priors * (objects.ups @ normal > 0)
        ratios = densities.sum(axis=1) / anyhow
        resting = ratios / (1 + ratios + propped.sum(axis=1) / anyhow)
        best = densities.argmax(axis=1)
        chosen = residuals[every, best]

        weights = resting * (1 + 3 / _DEGREES_OF_FREEDOM) / growths[every, best]
        weighted = weights[:, None, None] * by_plane.swapaxes(1, 2) @ np.linalg.inv(fit_noises + own_noises)
        hessians = weighted @ by_plane
        gradients = (weighted @ chosen[..., None])[..., 0]
        step = -np.linalg.solve(prior + hessians.sum(axis=0), gradients.sum(axis=0))
        gradients += hessians @ step
        point = point + step[2] * normal
        normal = unit(normal + step[:2] @ tangents)
        tangents = unit(tangents - np.outer(tangents @ normal, normal))
    # One object's agreement is spent on choosing the plane.
    log_odds = np.log((1 + ratios) / 2)
    jacobians = np.broadcast_to(by_pose, (count, 3, 6))
    return _Support(log_odds.sum() - log_odds.max(), resting, jacobians, chosen + shifts, noises)


def _student_densities(residuals: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, k) densities of (n, k, 3) residuals, and the factors by which they seem to have more variance."""
    growths = 1 + dot(residuals @ np.linalg.inv(covariances), residuals) / _DEGREES_OF_FREEDOM
    volumes = np.sqrt(np.linalg.det(2 * np.pi * covariances))
    return growths ** (-(_DEGREES_OF_FREEDOM + 3) / 2) / volumes[:, None], growths
