"""The stable poses in which an object can lie on a flat support."""

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.shape import Shape

_MAX_HULL_VERTICES = 1500  # The time that toppling takes grows much faster than the hull.
_MIN_VOLUME_SHARE = 1e-3  # Of the hull's volume. A mesh that holds less is a sheet, with no reliable centre of mass.


def resting_poses(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Return (k, 3, 3) rotations that leave a uniformly dense object at rest, and the probability of each in a drop."""
    arrays = cached_arrays("resting", shape.mesh.digest, lambda: _compute_stable_poses(shape))
    return arrays["rotations"], arrays["probabilities"]


def _compute_stable_poses(shape: Shape) -> dict[str, np.ndarray]:
    import trimesh

    hull = trimesh.convex.convex_hull(_thinned_hull(shape), qhull_options="QJ")
    mesh = trimesh.Trimesh(shape.mesh.vertices, shape.mesh.faces, process=False)
    is_solid = mesh.is_watertight and mesh.is_winding_consistent and abs(mesh.volume) > _MIN_VOLUME_SHARE * hull.volume
    centre_of_mass = mesh.center_mass if is_solid else hull.center_mass
    poses, probabilities = trimesh.poses.compute_stable_poses(hull, centre_of_mass)
    return {"rotations": poses[:, :3, :3], "probabilities": probabilities / probabilities.sum()}


def _thinned_hull(shape: Shape) -> np.ndarray:
    """Return the hull's vertices, or if they are too many, those that lie farthest out in random directions."""
    if len(shape.hull) <= _MAX_HULL_VERTICES:
        return shape.hull
    extent = np.ptp(shape.bounds, axis=0).clip(1e-6)
    directions = np.random.default_rng(0).normal(size=(_MAX_HULL_VERTICES, 3)) / extent
    farthest = [np.argmax(shape.hull @ direction) for direction in directions]
    return shape.hull[np.unique(farthest)]
