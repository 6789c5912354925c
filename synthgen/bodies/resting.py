"""The stable poses in which an object can lie on a flat support."""

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import X, dot, rotation_about

_MAX_HULL_VERTICES = 1500  # The time that toppling takes grows much faster than the hull.
_MIN_VOLUME_SHARE = 1e-3  # Of the hull's volume. A mesh that holds less is a sheet, with no reliable centre of mass.
_MAX_FLAT_THICKNESS = 2e-3  # Share of its width. A thinner object never comes to rest on its edge.


def resting_poses(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Return (k, 3, 3) rotations that leave a uniformly dense object at rest, and the probability of each in a drop."""
    arrays = cached_arrays("resting", shape.mesh.digest, lambda: _compute_stable_poses(shape))
    return arrays["rotations"], arrays["probabilities"]


def _compute_stable_poses(shape: Shape) -> dict[str, np.ndarray]:
    import trimesh

    from synthgen.bodies.solids import volume_and_centroid

    axes = _principal_axes(shape.hull)
    _, width, thickness = np.ptp(shape.hull @ axes.T, axis=0)
    either_side_up = {"rotations": np.array([axes, rotation_about(X, np.pi) @ axes]), "probabilities": np.full(2, 0.5)}
    if thickness <= _MAX_FLAT_THICKNESS * width:
        return either_side_up

    # trimesh's tolerances are absolute. Scaling by a power of two rounds nothing.
    scale = 2.0 ** -np.round(np.log2(shape.mesh.diagonal))
    hull = trimesh.convex.convex_hull(scale * _thinned_hull(shape), qhull_options="QJ")
    volume, centroid = volume_and_centroid(shape.mesh)
    centres = [scale * centroid] if scale**3 * volume > _MIN_VOLUME_SHARE * hull.volume else []
    for centre in [*centres, hull.center_mass]:
        # Toppling uses the hull's own hull, and never returns unless the centre is strictly inside that.
        if (dot(centre - hull.convex_hull.triangles_center, hull.convex_hull.face_normals) < 0).all():
            with np.errstate(all="ignore"):  # A sliver on the hull has no probability, and is left out.
                poses, probabilities = trimesh.poses.compute_stable_poses(hull, centre)
            if len(poses):
                return {"rotations": poses[:, :3, :3], "probabilities": probabilities / probabilities.sum()}
    return either_side_up


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Return the rotation whose rows are the directions in which (n, 3) points spread most, less and least."""
    _, directions = np.linalg.eigh(np.cov(points.T))
    _, middle, longest = directions.T
    return np.array([longest, middle, np.cross(longest, middle)])


def _thinned_hull(shape: Shape) -> np.ndarray:
    """Return the hull's vertices, or if they are too many, those that lie farthest out in random directions."""
    if len(shape.hull) <= _MAX_HULL_VERTICES:
        return shape.hull
    extent = np.ptp(shape.bounds, axis=0).clip(1e-6)
    directions = np.random.default_rng(0).normal(size=(_MAX_HULL_VERTICES, 3)) / extent
    farthest = [np.argmax(shape.hull @ direction) for direction in directions]
    return shape.hull[np.unique(farthest)]
