"""What a camera sees, from rays cast against the exact meshes. No engine is involved."""

from collections.abc import Iterator, Sequence

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, in_frame, project, rays
from synthgen.geometry.transforms import apply, box_corners, dot, invert, length, rotate, vectors
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_GRAZE = 5e-4  # metres: a hit this near to a point on a surface is that surface
_CLOSE = 2  # A part is close if its far end is this many times as deep as its near end.
_LARGE = 0.1  # A part is large if its box covers this share of the image, so that much can show between its points.
_GRID = 32  # rays along each side of a grid
_GRID_SCENES = 32  # at a time, which bounds the memory


def _cast(
    world: World, scenes: Scene, view: int, directions: np.ndarray, parts: Sequence[int], active: np.ndarray
) -> Iterator[tuple[int, tuple[np.ndarray, np.ndarray], np.ndarray]]:
    """Cast the `active` ones of (n, k, 3) world directions from each scene's camera.

    Yields a part, the (row, ray) indices that may hit it, and each hit as a multiple of its direction, or inf.
    As in the passes, nothing nearer than the near plane is hit, and nor is the inside of a part.
    """
    eye = invert(scenes.cameras.camera_from_world[:, view])[:, :3, 3]
    poses, shapes, scales = (
        scenes.world_from_part[:, view, parts],
        scenes.shape[:, parts],
        scenes.scale[:, parts],
    )
    bounds = world.bounds[shapes] * scales[..., None, :]
    centres = apply(poses, bounds.mean(axis=-2, keepdims=True))[..., 0, :] - eye[:, None]
    radii = length(bounds[..., 1, :] - bounds[..., 0, :]) / 2 + 1e-4
    beyond = dot(centres, centres) - radii**2
    threshold = np.where(shapes < 0, np.inf, np.where(beyond > 0, np.sqrt(np.abs(beyond)), -np.inf))
    # A ray meets a bounding sphere if the centre lies at least a tangent's length along it.
    along = centres @ (directions / length(directions)[..., None]).swapaxes(1, 2)
    near = (along > threshold[..., None]) & active[:, None]
    some = near.any(axis=2)
    forward = scenes.cameras.camera_from_world[:, view, None, 2, :3]
    to_near_plane = NEAR / np.maximum(dot(directions, forward), 1e-9)
    reaches_camera = dot(centres, forward) - radii <= NEAR
    for i in np.flatnonzero(some.any(axis=0)):
        for shape in np.unique(shapes[some[:, i], i]):
            rows = np.flatnonzero(some[:, i] & (shapes[:, i] == shape))
            part_from_world, scale = invert(poses[rows, i]), scales[rows, i, None]
            row, ray = np.nonzero(near[rows, i])
            origins = (apply(part_from_world, eye[rows, None]) / scale)[row, 0]
            local = (rotate(part_from_world, directions[rows]) / scale)[row, ray]
            mesh = world.shapes[shape].mesh
            distance = mesh.cast(origins, local)[0]
            if reaches_camera[rows, i].any():
                start = to_near_plane[rows[row], ray]
                origins = origins + start[:, None] * local
                within = ((origins > mesh.bounds[0]) & (origins < mesh.bounds[1])).all(axis=1)
                within &= parts[i] not in world.room_parts
                if (clipped := (distance < start) & ~within).any():
                    distance[clipped] = start[clipped] + mesh.cast(origins[clipped], local[clipped])[0]
                if within.any():
                    distance[within] = start[within] + world.outside(shape).cast(origins[within], local[within])[0]
            yield parts[i], (rows[row], ray), distance


def _occluders(world: World) -> list[int]:
    """The room hides nothing, unless a randomizer has moved a part or a camera through it."""
    room = [] if world.spec.randomizers else world.room_parts
    return [part for part in range(len(world.parts)) if part not in room]


def hidden(
    world: World, scenes: Scene, view: int, points: np.ndarray, own: Sequence[int], active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For (n, k, 3) world points: which are hidden by the parts in `own`, and which by anything else."""
    directions = points - invert(scenes.cameras.camera_from_world[:, view])[:, None, :3, 3]
    limit = 1 - _GRAZE / length(directions)
    by_own, by_others = np.zeros((2, *active.shape), bool)
    for part, which, distance in _cast(world, scenes, view, directions, _occluders(world), active):
        (by_own if part in own else by_others)[which] |= distance < limit[which]
    return by_own, by_others


def pixels_of(scenes: Scene, view: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and depths of (n, k, 3) world points."""
    cameras = scenes.cameras
    return project(points, cameras.camera_from_world[:, view], cameras.K[:, view], cameras.distortion[:, view])


def visible_share(
    world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int = 1, confirm_zero: bool = False
) -> np.ndarray:
    """(n,): the share of the parts' silhouette that lies in the image with nothing in front of it.

    The silhouette is that of their outside beyond the near plane. It is measured at points on the surface, or with a
    grid of rays for parts so close that a few of those points would stand for most of it. With `confirm_zero`, the
    grid also looks for large parts of which no point shows.
    """
    share = _share_at_points(world, scenes, view, parts, stride)
    corners = []
    for part in parts:
        bounds = world.bounds[scenes.shape[:, part]] * scenes.scale[:, part, None]
        camera_from_part = scenes.cameras.camera_from_world[:, view] @ scenes.world_from_part[:, view, part]
        corners.append(apply(camera_from_part, box_corners(bounds)))
    boxes = np.stack(corners, axis=1)
    nearest = boxes[..., 2].min(axis=2)
    farthest = boxes[..., 2].max(axis=2)
    close = ((farthest > _CLOSE * nearest) | (nearest < NEAR)).any(axis=1)
    doubted = close | (confirm_zero & (share == 0))
    rows = np.flatnonzero(doubted & (farthest.max(axis=1) > NEAR))
    if not len(rows):
        return share

    whole = _projected_bounds(boxes[rows])
    image = _image_bounds(world, scenes.cameras.K[rows, view], scenes.cameras.distortion[rows, view])
    framed = np.clip(whole, image[:, :1], image[:, 1:])
    covered = np.ptp(framed, axis=1).prod(axis=1) / np.ptp(image, axis=1).prod(axis=1)
    chosen = np.flatnonzero(covered > np.where(close[rows], 0, _LARGE))
    for first in range(0, len(chosen), _GRID_SCENES):
        some = chosen[first : first + _GRID_SCENES]
        share[rows[some]] = _share_on_grid(world, scenes[rows[some]], view, parts, whole[some], framed[some])
    return share


def _projected_bounds(boxes: np.ndarray) -> np.ndarray:
    """(n, 2, 2): the least and most x and y, at z = 1, of what (n, k, 8, 3) boxes have beyond the near plane."""
    start = boxes[:, :, :, None]
    step = boxes[:, :, None] - start
    # From each corner that is too near, go toward every other one as far as the near plane.
    reach = np.clip((NEAR - start[..., 2]) / np.maximum(step[..., 2], 1e-12), 0, 1)
    points = (start + reach[..., None] * step).reshape(len(boxes), -1, 3)
    ahead = points[..., 2:] > NEAR - 1e-9
    projected = np.where(ahead, points[..., :2] / np.maximum(points[..., 2:], NEAR), np.nan)
    return np.stack([np.nanmin(projected, axis=1), np.nanmax(projected, axis=1)], axis=1)


def _image_bounds(world: World, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """(n, 2, 2): the least and most x and y, at z = 1, that each camera sees."""
    corners = image_corners(world.spec.image.width, world.spec.image.height)
    border = np.vstack([corners, (corners + np.roll(corners, 1, axis=0)) / 2])
    seen = rays(border, K, distortion)[..., :2]
    return np.stack([seen.min(axis=1), seen.max(axis=1)], axis=1)


def _grid(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, k, 2) that cover (n, 2, 2) bounds at z = 1, closest near the axis, and the (n, k) area of each."""
    count = _GRID**2
    numbers = np.arange(count) + 0.5
    # Unlike rows and columns, a Fibonacci lattice lines up with no straight edge.
    shares = np.column_stack([numbers / count, numbers * 0.6180339887498949 % 1])
    low = np.arcsinh(bounds[:, :1])
    span = np.arcsinh(bounds[:, 1:]) - low
    warped = low + shares * span
    sides = np.cosh(warped) * span / _GRID
    return np.sinh(warped), sides[..., 0] * sides[..., 1]


def _share_on_grid(
    world: World, scenes: Scene, view: int, parts: Sequence[int], whole: np.ndarray, framed: np.ndarray
) -> np.ndarray:
    """`visible_share` from one grid over the bounds of the `whole` silhouette, and one over its `framed` piece."""
    inner, inner_areas = _grid(framed)
    outer, outer_areas = _grid(whole)
    outer_areas[((outer >= framed[:, :1]) & (outer <= framed[:, 1:])).all(axis=2)] = 0
    places = np.hstack([inner, outer])
    areas = np.hstack([inner_areas, outer_areas])
    cameras = scenes.cameras[:, view]
    in_camera = vectors(places[..., 0], places[..., 1], 1.0)
    directions = rotate(invert(cameras.camera_from_world), in_camera)

    depth = np.full(areas.shape, np.inf)
    for _, which, distance in _cast(world, scenes, view, directions, parts, areas > 0):
        depth[which] = np.minimum(depth[which], distance)
    silhouette = np.isfinite(depth)

    pixels, ones = project(in_camera, np.eye(4), cameras.K, cameras.distortion)
    seen = silhouette & in_frame(pixels, ones, world.spec.image.width, world.spec.image.height)
    others = [part for part in _occluders(world) if part not in parts]
    for _, which, distance in _cast(world, scenes, view, directions, others, seen.copy()):
        seen[which] &= distance >= depth[which] - 1e-6
    return (areas * seen).sum(axis=1) / np.maximum((areas * silhouette).sum(axis=1), 1e-30)


def _share_at_points(world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int) -> np.ndarray:
    """`visible_share` at every `stride`-th of the shapes' fixed points, each weighted by the pixels it stands for."""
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
