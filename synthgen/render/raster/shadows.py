"""Fits each view's shadow map to the shadows that its camera can see.

Only the first light casts shadows. Its map is a view along the z axis of the light's frame. For a lamp that frame is
in perspective, with true lengths at the lights' focus, so that rays are parallel in it as a sun's are.
Boxes here are pairs of low and high corners, along the axes of that frame.
"""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.transforms import dot, rigid_transform, rotate, transform_points, unit
from synthgen.sampling.scene import Lights

# Both are for a robot's cell, or for objects that are 100 mm across. Without a robot they follow the objects' size.
FULLY_SOFT_DISTANCE = 0.25  # Metres from the support, at which a caster's shadow is as blurred as it gets.
CONTACT_HEIGHT = 0.006  # Metres. A surface this close to the support darkens it all around.
# Texels across one texel of the blurred map. Both are even, so that the blur's taps lie between texels.
NARROW_BLUR = 2
_WIDE_BLUR = 4
_WIDE_PENUMBRA_TEXELS = 6  # A penumbra wider than this gets the wide blur.

# A texel's size in pixels, at the distance of what the camera looks at. Larger texels are quicker to draw, and a soft
# light hides them. Within these limits, a penumbra is _TEXELS_PER_PENUMBRA wide.
_MIN_TEXEL_PX = 1.5
_MAX_TEXEL_PX = 2.4
_TEXELS_PER_PENUMBRA = 5
_MARGIN_BLURS = 2.5  # Blurred texels that stay empty on each side, since lookups outside the map find its border.
_DEPTH_MARGIN = 0.01  # Metres before the first caster and behind the last, so that none is clipped.
# The lookups on a part's surface are a tenth of the penumbra apart, within limits in texels. Closer ones would show
# the texels, and wider ones would show as separate shadows.
_SPREADS_PER_PENUMBRA = 10
_MIN_SPREAD = 0.4
_MAX_SPREAD = 0.9
# Texels across the blurred map. The upper limit bounds its memory.
_MIN_BLURRED_SIDE = 128
_MAX_BLURRED_SIDE = 2048
# A lamp's map leaves out what is nearer than this share of the way to the focus, and what is farther to the side than
# this many times that way.
_MIN_LAMP_SHARE = 0.2
_MAX_LAMP_SLOPE = 3
_FAR = 50.0  # Metres. It stands for infinity.

_Box = tuple[np.ndarray, np.ndarray]


@dataclass
class ShadowMaps:
    """For n views of scenes with P parts."""

    shadow_from_world: np.ndarray  # (n, 4, 4) to texels in x and y and a depth in [0, 1], all times w
    size: np.ndarray  # (n, 2) texels in use
    texel_size: np.ndarray  # (n,) metres
    depth_range: np.ndarray  # (n,) metres from a depth of 0 to one of 1
    blur: np.ndarray  # (n,) texels across one texel of the blurred map
    spread: np.ndarray  # (n,) texels between the lookups on a surface
    casts: np.ndarray  # (n, P) whether each part reaches into the map


def shadow_map_side(canvas_size: tuple[int, int]) -> int:
    """Return the side of the shadow map in texels: an eighth more than the canvas' longer side, within limits."""
    return int(np.clip(9 * max(canvas_size) // 16, _MIN_BLURRED_SIDE, _MAX_BLURRED_SIDE)) * NARROW_BLUR


def fit_shadow_maps(
    *,
    corners: np.ndarray,
    can_cast: np.ndarray,
    in_view: np.ndarray,
    is_subject: np.ndarray | None,
    world_from_camera: np.ndarray,
    frustum_edges: np.ndarray,
    pixel_size: np.ndarray,
    lights: Lights,
    scene_size: np.ndarray,
    side: int,
) -> ShadowMaps:
    """Return the smallest maps that hold every shadow that n cameras can see. All vectors are in the world.

    corners        (n, P, 8, 3) of the parts' bounding boxes
    can_cast       (n, P) whether each part casts and receives shadows
    in_view        (n, P)
    is_subject     (n, P) if given, the map stays sharp on these parts, and leaves out what is far from them
    frustum_edges  (n, 4, 3) the rays through the image's corners, at a depth of 1
    pixel_size     (n,) metres, at the distance of what the camera looks at
    scene_size     (n,) the factor on FULLY_SOFT_DISTANCE
    side           of the whole map, in texels
    """
    light_from_world = _light_frame(world_from_camera, lights)
    part_low, part_high = _bound(light_from_world, corners)
    penumbra = FULLY_SOFT_DISTANCE * scene_size * np.tan(lights.softness[:, 0])

    # Shadows are seen on the pieces of parts that lie within the frustum, and on the support.
    slab_low, slab_high = _bound(light_from_world, _frustum_slabs(corners, world_from_camera, frustum_edges))
    low, high = _union(can_cast & in_view, np.maximum(part_low, slab_low), np.minimum(part_high, slab_high))
    support_low, support_high = _bound(light_from_world, _footprint(world_from_camera, frustum_edges))
    low = np.minimum(low, support_low) - penumbra[:, None]
    high = np.maximum(high, support_high) + penumbra[:, None]

    # Of that region, the map needs only what lies under a caster.
    overlaps = (part_low < high[:, None]) & (part_high > low[:, None])
    casts = can_cast & overlaps[..., :2].all(axis=-1)
    caster_low, caster_high = _union(casts, part_low, part_high)
    low = np.maximum(low, caster_low)
    high = np.minimum(high, caster_high)
    usable_side = side - 2 * _MARGIN_BLURS * _WIDE_BLUR
    if is_subject is not None:
        subject_low, subject_high = _union(is_subject, part_low, part_high)
        slack = np.maximum(usable_side * _MAX_TEXEL_PX * pixel_size[:, None] - (subject_high - subject_low), 0)
        low = np.maximum(low, subject_low - slack)
        high = np.minimum(high, subject_high + slack)
    extent = np.maximum(high - low, 0)[:, :2]

    texel_size = np.clip(penumbra / _TEXELS_PER_PENUMBRA, _MIN_TEXEL_PX * pixel_size, _MAX_TEXEL_PX * pixel_size)
    texel_size = np.maximum(texel_size, extent.max(axis=1) / usable_side)
    blur = np.where(penumbra > _WIDE_PENUMBRA_TEXELS * texel_size, _WIDE_BLUR, NARROW_BLUR)
    margin = _MARGIN_BLURS * blur[:, None]

    origin = np.column_stack([low[:, :2] - margin * texel_size[:, None], caster_low[:, 2] - _DEPTH_MARGIN])
    depth_range = np.maximum(caster_high[:, 2] - origin[:, 2] + _DEPTH_MARGIN, _DEPTH_MARGIN)
    scale = np.column_stack([1 / texel_size, 1 / texel_size, 1 / depth_range])
    shadow_from_light = rigid_transform(scale[:, None] * np.eye(3), -origin * scale)
    return ShadowMaps(
        shadow_from_world=shadow_from_light @ light_from_world,
        size=np.minimum(np.ceil(extent / texel_size[:, None] + 2 * margin), side).astype(int),
        texel_size=texel_size,
        depth_range=depth_range,
        blur=blur,
        spread=np.clip(penumbra / (_SPREADS_PER_PENUMBRA * texel_size), _MIN_SPREAD, _MAX_SPREAD),
        casts=casts,
    )


def _light_frame(world_from_camera: np.ndarray, lights: Lights) -> np.ndarray:
    """Return (n, 4, 4) `light_from_world`. With y along the view, a slanted camera's footprint fills the map best."""
    to_light = lights.direction[:, 0]
    right = world_from_camera[:, :3, 0]
    forward = world_from_camera[:, :3, 2]
    # The trace of `right` decides where the camera looks exactly along the light.
    x_axis = unit(np.cross(forward, to_light) + 1e-6 * right)
    light_from_world = rigid_transform(np.stack([x_axis, np.cross(x_axis, to_light), -to_light], axis=1))
    light_from_world[:, :3, 3] = -rotate(light_from_world, lights.focus[:, None])[:, 0]
    distance = lights.distance[:, :1]  # It is 0 for a sun.
    nearness = np.divide(1, distance, out=np.zeros_like(distance), where=distance > 0)
    light_from_world[:, 3] += nearness * light_from_world[:, 2]
    return light_from_world


def _bound(light_from_world: np.ndarray, points: np.ndarray) -> _Box:
    """Return the (n, ..., 3) boxes around (n, ..., k, 3) points of the world."""
    in_light = transform_points(light_from_world, points.reshape(len(points), -1, 3))
    nearness = np.linalg.norm(light_from_world[:, None, 3:, :3], axis=-1)
    if nearness.any():
        distance = 1 / np.maximum(nearness, 1e-9)
        in_light[..., 2:] = np.maximum(in_light[..., 2:], (_MIN_LAMP_SHARE - 1) * distance)
        in_light /= 1 + nearness * in_light[..., 2:]
        in_light[..., :2] = in_light[..., :2].clip(-_MAX_LAMP_SLOPE * distance, _MAX_LAMP_SLOPE * distance)
    in_light = in_light.reshape(points.shape)
    return in_light.min(axis=-2), in_light.max(axis=-2)


def _union(selected: np.ndarray, low: np.ndarray, high: np.ndarray) -> _Box:
    """Return the (n, 3) box around the (n, P) selected ones of (n, P, 3) boxes. Around none, it is inside out."""
    union_low = np.where(selected[..., None], low, _FAR).min(axis=1)
    union_high = np.where(selected[..., None], high, -_FAR).max(axis=1)
    return union_low, union_high


def _frustum_slabs(corners: np.ndarray, world_from_camera: np.ndarray, frustum_edges: np.ndarray) -> np.ndarray:
    """Return (n, P, 8, 3): the corners of the frustum's slice between each part's least and greatest depth."""
    camera_position = world_from_camera[:, None, None, :3, 3]
    forward = world_from_camera[:, None, None, :3, 2]
    depths = dot(corners - camera_position, forward)
    depth_range = np.stack([depths.min(axis=2).clip(0), depths.max(axis=2)], axis=2)
    offsets = depth_range[..., None, None] * frustum_edges[:, None, None]
    return camera_position + offsets.reshape(corners.shape)


def _footprint(world_from_camera: np.ndarray, frustum_edges: np.ndarray) -> np.ndarray:
    """Return (n, 4, 3): where the frustum's edges meet the support. An edge above the horizon ends at _FAR."""
    camera_position = world_from_camera[:, :3, 3]
    descent = np.maximum(-frustum_edges[..., 2], 1e-9)
    depths = np.minimum(camera_position[:, 2:] / descent, _FAR)
    return (camera_position[:, None] + frustum_edges * depths[..., None]) * [1, 1, 0]
