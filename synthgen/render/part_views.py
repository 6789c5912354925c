"""Where the parts of scenes lie before a camera. Drawing the geometry buffers and casting rays both start from this."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, rays
from synthgen.geometry.transforms import box_corners, transform_points
from synthgen.render import lens
from synthgen.sampling.scene import Arrays, Scene
from synthgen.sampling.world import World


@dataclass
class PartViews(Arrays):
    """The P parts of a scene in one view. For a batch of scenes, every array has one more leading axis."""

    shape: np.ndarray  # (P,) index into the world's shapes
    ids: np.ndarray  # (P,) in the mask
    scale: np.ndarray  # (P, 3)
    camera_from_part: np.ndarray  # (P, 4, 4)
    corners: np.ndarray  # (P, 8, 3) of the bounding boxes, in the camera's frame
    # (P, 2, 2) the lowest and the highest x and y of the camera's rays (x, y, 1) that may meet the bounding box
    ray_bounds: np.ndarray
    in_view: np.ndarray  # (P,) bool
    is_cut: np.ndarray  # (P,) whether the near plane may cut the part open


def view_parts(world: World, scenes: Scene, view: int, canvas_K: np.ndarray) -> PartViews:
    """Return one view of each of n scenes. `canvas_K` is its (n, 3, 3) share of `lens.canvas_intrinsics`."""
    camera_from_part = scenes.cameras.camera_from_world[:, view, None] @ scenes.world_from_part[:, view]
    corners = transform_points(camera_from_part, box_corners(world.bounds[scenes.shape] * scenes.scale[:, :, None]))
    xy = corners[..., :2]
    depths = corners[..., 2:]

    canvas_rays = rays(image_corners(*lens.canvas_size(world.spec)), canvas_K)[..., :2]
    field_low = canvas_rays.min(axis=1, keepdims=True)
    field_high = canvas_rays.max(axis=1, keepdims=True)
    is_before_field = (xy < field_low[:, None] * depths).all(axis=2)
    is_past_field = (xy > field_high[:, None] * depths).all(axis=2)
    in_frustum = ~(is_before_field | is_past_field).any(axis=2) & (depths.max(axis=(2, 3)) > NEAR)

    # A box that reaches behind the camera can cover any pixel.
    is_wholly_ahead = depths.min(axis=2) > NEAR
    projected = xy / depths.clip(NEAR)
    low = np.where(is_wholly_ahead, projected.min(axis=2), -np.inf).clip(field_low, field_high)
    high = np.where(is_wholly_ahead, projected.max(axis=2), np.inf).clip(field_low, field_high)
    return PartViews(
        shape=scenes.shape,
        ids=world.part_names.ids(scenes.shape),
        scale=scenes.scale,
        camera_from_part=camera_from_part,
        corners=corners,
        ray_bounds=np.stack([low, high], axis=2),
        in_view=(scenes.shape >= 0) & in_frustum,
        is_cut=world.cut_parts(depths[..., 0]),
    )
