"""Packs the uniform blocks of glsl/blocks.glsl, member by member, for many views at once."""

import numpy as np

from synthgen.geometry.transforms import stack_components, unit
from synthgen.render.raster.shadows import ShadowMaps
from synthgen.sampling.scene import Lights, Scene
from synthgen.sampling.world import World
from synthgen.spec.model import MAX_LIGHTS

VIEW_FLOATS = 116  # in the View block
PART_FLOATS = 44  # in the Part block

_AMBIENT_SLOPE = 1.6  # The tangent of the elevation, 58 degrees, from which most ambient light comes.
# The range of Blinn's exponent. Highlights are computed at the vertices, and a sharper one would fall between them.
_MIN_EXPONENT = 2
_MAX_EXPONENT = 250
# A highlight gets brighter as it narrows, up to a limit that keeps it from burning out.
_BASE_HIGHLIGHT = 0.1
_EXPONENT_PER_HIGHLIGHT = 60
_MAX_HIGHLIGHT = 1.6


def pack_view_blocks(
    *,
    clip_from_world: np.ndarray,
    camera_from_world: np.ndarray,
    world_from_camera: np.ndarray,
    lights: Lights,
    shadow_maps: ShadowMaps,
    size: tuple[int, int],
    shadow_side: int,
) -> np.ndarray:
    """Return the (n, VIEW_FLOATS) float32 View blocks of n views. The matrices are (n, 4, 4)."""
    count = len(clip_from_world)
    # The support is the plane z = 0, so the rows and columns for x, y and w are a homography.
    clip_from_support = clip_from_world[:, [0, 1, 3]][:, :, [0, 1, 3]]
    support_from_clip = np.zeros((count, 4, 4))
    support_from_clip[:, :3, :3] = np.linalg.inv(clip_from_support)
    heading = lights.ambient_heading
    ambient_direction = unit(stack_components(np.cos(heading), np.sin(heading), _AMBIENT_SLOPE))
    members = [
        _column_major(clip_from_world),
        _column_major(shadow_maps.shadow_from_world),
        _column_major(camera_from_world),
        _column_major(support_from_clip),
        world_from_camera[:, :, 3],
        _light_array(lights.direction),
        _light_array(lights.color),
        _vec4(lights.ambient),
        _vec4(ambient_direction),
        np.tile([*size, 0, 0], (count, 1)),
        stack_components(shadow_maps.texel_size, 1 / shadow_side, shadow_maps.blur, shadow_maps.spread),
    ]
    return _concatenate(members, (count,))


def pack_part_blocks(world: World, scenes: Scene, world_from_part: np.ndarray) -> np.ndarray:
    """Return the (n, P, PART_FLOATS) float32 Part blocks of n scenes, whose parts have these (n, P, 4, 4) poses."""
    materials = scenes.materials
    mask_ids = world.part_names.ids(scenes.shape)
    cosine = np.cos(materials.rotation) / materials.tile
    sine = np.sin(materials.rotation) / materials.tile

    contrast = np.where(materials.own, 1.0, materials.contrast)[..., None]
    gain = materials.tint * contrast
    offset = materials.tint * materials.color * (1 - contrast)
    # The usual conversion from a microfacet roughness to Blinn's exponent.
    exponent = np.clip(2 / materials.roughness**4 - 2, _MIN_EXPONENT, _MAX_EXPONENT)
    highlight = materials.specular * np.minimum(_BASE_HIGHLIGHT + exponent / _EXPONENT_PER_HIGHLIGHT, _MAX_HIGHLIGHT)

    members = [
        _column_major(world_from_part),
        _vec4(scenes.scale, mask_ids),
        stack_components(cosine, -sine, sine, cosine),
        stack_components(materials.shift[..., 0], materials.shift[..., 1], 0.0, 0.0),
        _vec4(gain, highlight**0.25),
        _vec4(offset, exponent),
        _vec4(world.bounds[scenes.shape, 0]),
        _vec4(world.inverse_extents[scenes.shape]),
    ]
    return _concatenate(members, scenes.shape.shape)


def _column_major(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def _vec4(xyz: np.ndarray, w: np.ndarray | float = 0.0) -> np.ndarray:
    return stack_components(xyz[..., 0], xyz[..., 1], xyz[..., 2], w)


def _light_array(values: np.ndarray) -> np.ndarray:
    """Pad (n, L, 3) values with zeros to (n, MOST_LIGHTS, 4)."""
    count, lights, _ = values.shape
    padded = np.zeros((count, MAX_LIGHTS, 4))
    padded[:, :lights, :3] = values
    return padded


def _concatenate(members: list[np.ndarray], leading_shape: tuple[int, ...]) -> np.ndarray:
    flat = [member.reshape(*leading_shape, -1) for member in members]
    return np.concatenate(flat, axis=-1, dtype=np.float32)
