"""Draws the materials, lights and backgrounds of a batch of scenes."""

import numpy as np

from synthgen.geometry.transforms import stack_components
from synthgen.sampling.colors import draw_plain_colors, hsv_to_rgb
from synthgen.sampling.draws import Draws
from synthgen.sampling.finishes import apply_finishes
from synthgen.sampling.scene import ABSENT, Lights, Materials, Scene
from synthgen.sampling.textures import section_of
from synthgen.sampling.world import World

_PLAIN_CONTRAST = 0.12  # The share of its contrast that a texture keeps in a plain scene, so that it barely shows.
_RGB_WAVELENGTHS = np.array([610e-9, 550e-9, 465e-9])  # Metres. One wavelength stands for each channel.
_SECOND_RADIATION_CONSTANT = 1.4388e-2  # Metre kelvins, in Planck's law.
_WHITE_KELVIN = 6500  # Daylight, which is sRGB's white.


def black_body_color(kelvin: np.ndarray) -> np.ndarray:
    """Return the (..., 3) linear RGB of light at these temperatures. Green is always 1, and 6500 K is white."""
    at_white = np.expm1(_SECOND_RADIATION_CONSTANT / (_RGB_WAVELENGTHS * _WHITE_KELVIN))
    at_kelvin = np.expm1(_SECOND_RADIATION_CONSTANT / (_RGB_WAVELENGTHS * kelvin[..., None]))
    radiance = at_white / at_kelvin
    return radiance / radiance[..., 1:2]


def draw_materials(world: World, draws: Draws, scene_indices: np.ndarray) -> Materials:
    """Draw the material of every part in each scene."""
    part_groups = [part.group for part in world.parts]
    by_group = []
    for group in dict.fromkeys(part_groups):
        group_draws = draws.fork(f"material {group}")
        by_group.append(_draw_group_materials(world, group_draws, scene_indices, group, part_groups.count(group)))
    # A group's parts are consecutive, so joining the groups gives the parts in their order.
    fields = {}
    for name in vars(by_group[0]):
        fields[name] = np.concatenate([getattr(materials, name) for materials in by_group], axis=1)
    materials = Materials(**fields)
    _make_some_scenes_plain(world, draws, materials)
    return materials


def fit_to_things(world: World, scenes: Scene, draws: Draws, rows: np.ndarray) -> None:
    """Set what depends on the shapes and the poses in these rows: the finishes, the maps and the lights' focus."""
    if any(material.finish for material in world.spec.materials.values()):
        apply_finishes(world, scenes, draws, rows)
    if world.textures.surfaces:
        _let_maps_decide(world, scenes.materials)
    if any(light.kind != "distant" for light in world.spec.lights.values()):
        scenes.lights.focus[rows] = _middle_of_objects(world, scenes[rows])


def _let_maps_decide(world: World, materials: Materials) -> None:
    """Make a PBR material as rough and as metallic as its maps say, to the extent that its texture shows."""
    shown = materials.contrast * ~materials.own
    for name in ("roughness", "metallic"):
        mapped = [index for index, surface in world.textures.surfaces.items() if name in surface.absolute]
        values = getattr(materials, name)
        values += (1 - values) * shown * np.isin(materials.texture, mapped)
    materials.relief *= np.where(materials.own, 1, materials.contrast)


def _middle_of_objects(world: World, scenes: Scene) -> np.ndarray:
    """Return (n, 3): the mean of the objects' centres in the first view. Without any, the links stand in for them."""
    parts = [slot.part for slot in world.slots if slot.labelled] or list(range(len(world.links)))
    shapes = scenes.shape[:, parts]
    local_centres = world.shape_centres[shapes] * scenes.scale[:, parts]
    poses = scenes.world_from_part[:, 0, parts]
    centres = np.einsum("npij,npj->npi", poses[..., :3, :3], local_centres) + poses[..., :3, 3]
    is_present = (shapes != ABSENT)[..., None]
    return np.where(is_present, centres, 0).sum(axis=1) / np.maximum(is_present.sum(axis=1), 1)


def _make_some_scenes_plain(world: World, draws: Draws, materials: Materials) -> None:
    """Fade all textures in the plain scenes. In the low-contrast scenes, also give all parts nearly one colour."""
    spec = world.spec.textures
    # The two kinds of scene take opposite ends of one random number's range, so that their shares add up.
    lottery = draws.uniform("mood")
    is_low_contrast = lottery < draws.get(spec, "low_contrast_scenes")
    is_plain = is_low_contrast | (1 - lottery < draws.get(spec, "plain_scenes"))
    materials.contrast[is_plain] *= _PLAIN_CONTRAST

    # The common colour is greyish, and neither dark nor white. Each part keeps a fifth of its own colour and tint.
    common_color = hsv_to_rgb(
        hue=draws.uniform("hue"),
        saturation=0.25 * draws.uniform("saturation"),
        value=0.45 + 0.4 * draws.uniform("value"),
    )
    rows = np.flatnonzero(is_low_contrast)
    materials.color[rows] = 0.8 * common_color[rows, None] + 0.2 * materials.color[rows]
    materials.tint[rows] = 0.8 + 0.2 * materials.tint[rows]


def _draw_group_materials(world: World, draws: Draws, scene_indices: np.ndarray, group: str, count: int) -> Materials:
    """Draw the materials of `count` parts that share a key in the spec's `materials`."""
    spec = world.spec.material(group)
    tint = hsv_to_rgb(
        hue=draws.uniform("tint", count),
        saturation=draws.get(spec, "tint", count),
        value=draws.get(spec, "brightness", count),
    )
    # The colours of the group's files are kept as they are, or kept under a tint, or else replaced.
    lottery = draws.uniform("fate")
    is_kept = lottery < draws.get(spec, "keep")
    is_jittered = 1 - lottery < draws.get(spec, "jitter")
    materials = Materials(
        texture=world.textures.draw(draws, scene_indices, "texture", count, section_of(world.spec, spec)),
        tile=draws.get(spec, "tile_m", count),
        rotation=draws.get(spec, "rotation_deg", count),
        shift=draws.uniform("shift", 2 * count).reshape(-1, count, 2),
        contrast=draws.get(spec, "contrast", count),
        color=draw_plain_colors(draws, spec, count),
        tint=np.where(is_kept[:, None, None], 1.0, tint),
        specular=draws.get(spec, "specular", count),
        roughness=draws.get(spec, "roughness", count),
        own=np.repeat((is_kept | is_jittered)[:, None], count, axis=1),
        metallic=draws.get(spec, "metallic", count),
        relief=draws.get(spec, "relief", count),
        transmission=np.zeros((len(draws), count)),
    )
    # In the scenes where the parts do not differ, all take the first part's material.
    parts_differ = draws.uniform("each") < draws.get(spec, "each_link")
    source_part = np.where(parts_differ[:, None], np.arange(count), 0)
    return materials[np.arange(len(draws))[:, None], source_part]


def draw_lights(world: World, draws: Draws) -> Lights:
    """Draw each scene's lights and its ambient light. `fit_to_things` sets their focus."""
    directions = []
    colors = []
    softness = []
    distances = []
    for name, light in world.spec.lights.items():
        light_draws = draws.fork(f"light {name}")
        azimuth = light_draws.get(light, "azimuth_deg")
        elevation = light_draws.get(light, "elevation_deg")
        horizontal = np.cos(elevation)
        directions.append(
            stack_components(horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation))
        )
        color = black_body_color(light_draws.get(light, "temperature_k"))
        colors.append(color * light_draws.get(light, "strength")[:, None])
        softness.append(light_draws.get(light, "softness_deg"))
        distances.append(np.zeros(len(draws)) if light.kind == "distant" else light_draws.get(light, "distance_m"))
    ambient = world.spec.ambient
    return Lights(
        direction=np.stack(directions, axis=1),
        color=np.stack(colors, axis=1),
        softness=np.stack(softness, axis=1),
        ambient=black_body_color(draws.get(ambient, "temperature_k")) * draws.get(ambient, "strength")[:, None],
        ambient_heading=2 * np.pi * draws.uniform("ambient heading"),
        panorama=draws.uniform("panorama"),
        focus=np.zeros((len(draws), 3)),
        distance=np.stack(distances, axis=1),
    )


def draw_backgrounds(world: World, draws: Draws, scene_indices: np.ndarray) -> np.ndarray:
    """Draw (n,) indices into the world's backgrounds, with -1 for the scenes that show their room instead."""
    if not world.backgrounds:
        return np.full(len(draws), ABSENT)
    has_background = draws.uniform("has background") < draws.get(world.spec.backgrounds, "share")
    backgrounds = world.backgrounds.draw(draws, scene_indices, "background", 1)[:, 0]
    return np.where(has_background, backgrounds, ABSENT)
