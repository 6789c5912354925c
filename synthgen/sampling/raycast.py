"""Casts rays from the cameras of a batch of scenes against the parts' exact meshes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import dot, invert, length, rotate, transform_points
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_SPHERE_MARGIN = 1e-4  # Metres added to a bounding sphere, so that rounding does not lose a ray at a corner.
_MIN_FORWARD = 1e-9  # Keeps a ray that runs sideways or backward from dividing by zero.


class PartHits(NamedTuple):
    """The result for the m rays that passed through one part's bounding sphere."""

    part: int
    rays: tuple[np.ndarray, np.ndarray]  # (m,) rows and (m,) columns, to index an (n, k) array of rays with
    distance: np.ndarray  # (m,) as a multiple of the ray's direction, or infinity for a miss


def camera_positions(scenes: Scene, view: int) -> np.ndarray:
    """Return the (n, 3) position of a view's camera in each scene, in the world."""
    return invert(scenes.cameras.camera_from_world[:, view])[:, :3, 3]


def cast_rays(
    world: World, scenes: Scene, view: int, directions: np.ndarray, parts: Sequence[int], active: np.ndarray
) -> Iterator[PartHits]:
    """Cast the (n, k) `active` ones of (n, k, 3) world directions from each scene's camera at these parts.

    A part is yielded once for each shape that it has in the batch. As in the rendered passes, nothing nearer than the
    near plane is hit, and nor is the inside of a part.
    """
    camera = camera_positions(scenes, view)
    world_from_part = scenes.world_from_part[:, view, parts]
    shapes = scenes.shape[:, parts]
    scales = scenes.scale[:, parts]

    bounds = world.bounds[shapes] * scales[..., None, :]
    sphere_centres = transform_points(world_from_part, bounds.mean(axis=-2, keepdims=True))[..., 0, :] - camera[:, None]
    sphere_radii = length(bounds[..., 1, :] - bounds[..., 0, :]) / 2 + _SPHERE_MARGIN
    may_hit = _meets_spheres(directions, sphere_centres, sphere_radii, is_present=shapes >= 0) & active[:, None]
    has_rays = may_hit.any(axis=2)

    forward = scenes.cameras.camera_from_world[:, view, None, 2, :3]
    to_near_plane = NEAR / np.maximum(dot(directions, forward), _MIN_FORWARD)
    reaches_near_plane = dot(sphere_centres, forward) - sphere_radii <= NEAR

    for column in np.flatnonzero(has_rays.any(axis=0)):
        part = parts[column]
        for shape in np.unique(shapes[has_rays[:, column], column]):
            rows = np.flatnonzero(has_rays[:, column] & (shapes[:, column] == shape))
            local_rows, ray_columns = np.nonzero(may_hit[rows, column])
            rays = (rows[local_rows], ray_columns)
            # The rays go into the frame of the unscaled mesh.
            part_from_world = invert(world_from_part[rows, column])
            scale = scales[rows, column, None]
            origins = (transform_points(part_from_world, camera[rows, None]) / scale)[local_rows, 0]
            local_directions = (rotate(part_from_world, directions[rows]) / scale)[local_rows, ray_columns]
            if reaches_near_plane[rows, column].any():
                distance = _cast_beyond_near_plane(world, part, shape, origins, local_directions, to_near_plane[rays])
            else:
                distance = world.shapes[shape].mesh.cast(origins, local_directions)[0]
            yield PartHits(part, rays, distance)


def _meets_spheres(
    directions: np.ndarray, centres: np.ndarray, radii: np.ndarray, is_present: np.ndarray
) -> np.ndarray:
    """Return (n, P, k): whether each of (n, k, 3) rays from the origin meets each of (n, P) spheres."""
    # A ray meets a sphere if the centre lies at least a tangent's length along it, or if it starts inside.
    squared_tangent = dot(centres, centres) - radii**2
    min_along = np.where(squared_tangent > 0, np.sqrt(np.abs(squared_tangent)), -np.inf)
    min_along = np.where(is_present, min_along, np.inf)
    unit_directions = directions / length(directions)[..., None]
    along = centres @ unit_directions.swapaxes(1, 2)
    return along > min_along[..., None]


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
