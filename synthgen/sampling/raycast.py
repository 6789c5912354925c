"""Casts rays from the cameras of a batch of scenes against the parts' exact meshes.

Rays come in b bundles of k. A bundle belongs to one scene, and usually aims at one part, so most parts lie outside its
cone and cost nothing.
"""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import dot, invert, length, rotate, transform_points, unit
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_SPHERE_MARGIN = 1e-4  # Metres added to a bounding sphere, so that rounding does not lose a ray at a corner.
_CONE_MARGIN = 1e-6  # Radians, likewise.
_MIN_FORWARD = 1e-9  # Keeps a ray that runs sideways or backward from dividing by zero.
_MAX_RAYS_AT_ONCE = 40_000  # Arrays of this many stay in the processor's cache.


class _Spheres(NamedTuple):
    """The bounding spheres of n scenes' P parts."""

    centres: np.ndarray  # (n, P, 3) from the camera, along the world's axes
    radii: np.ndarray  # (n, P)


class RayCaster:
    """Casts rays from one view's camera in each scene of a batch.

    As in the rendered passes, nothing nearer than the near plane is hit, and nor is the inside of a part.

    Attributes:
        origins: (n, 3) The cameras' positions in the world.
    """

    def __init__(self, world: World, scenes: Scene, view: int) -> None:
        self._world = world
        self._scenes = scenes
        self._world_from_part = scenes.world_from_part[:, view]
        camera_from_world = scenes.cameras.camera_from_world[:, view]
        self._forward = camera_from_world[:, 2, :3]
        self.origins = invert(camera_from_world)[:, :3, 3]

        bounds = world.bounds[scenes.shape] * scenes.scale[:, :, None]
        centres = transform_points(self._world_from_part, bounds.mean(axis=2, keepdims=True))[:, :, 0]
        radii = length(bounds[:, :, 1] - bounds[:, :, 0]) / 2 + _SPHERE_MARGIN
        self._spheres = _Spheres(centres - self.origins[:, None], radii)

    def nearest_hits(
        self, rows: np.ndarray, directions: np.ndarray, active: np.ndarray, targets: np.ndarray, reach: float = np.inf
    ) -> np.ndarray:
        """Return (b, k): how far each ray goes, as a multiple of its direction. It is infinity if it hits nothing.

        rows        (b,) the scene of each bundle
        directions  (b, k, 3) in the world
        active      (b, k) the rays to cast
        targets     (b, P) the parts that each bundle can hit
        reach       a hit beyond this multiple may be missed
        """
        lengths = length(directions)
        unit_directions = directions / lengths[..., None]
        is_candidate = targets & (self._scenes.shape[rows] >= 0) & active.any(axis=1)[:, None]
        is_candidate &= self._is_in_cone(rows, unit_directions, active, reach * lengths.max(axis=1))
        bundles, parts = np.nonzero(is_candidate)

        # Pairs of a bundle and a part are cast together if they have the same shape, and the near plane spares both.
        pair_rows = rows[bundles]
        depths = dot(self._spheres.centres[pair_rows, parts], self._forward[pair_rows])
        reaches_near_plane = depths - self._spheres.radii[pair_rows, parts] <= NEAR
        groups = 2 * self._scenes.shape[pair_rows, parts] + reaches_near_plane
        pairs_at_once = max(_MAX_RAYS_AT_ONCE // directions.shape[1], 1)
        nearest = np.full(active.shape, np.inf)
        for group in np.unique(groups):
            in_group = np.flatnonzero(groups == group)
            for first in range(0, len(in_group), pairs_at_once):
                pairs = in_group[first : first + pairs_at_once]
                chosen = bundles[pairs]
                may_hit = active[chosen] & self._meets_sphere(pair_rows[pairs], parts[pairs], unit_directions[chosen])
                rays = np.nonzero(may_hit)
                distances = self._cast(pair_rows[pairs], parts[pairs], directions[chosen], rays, bool(group % 2))
                np.minimum.at(nearest.reshape(-1), chosen[rays[0]] * active.shape[1] + rays[1], distances)
        return nearest

    def _is_in_cone(
        self, rows: np.ndarray, unit_directions: np.ndarray, active: np.ndarray, max_metres: np.ndarray
    ) -> np.ndarray:
        """Return (b, P): whether each part's sphere reaches into a cone around the bundle's active rays."""
        axes = unit((active[:, None].astype(float) @ unit_directions)[:, 0])
        cosines = (unit_directions @ axes[..., None])[..., 0]
        cone_angles = np.arccos(cosines.min(axis=1, where=active, initial=1.0).clip(-1, 1))
        centres = self._spheres.centres[rows]
        radii = self._spheres.radii[rows]
        distances = np.maximum(length(centres), _SPHERE_MARGIN)
        off_axis = np.arccos((dot(centres, axes[:, None]) / distances).clip(-1, 1))
        sphere_angles = np.where(distances > radii, np.arcsin(np.minimum(radii / distances, 1)), np.pi)
        overlaps = off_axis <= cone_angles[:, None] + sphere_angles + _CONE_MARGIN
        return overlaps & (distances - radii < max_metres[:, None])

    def _meets_sphere(self, rows: np.ndarray, parts: np.ndarray, unit_directions: np.ndarray) -> np.ndarray:
        """Return (q, k): whether each of (q, k, 3) rays meets the sphere of the part that its bundle is paired with."""
        centres = self._spheres.centres[rows, parts]
        # A ray meets a sphere if the centre lies at least a tangent's length along it, or if it starts inside.
        squared_tangent = dot(centres, centres) - self._spheres.radii[rows, parts] ** 2
        min_along = np.where(squared_tangent > 0, np.sqrt(np.abs(squared_tangent)), -np.inf)
        return (unit_directions @ centres[..., None])[..., 0] > min_along[:, None]

    def _cast(
        self,
        rows: np.ndarray,
        parts: np.ndarray,
        directions: np.ndarray,
        rays: tuple[np.ndarray, ...],
        reaches_near_plane: bool,
    ) -> np.ndarray:
        """Return the distances along those of (q, k, 3) directions that `rays` indexes. All q parts have one shape."""
        pairs = rays[0]
        if not len(pairs):
            return np.zeros(0)
        shape = self._scenes.shape[rows[0], parts[0]]
        mesh_from_world = invert(self._world_from_part[rows, parts])
        mesh_from_world[:, :3] /= self._scenes.scale[rows, parts, :, None]
        origins = transform_points(mesh_from_world, self.origins[rows, None])[pairs, 0]
        in_mesh = rotate(mesh_from_world, directions)[rays]
        if not reaches_near_plane:
            distances, _ = self._world.shapes[shape].mesh.cast(origins, in_mesh)
            return distances.astype(float)
        to_near_plane = NEAR / np.maximum(dot(directions[rays], self._forward[rows[pairs]]), _MIN_FORWARD)
        return _cast_beyond_near_plane(self._world, parts[0], shape, origins, in_mesh, to_near_plane).astype(float)


def _cast_beyond_near_plane(
    world: World, part: int, shape: int, origins: np.ndarray, directions: np.ndarray, to_near_plane: np.ndarray
) -> np.ndarray:
    """Return the (m,) distances along rays, in the mesh's frame, to a part that the near plane may cut."""
    mesh = world.shapes[shape].mesh
    distance = mesh.cast(origins, directions)[0]
    starts = origins + to_near_plane[:, None] * directions
    if part in world.room_parts:
        may_start_inside = np.zeros(len(starts), bool)  # The room is meant to be seen from within.
    else:
        may_start_inside = ((starts > mesh.bounds[0]) & (starts < mesh.bounds[1])).all(axis=1)

    is_too_near = (distance < to_near_plane) & ~may_start_inside
    if is_too_near.any():
        onward = mesh.cast(starts[is_too_near], directions[is_too_near])[0]
        distance[is_too_near] = to_near_plane[is_too_near] + onward
    if may_start_inside.any():
        onward = world.outside(shape).cast(starts[may_start_inside], directions[may_start_inside])[0]
        distance[may_start_inside] = to_near_plane[may_start_inside] + onward
    return distance
