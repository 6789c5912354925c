"""Works out, for many views at once, how each part gets into the geometry buffers."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.camera import NEAR, max_lens_curvature, valid_radius
from synthgen.render.part_views import PartViews, view_parts
from synthgen.sampling.scene import SUPPORT, Scene
from synthgen.sampling.world import World

# The lens moves vertices, and the edges between them stay straight. They are kept so short that none of their points
# is further than this from its true place. Across an edge, which is what shows in a mask, it is about a third of this.
_MAX_LENS_ERROR_PX = 0.02
_IMAGE_MARGIN = 0.05  # At z = 1. A face that reaches into the image through a strong lens is smaller than this.
_MIN_CELLS = 0.25  # Along an axis. Telling fewer apart would only multiply the meshes that are kept.
_NEAR_PLANE_SHARE = 0.1  # Of the distance to the nearest thing. A far near plane keeps the depth test fine.
_BEHIND_ALL = 1e6  # Metres. A sort key beyond the depth of any thing.


@dataclass
class LabelPlan:
    """For n views of scenes with P parts."""

    parts: PartViews
    order: list[list[int]]  # the parts in each view, nearest first and the room last
    camera_from_cube: np.ndarray  # (n, P, 16) column by column, from the unit cube that each mesh is stretched to fill
    near: list[float]  # (n,) metres to the near plane
    box_pixels: list[list[float]]  # (n, P) about how many pixels lie in the rectangle around each part
    pixels_per_unit: list[list[float]]  # (n, P) the most pixels that a unit of its shape spans, before the lens
    is_ahead: list[list[bool]]  # (n, P) whether the part lies wholly beyond the near plane
    follows_lens: list[list[bool]]  # (n, P) whether the part can be drawn through the lens
    cells: np.ndarray  # (n, P, 3) how many of the longest allowed edges lie along each side of the unit cube


def plan_labels(world: World, scenes: Scene, view: int, canvas_K: np.ndarray) -> LabelPlan:
    """Plan one view of each of n scenes. `canvas_K` is its (n, 3, 3) share of `lens.canvas_intrinsics`."""
    parts = view_parts(world, scenes, view, canvas_K)
    cameras = scenes.cameras[:, view]
    focal = cameras.K[:, [0, 1], [0, 1]].max(axis=1, keepdims=True)
    depths = parts.corners[..., 2]
    min_depth = depths.min(axis=2).clip(NEAR)
    is_room = np.array([part.group in ("walls", "floor", "table") for part in world.parts])

    # The world lists walls, floor and table from the outside in. Subtracting the index draws them from the inside out.
    keys = np.where(is_room, _BEHIND_ALL - np.arange(len(is_room)), depths.mean(axis=2))
    orders = np.argsort(keys, axis=1, kind="stable")
    support = parts.camera_from_part[:, SUPPORT]
    camera_height = -(support[:, :3, 2] * support[:, :3, 3]).sum(axis=1)
    clearance = np.minimum(np.where(parts.in_view & ~is_room, min_depth, np.inf).min(axis=1), camera_height)
    box_pixels = np.ptp(parts.ray_bounds, axis=2).prod(axis=2) * focal**2

    bounds = world.bounds[scenes.shape]
    extent = bounds[:, :, 1] - bounds[:, :, 0]
    radius = (np.hypot(parts.corners[..., 0], parts.corners[..., 1]) / depths.clip(NEAR)).max(axis=2)
    is_ahead = min_depth > NEAR
    follows_lens = is_ahead & (radius < valid_radius(cameras.distortion))
    follows_lens[:, world.room_parts] = False
    foreshortening = np.sqrt(1 + radius**2) / min_depth  # The most that a metre spans at z = 1.
    # Faces outside the image need only stay there.
    radius_in_image = np.linalg.norm(np.abs(parts.ray_bounds).max(axis=2), axis=2)
    curvature = max_lens_curvature(cameras.distortion, np.minimum(radius, radius_in_image + _IMAGE_MARGIN))
    edges_per_metre = np.sqrt(focal * curvature / (8 * _MAX_LENS_ERROR_PX)) * foreshortening
    cells = extent * _power_of_two_above(scenes.scale * edges_per_metre[..., None])

    return LabelPlan(
        parts=parts,
        order=[order[in_view[order]].tolist() for order, in_view in zip(orders, parts.in_view, strict=True)],
        camera_from_cube=_camera_from_cube(parts, bounds[:, :, 0], extent),
        near=np.maximum(_NEAR_PLANE_SHARE * clearance, NEAR).tolist(),
        box_pixels=box_pixels.tolist(),
        pixels_per_unit=(focal * foreshortening * scenes.scale.max(axis=2)).tolist(),
        is_ahead=is_ahead.tolist(),
        follows_lens=follows_lens.tolist(),
        cells=cells.clip(_MIN_CELLS),
    )


def _power_of_two_above(values: np.ndarray) -> np.ndarray:
    _, exponents = np.frexp(values)
    return np.ldexp(np.sign(values), exponents)


def _camera_from_cube(parts: PartViews, low: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return (n, P, 16) float32 matrices for shapes whose bounds have these (n, P, 3) lower corners and sizes."""
    part_from_cube = np.zeros_like(parts.camera_from_part)
    # A flat shape lies in one side of the cube. Any thickness will do for the rest but 0, which leaves no normal.
    part_from_cube[..., [0, 1, 2], [0, 1, 2]] = np.where(extent > 0, extent, 1) * parts.scale
    part_from_cube[..., :3, 3] = low * parts.scale
    part_from_cube[..., 3, 3] = 1
    columns = (parts.camera_from_part @ part_from_cube).swapaxes(2, 3)
    return columns.reshape(*parts.shape.shape, 16).astype(np.float32)
