"""What a camera sees, from rays cast against the exact meshes. No engine is involved."""

from collections.abc import Iterator, Sequence

import numpy as np

from synthgen.geometry.camera import in_frame, project
from synthgen.geometry.transforms import apply, dot, invert, length, rotate
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_GRAZE = 5e-4  # metres: a hit this near to a point on a surface is that surface


def _cast(
    world: World, scenes: Scene, view: int, directions: np.ndarray, parts: Sequence[int], active: np.ndarray
) -> Iterator[tuple[int, tuple[np.ndarray, np.ndarray], np.ndarray]]:
    """Cast the `active` ones of (n, k, 3) world directions from each scene's camera.

    Yields a part, the (row, ray) indices that may hit it, and each hit as a multiple of its direction, or inf.
    """
    eye = invert(scenes.cameras.camera_from_world[:, view])[:, :3, 3]
    poses, shapes, scales = (
        scenes.world_from_part[:, view, parts],
        scenes.shape[:, parts],
        scenes.scale[:, parts],
    )
    bounds = world.bounds[shapes] * scales[..., None, :]
    centres = apply(poses, bounds.mean(axis=-2, keepdims=True))[..., 0, :] - eye[:, None]
    beyond = dot(centres, centres) - (length(bounds[..., 1, :] - bounds[..., 0, :]) / 2 + 1e-4) ** 2
    threshold = np.where(shapes < 0, np.inf, np.where(beyond > 0, np.sqrt(np.abs(beyond)), -np.inf))
    # A ray meets a bounding sphere if the centre lies at least a tangent's length along it.
    along = centres @ (directions / length(directions)[..., None]).swapaxes(1, 2)
    near = (along > threshold[..., None]) & active[:, None]
    some = near.any(axis=2)
    for i in np.flatnonzero(some.any(axis=0)):
        for shape in np.unique(shapes[some[:, i], i]):
            rows = np.flatnonzero(some[:, i] & (shapes[:, i] == shape))
            part_from_world, scale = invert(poses[rows, i]), scales[rows, i, None]
            row, ray = np.nonzero(near[rows, i])
            origins = (apply(part_from_world, eye[rows, None]) / scale)[row, 0]
            local = (rotate(part_from_world, directions[rows]) / scale)[row, ray]
            yield parts[i], (rows[row], ray), world.shapes[shape].mesh.cast(origins, local)[0]


def hidden(
    world: World, scenes: Scene, view: int, points: np.ndarray, own: Sequence[int], active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For (n, k, 3) world points: which are hidden by the parts in `own`, and which by anything else."""
    directions = points - invert(scenes.cameras.camera_from_world[:, view])[:, None, :3, 3]
    limit = 1 - _GRAZE / length(directions)
    by_own, by_others = np.zeros((2, *active.shape), bool)
    room = world.room_parts
    parts = [part for part in range(len(world.parts)) if part not in room]
    for part, rays, distance in _cast(world, scenes, view, directions, parts, active):
        (by_own if part in own else by_others)[rays] |= distance < limit[rays]
    return by_own, by_others


def pixels_of(scenes: Scene, view: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and depths of (n, k, 3) world points."""
    cameras = scenes.cameras
    return project(points, cameras.camera_from_world[:, view], cameras.K[:, view], cameras.distortion[:, view])


def visible_share(world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int = 1) -> np.ndarray:
    """(n,): the share of the parts' silhouette that lies in the image with nothing in front of it.

    It is measured at every `stride`-th of the shapes' fixed points, each weighted by the pixels it stands for.
    """
    all_points, all_areas = [], []
    for part in parts:
        used, which = np.unique(scenes.shape[:, part], return_inverse=True)
        scale, pose = scenes.scale[:, part, None], scenes.world_from_part[:, view, part]
        points = np.array([world.shapes[shape].points[::stride] for shape in used])[which]
        areas = np.array([world.shapes[shape].areas[::stride] for shape in used])[which]
        all_points.append(apply(pose, points * scale))
        all_areas.append(rotate(pose, areas * (scale.prod(axis=-1, keepdims=True) / scale)))
    points, areas = np.concatenate(all_points, axis=1), np.concatenate(all_areas, axis=1)
    eye = invert(scenes.cameras.camera_from_world[:, view])[:, None, :3, 3]
    pixels, depth = pixels_of(scenes, view, points)
    depth_cubed = np.maximum(depth, 0.01) * depth * depth
    weight = np.maximum(dot(areas, eye - points), 0) / np.maximum(depth_cubed, 1e-6)
    by_own, by_others = hidden(world, scenes, view, points, parts, weight > 0)
    weight[by_own] = 0
    seen = in_frame(pixels, depth, world.spec.image.width, world.spec.image.height) & ~by_others
    return (weight * seen).sum(axis=1) / np.maximum(weight.sum(axis=1), 1e-30)


def centres(world: World, scenes: Scene, view: int, part: int) -> np.ndarray:
    """(n, 3): a part's middle, in the world."""
    middle = world.middles[scenes.shape[:, part]] * scenes.scale[:, part]
    return apply(scenes.world_from_part[:, view, part], middle[:, None])[:, 0]
