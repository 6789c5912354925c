"""Measures how much of a part a camera sees, by casting rays against the exact meshes. No engine is involved.

"Normalized" coordinates are a camera's x / z and y / z, before the lens distorts them. Bounds in them have the shape
(n, 2, 2): the lowest x and y, and then the highest.
"""

from collections.abc import Sequence

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, in_frame, project, rays
from synthgen.geometry.transforms import box_corners, dot, invert, length, rotate, stack_components, transform_points
from synthgen.sampling.raycast import camera_positions, cast_rays
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_SURFACE_TOLERANCE = 5e-4  # Metres. A hit this near to a point on a surface is that surface, and does not hide it.
_DEPTH_TOLERANCE = 1e-6  # Metres. A part whose surface coincides with another's does not hide it.
_CLOSE_DEPTH_RATIO = 2  # A part is close if its far end is this many times as deep as its near end.
_LARGE_IMAGE_SHARE = 0.1  # A part is large if its box covers this much, so that much can show between its points.
_GRID_SIDE = 32  # A grid has the square of this many rays. More would measure more finely, and take longer.
_GRID_SCENES = 32  # At a time, which bounds the memory.
_GOLDEN_RATIO_CONJUGATE = 0.6180339887498949
_MIN_WEIGHT_DEPTH = 0.01  # Metres. With the next, it keeps a point at or behind the camera from an infinite weight.
_MIN_DEPTH_CUBED = 1e-6
_TINY = 1e-30  # Keeps an empty silhouette from dividing by zero.


def project_points(scenes: Scene, view: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, k, 2) pixels and the (n, k) depths of (n, k, 3) world points."""
    cameras = scenes.cameras
    return project(points, cameras.camera_from_world[:, view], cameras.K[:, view], cameras.distortion[:, view])


def find_occlusions(
    world: World, scenes: Scene, view: int, points: np.ndarray, own_parts: Sequence[int], active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return two (n, k) masks: which of (n, k, 3) world points `own_parts` hide, and which any other part hides.

    Only the points that are marked in `active` are tested.
    """
    directions = points - camera_positions(scenes, view)[:, None]
    max_distance = 1 - _SURFACE_TOLERANCE / length(directions)  # A point itself lies at 1 times its direction.
    by_own_parts = np.zeros(active.shape, bool)
    by_other_parts = np.zeros(active.shape, bool)
    for hits in cast_rays(world, scenes, view, directions, _occluders(world), active):
        is_hidden = by_own_parts if hits.part in own_parts else by_other_parts
        is_hidden[hits.rays] |= hits.distance < max_distance[hits.rays]
    return by_own_parts, by_other_parts


def visible_share(
    world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int = 1, confirm_zero: bool = False
) -> np.ndarray:
    """Return (n,): the share of the parts' silhouette that lies in the image with nothing in front of it.

    The silhouette is that of their outside beyond the near plane. It is measured at every `stride`-th of the points on
    their surfaces, or with a grid of rays for parts so close that a few of those points would stand for most of it.
    With `confirm_zero`, the grid also looks for large parts of which no point shows.
    """
    share = _share_at_surface_points(world, scenes, view, parts, stride)

    corners = np.stack([_corners_in_camera(world, scenes, view, part) for part in parts], axis=1)
    min_depth = corners[..., 2].min(axis=2)
    max_depth = corners[..., 2].max(axis=2)
    is_close = ((max_depth > _CLOSE_DEPTH_RATIO * min_depth) | (min_depth < NEAR)).any(axis=1)
    is_unreliable = is_close | (share == 0) if confirm_zero else is_close
    rows = np.flatnonzero(is_unreliable & (max_depth.max(axis=1) > NEAR))
    if not len(rows):
        return share

    part_bounds = _normalized_bounds(corners[rows])
    image_bounds = _image_bounds(world, scenes.cameras.K[rows, view], scenes.cameras.distortion[rows, view])
    framed_bounds = np.clip(part_bounds, image_bounds[:, :1], image_bounds[:, 1:])
    image_share = np.ptp(framed_bounds, axis=1).prod(axis=1) / np.ptp(image_bounds, axis=1).prod(axis=1)
    needs_grid = np.flatnonzero(image_share > np.where(is_close[rows], 0, _LARGE_IMAGE_SHARE))
    for first in range(0, len(needs_grid), _GRID_SCENES):
        chunk = needs_grid[first : first + _GRID_SCENES]
        share[rows[chunk]] = _share_on_grid(
            world, scenes[rows[chunk]], view, parts, part_bounds[chunk], framed_bounds[chunk]
        )
    return share


def _occluders(world: World) -> list[int]:
    """Return the parts that can hide others. The room cannot, unless a randomizer has moved something through it."""
    harmless = [] if world.spec.randomizers else world.room_parts
    return [part for part in range(len(world.parts)) if part not in harmless]


def _share_at_surface_points(world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int) -> np.ndarray:
    """Estimate `visible_share` at the shapes' fixed surface points, each weighted by the pixels that it stands for."""
    points, area_vectors = _surface_points(world, scenes, view, parts, stride)
    pixels, depth = project_points(scenes, view, points)
    # A patch's area in the image is its area vector, dotted with the way to the camera, over its depth cubed.
    to_camera = camera_positions(scenes, view)[:, None] - points
    depth_cubed = np.maximum(depth, _MIN_WEIGHT_DEPTH) * depth * depth
    weight = np.maximum(dot(area_vectors, to_camera), 0) / np.maximum(depth_cubed, _MIN_DEPTH_CUBED)
    by_own_parts, by_other_parts = find_occlusions(world, scenes, view, points, parts, active=weight > 0)
    weight[by_own_parts] = 0  # Another of the points already stands for that piece of the silhouette.
    is_visible = in_frame(pixels, depth, world.spec.image.width, world.spec.image.height) & ~by_other_parts
    return (weight * is_visible).sum(axis=1) / np.maximum(weight.sum(axis=1), _TINY)


def _surface_points(
    world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, k, 3) points on the parts, and their normals times the area that each stands for, in the world."""
    all_points = []
    all_area_vectors = []
    for part in parts:
        shapes, shape_of_row = np.unique(scenes.shape[:, part], return_inverse=True)
        points = np.array([world.shapes[shape].points[::stride] for shape in shapes])[shape_of_row]
        area_vectors = np.array([world.shapes[shape].areas[::stride] for shape in shapes])[shape_of_row]
        world_from_part = scenes.world_from_part[:, view, part]
        scale = scenes.scale[:, part, None]
        area_scale = scale.prod(axis=-1, keepdims=True) / scale  # An area grows with the two axes across its normal.
        all_points.append(transform_points(world_from_part, points * scale))
        all_area_vectors.append(rotate(world_from_part, area_vectors * area_scale))
    return np.concatenate(all_points, axis=1), np.concatenate(all_area_vectors, axis=1)


def _corners_in_camera(world: World, scenes: Scene, view: int, part: int) -> np.ndarray:
    """Return the (n, 8, 3) corners of a part's bounding box in the camera's frame."""
    bounds = world.bounds[scenes.shape[:, part]] * scenes.scale[:, part, None]
    camera_from_part = scenes.cameras.camera_from_world[:, view] @ scenes.world_from_part[:, view, part]
    return transform_points(camera_from_part, box_corners(bounds))


def _normalized_bounds(corners: np.ndarray) -> np.ndarray:
    """Return the normalized bounds of what boxes with (n, k, 8, 3) corners have beyond the near plane."""
    # From each corner that is too near, go toward every other one as far as the near plane.
    start = corners[:, :, :, None]
    step = corners[:, :, None] - start
    fraction = np.clip((NEAR - start[..., 2]) / np.maximum(step[..., 2], 1e-12), 0, 1)
    points = (start + fraction[..., None] * step).reshape(len(corners), -1, 3)
    depth = points[..., 2:]
    is_ahead = depth > NEAR - 1e-9  # Rounding may leave a point just short of the plane.
    normalized = np.where(is_ahead, points[..., :2] / np.maximum(depth, NEAR), np.nan)
    return np.stack([np.nanmin(normalized, axis=1), np.nanmax(normalized, axis=1)], axis=1)


def _image_bounds(world: World, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return the normalized bounds of what each camera sees."""
    corners = image_corners(world.spec.image.width, world.spec.image.height)
    edge_midpoints = (corners + np.roll(corners, 1, axis=0)) / 2
    normalized = rays(np.vstack([corners, edge_midpoints]), K, distortion)[..., :2]
    return np.stack([normalized.min(axis=1), normalized.max(axis=1)], axis=1)


def _grid_over(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, k, 2) points that cover normalized bounds, densest near the axis, and the (n, k) area of each."""
    count = _GRID_SIDE**2
    numbers = np.arange(count) + 0.5
    # Unlike rows and columns, a Fibonacci lattice lines up with no straight edge.
    unit_square = np.column_stack([numbers / count, numbers * _GOLDEN_RATIO_CONJUGATE % 1])
    # The points are evenly spaced in the arcsinh of the coordinates.
    low = np.arcsinh(bounds[:, :1])
    span = np.arcsinh(bounds[:, 1:]) - low
    warped = low + unit_square * span
    cell_sides = np.cosh(warped) * span / _GRID_SIDE
    return np.sinh(warped), cell_sides[..., 0] * cell_sides[..., 1]


def _share_on_grid(
    world: World, scenes: Scene, view: int, parts: Sequence[int], part_bounds: np.ndarray, framed_bounds: np.ndarray
) -> np.ndarray:
    """Estimate `visible_share` with one grid of rays over the parts' bounds in the image, and one over the rest."""
    inner_points, inner_areas = _grid_over(framed_bounds)
    outer_points, outer_areas = _grid_over(part_bounds)
    is_counted_twice = ((outer_points >= framed_bounds[:, :1]) & (outer_points <= framed_bounds[:, 1:])).all(axis=2)
    outer_areas[is_counted_twice] = 0
    normalized = np.hstack([inner_points, outer_points])
    areas = np.hstack([inner_areas, outer_areas])
    cameras = scenes.cameras[:, view]
    camera_directions = stack_components(normalized[..., 0], normalized[..., 1], 1.0)
    directions = rotate(invert(cameras.camera_from_world), camera_directions)

    depth = np.full(areas.shape, np.inf)
    for hits in cast_rays(world, scenes, view, directions, parts, active=areas > 0):
        depth[hits.rays] = np.minimum(depth[hits.rays], hits.distance)
    is_on_silhouette = np.isfinite(depth)

    pixels, unit_depth = project(camera_directions, np.eye(4), cameras.K, cameras.distortion)
    is_visible = is_on_silhouette & in_frame(pixels, unit_depth, world.spec.image.width, world.spec.image.height)
    other_parts = [part for part in _occluders(world) if part not in parts]
    for hits in cast_rays(world, scenes, view, directions, other_parts, active=is_visible.copy()):
        is_visible[hits.rays] &= hits.distance >= depth[hits.rays] - _DEPTH_TOLERANCE
    return (areas * is_visible).sum(axis=1) / np.maximum((areas * is_on_silhouette).sum(axis=1), _TINY)
