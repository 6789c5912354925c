"""Finds the table on which most objects of an image rest, if there is one, and moves those objects on to it.

One image says little about an object's distance and tilt. Both follow from a plane that all the objects measure
together. An object either rests on the plane in one of its stable poses, or lies anyhow: its own fit decides which.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.resting import stable_poses
from synthgen.geometry.transforms import dot
from synthgen.methods.rigid.plane_fit import START_HEIGHT_STD, START_TILT_STD, Plane, PosedObjects, Support, fit_plane
from synthgen.methods.rigid.pose_fit import PoseFit, apply_change

_MAX_STABLE_POSES = 48  # Of each object, the likeliest.
_MIN_RESTING = 3  # Two objects often agree on a plane by chance.
_MIN_RESTING_SHARE = 0.4  # Of the fits. In a pile, a few parts are level with each other by chance.
_MIN_LOG_ODDS = 5.0
_PROPOSING_FITS = 12  # The most exact fits propose a plane for each of their stable poses.
_STARTS = 3  # The planes with the most votes are fitted.
_CACHED_MESHES = 256


def rest_on_support(fits: Sequence[PoseFit]) -> list[PoseFit]:
    """Return the fits of different copies in one image, in the same order, with `resting` in their evidence.

    That is the probability that the copy rests on a plane with the others. Without such a plane, no pose changes.
    """
    support = _find_support(fits)
    if support is None:
        return [replace(fit, evidence={**fit.evidence, "resting": 0.0}) for fit in fits]
    return [_moved_on_to(support, index, fit) for index, fit in enumerate(fits)]


def _find_support(fits: Sequence[PoseFit]) -> Support | None:
    if len(fits) < _MIN_RESTING:
        return None
    objects = _posed_objects(fits)
    supports = [fit_plane(objects, start) for start in _proposed_planes(objects)]
    return max(filter(_is_convincing, supports), key=lambda each: each.log_odds, default=None)


def _is_convincing(support: Support) -> bool:
    needed = max(_MIN_RESTING, _MIN_RESTING_SHARE * len(support.resting))
    return bool(support.log_odds > _MIN_LOG_ODDS and (support.resting > 0.5).sum() >= needed)


def _moved_on_to(support: Support, index: int, fit: PoseFit) -> PoseFit:
    """Update a fit by the plane's measurement of it, as a Kalman filter would."""
    covariance = np.linalg.inv(fit.information)
    jacobian = support.jacobian
    gain = covariance @ jacobian.T @ np.linalg.inv(jacobian @ covariance @ jacobian.T + support.noises[index])
    change = -gain @ support.residuals[index]

    # The result has the mean and the covariance of the mixture of resting and not resting.
    resting = float(support.resting[index])
    covariance = covariance - resting * gain @ jacobian @ covariance
    covariance += resting * (1 - resting) * np.outer(change, change)
    pose = apply_change(fit.camera_from_object, fit.object.centre, resting * change)
    evidence = {**fit.evidence, "resting": resting}
    return replace(fit, camera_from_object=pose, information=np.linalg.inv(covariance), evidence=evidence)


def _posed_objects(fits: Sequence[PoseFit]) -> PosedObjects:
    of_each_fit = [_stable_poses(fit.object.mesh) for fit in fits]
    ups, floors, priors = map(np.array, zip(*of_each_fit, strict=True))
    own_centres = np.array([fit.object.centre for fit in fits])
    rotations = np.array([fit.camera_from_object[:3, :3] for fit in fits])
    return PosedObjects(
        centres=np.array([fit.centre for fit in fits]),
        diameters=np.array([fit.object.diameter for fit in fits]),
        covariances=np.linalg.inv([fit.information for fit in fits]),
        ups=ups @ rotations.swapaxes(1, 2),
        heights=dot(ups, own_centres[:, None]) - floors,
        priors=priors,
    )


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


def _proposed_planes(objects: PosedObjects) -> list[Plane]:
    """Return a few different planes that face the camera, by a coarse vote."""
    exact = np.argsort(objects.covariances[:, 5, 5] / objects.diameters**2, kind="stable")[:_PROPOSING_FITS]
    normals = objects.ups[exact].reshape(-1, 3)
    points = (objects.centres[:, None] - objects.heights[..., None] * objects.ups)[exact].reshape(-1, 3)
    is_possible = (dot(normals, points) < 0) & (objects.priors[exact].ravel() > 0)
    normals = normals[is_possible]
    points = points[is_possible]

    # The axes are objects, their stable poses, and proposals.
    gaps = (objects.centres @ normals.T - dot(normals, points))[:, None] - objects.heights[..., None]
    squares = 2 * (1 - objects.ups @ normals.T) / START_TILT_STD**2
    squares += (gaps / (START_HEIGHT_STD * objects.diameters[:, None, None])) ** 2
    votes = ((objects.priors[..., None] > 0) / (1 + squares / 2)).max(axis=1).sum(axis=0)
    planes: list[Plane] = []
    while len(planes) < _STARTS and votes.any():
        best = votes.argmax()
        planes.append(Plane.through(points[best], normals[best]))
        votes[normals @ normals[best] > np.cos(START_TILT_STD)] = 0
    return planes
