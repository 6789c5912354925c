"""The ways in which an object can lie on a flat support."""

import numpy as np

from synthgen.bodies.shape import Shape
from synthgen.bodies.stored import stored

_DIRECTIONS = 1500


def resting_poses(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """(k, 3, 3) rotations that leave a uniformly dense object at rest, and the chance of each when dropped."""

    def build() -> dict[str, np.ndarray]:
        import trimesh

        solid = trimesh.Trimesh(shape.mesh.vertices, shape.mesh.faces, process=False)
        points = shape.hull
        if len(points) > _DIRECTIONS:  # toppling takes time that grows much faster than the hull
            outward = np.random.default_rng(0).normal(size=(_DIRECTIONS, 3)) / np.ptp(shape.bounds, axis=0).clip(1e-6)
            points = points[np.unique([np.argmax(points @ direction) for direction in outward])]
        hull = trimesh.convex.convex_hull(points, qhull_options="QJ")
        closed = solid.is_watertight and solid.is_winding_consistent and abs(solid.volume) > 1e-3 * hull.volume
        poses, chances = trimesh.poses.compute_stable_poses(hull, (solid if closed else hull).center_mass)
        return {"rotations": poses[:, :3, :3], "chances": chances / chances.sum()}

    arrays = stored("resting", shape.mesh.digest, build)
    return arrays["rotations"], arrays["chances"]
