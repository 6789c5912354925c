"""Packs the uniform blocks of glsl/blocks.glsl, member by member, for many views at once."""

import numpy as np

from synthgen.geometry.transforms import invert, rigid_transform, stack_components, unit
from synthgen.render.raster.shadows import CONTACT_HEIGHT, FULLY_SOFT_DISTANCE, ShadowMaps
from synthgen.sampling.scene import SUPPORT, Lights, Scene
from synthgen.spec.model import MAX_LIGHTS

VIEW_FLOATS = 104  # in the View block
PART_FLOATS = 56  # in the Part block

_AMBIENT_SLOPE = 1.6  # The tangent of the elevation, 58 degrees, from which most ambient light comes.
# The range of Blinn's exponent. Highlights are computed at the vertices, and a sharper one would fall between them.
_MIN_EXPONENT = 2
_MAX_EXPONENT = 250
# A highlight gets brighter as it narrows, up to a limit that keeps it from burning out.
_BASE_HIGHLIGHT = 0.1
_EXPONENT_PER_HIGHLIGHT = 60
_MAX_HIGHLIGHT = 1.6
_GLASS_REFLECTANCE = 0.35  # Of the metal that stands for glass.
_CONTACT_REACH = 0.07  # Metres within which parts shade one another, if the objects are 100 mm across.
_SUPPORT_DEPTH_BIAS = 3e-4  # Of the distance to the camera. What lies flat on the support then stays in front of it.


def pack_view_blocks(
    *,
    clip_from_camera: np.ndarray,
    camera_from_world: np.ndarray,
    K: np.ndarray,
    lights: Lights,
    shadow_maps: ShadowMaps,
    scene_size: np.ndarray,
    object_size: np.ndarray,
    contact_shading: float,
    size: tuple[int, int],
    shadow_side: int,
) -> np.ndarray:
    """Return the (n, VIEW_FLOATS) float32 View blocks of n views. `scene_size` and `object_size` are (n,) factors."""
    count = len(K)
    world_from_camera = invert(camera_from_world)
    heading = lights.ambient_heading
    ambient_direction = unit(stack_components(np.cos(heading), np.sin(heading), _AMBIENT_SLOPE))
    fully_soft_depth = FULLY_SOFT_DISTANCE * scene_size / shadow_maps.depth_range
    contact_strength = contact_shading * _unshadowed_share(lights)

    # The depth buffer holds (1 + a + b / depth) / 2.
    a, b = clip_from_camera[:, 2, 2:].T
    camera_height = world_from_camera[:, 2, 3:]
    support_plane = -(world_from_camera[:, 2:3, :3] @ np.linalg.inv(K))[:, 0] / np.where(
        camera_height, camera_height, 1
    )
    members = [
        _column_major(clip_from_camera @ camera_from_world),
        shadow_maps.shadow_from_world,
        stack_components(shadow_maps.texel_size, 1 / shadow_side, shadow_maps.blur, shadow_maps.spread),
        stack_components(1 / fully_soft_depth, 1 / (CONTACT_HEIGHT * scene_size), 0.0, 0.0),
        world_from_camera[:, :, 3],
        _vec4(lights.focus),
        _light_array(_vec4(lights.direction, lights.distance)),
        _light_array(_vec4(lights.color, lights.softness)),
        _vec4(lights.ambient, np.cos(heading)),
        _vec4(ambient_direction, np.sin(heading)),
        np.tile([*size, *np.divide(1, size)], (count, 1)),
        stack_components(K[:, 0, 0], K[:, 1, 1], _CONTACT_REACH * object_size, contact_strength),
        stack_components(-(1 + a) / b, 2 / b, 0.0, 0.0),
        _vec4(support_plane),
    ]
    return _concatenate(members, (count,))


def pack_part_blocks(scenes: Scene, world_from_part: np.ndarray, shadow_maps: ShadowMaps) -> np.ndarray:
    """Return the (n, P, PART_FLOATS) float32 Part blocks of n scenes, whose parts have these (n, P, 4, 4) poses."""
    materials = scenes.materials
    cosine = np.cos(materials.rotation) / materials.tile
    sine = np.sin(materials.rotation) / materials.tile

    contrast = np.where(materials.own, 1.0, materials.contrast)[..., None]
    tint = materials.tint * np.sqrt(1 - (1 - _GLASS_REFLECTANCE) * materials.transmission)[..., None]
    gain = tint * contrast
    offset = tint * materials.color * (1 - contrast)
    # The usual conversion from a microfacet roughness to Blinn's exponent.
    exponent = np.clip(2 / materials.roughness**4 - 2, _MIN_EXPONENT, _MAX_EXPONENT)
    highlight = materials.specular * np.minimum(_BASE_HIGHLIGHT + exponent / _EXPONENT_PER_HIGHLIGHT, _MAX_HIGHLIGHT)

    world_from_shape = world_from_part * _vec4(scenes.scale, 1.0)[:, :, None]
    clip_scale = stack_components(2 / shadow_maps.size[:, 0], 2 / shadow_maps.size[:, 1], 2.0)
    shadow_clip_from_world = rigid_transform(clip_scale[:, None] * np.eye(3), -1.0) @ shadow_maps.shadow_from_world
    depth_bias = np.zeros(scenes.shape.shape)
    depth_bias[:, SUPPORT] = _SUPPORT_DEPTH_BIAS
    members = [
        _column_major(world_from_part),
        _column_major(shadow_clip_from_world[:, None] @ world_from_shape),
        world_from_shape[:, :, 2],
        _vec4(scenes.scale, depth_bias),
        stack_components(cosine, -sine, sine, cosine),
        stack_components(materials.shift[..., 0], materials.shift[..., 1], 0.0, 0.0),
        _vec4(gain, highlight**0.25),
        _vec4(offset, exponent),
    ]
    return _concatenate(members, scenes.shape.shape)


def _unshadowed_share(lights: Lights) -> np.ndarray:
    """Return (n,): the share of the light in a corner that contact shading can take away.

    It darkens finished pixels. Half the corners lie in the first light's shadow, and there it can take all the light.
    """
    on_support = lights.color.mean(axis=2) * lights.direction[..., 2]
    total = on_support.sum(axis=1) + lights.ambient.mean(axis=1)
    return 1 - 0.5 * on_support[:, 0] / np.maximum(total, 1e-9)


def _column_major(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def _vec4(xyz: np.ndarray, w: np.ndarray | float = 0.0) -> np.ndarray:
    return stack_components(xyz[..., 0], xyz[..., 1], xyz[..., 2], w)


def _light_array(values: np.ndarray) -> np.ndarray:
    """Pad (n, L, 4) values with zeros to (n, MAX_LIGHTS, 4)."""
    count, lights, _ = values.shape
    padded = np.zeros((count, MAX_LIGHTS, 4))
    padded[:, :lights] = values
    return padded


def _concatenate(members: list[np.ndarray], leading_shape: tuple[int, ...]) -> np.ndarray:
    flat = [member.reshape(*leading_shape, -1) for member in members]
    return np.concatenate(flat, axis=-1, dtype=np.float32)
