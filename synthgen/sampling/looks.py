"""Draws materials, lights and backgrounds."""

import numpy as np

from synthgen.geometry.transforms import vectors
from synthgen.sampling.draws import Draws
from synthgen.sampling.scene import Lights, Materials
from synthgen.sampling.world import World

_NEARLY_PLAIN = 0.12  # the most contrast that a texture keeps in a plain scene
_WAVELENGTHS = np.array([610e-9, 550e-9, 465e-9])
_PLANCK = 1.4388e-2  # the second radiation constant, in metre kelvins


def black_body(kelvin: np.ndarray) -> np.ndarray:
    """(..., 3) linear RGB with a green of 1, and white at 6500 K."""
    radiance = np.expm1(_PLANCK / (_WAVELENGTHS * 6500)) / np.expm1(_PLANCK / (_WAVELENGTHS * kelvin[..., None]))
    return radiance / radiance[..., 1:2]


def _from_hsv(hue: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    pure = np.clip(np.abs((hue[..., None] * 6 + [0, 4, 2]) % 6 - 3) - 1, 0, 1)
    return value[..., None] * (1 + saturation[..., None] * (pure - 1))


def draw_materials(world: World, draws: Draws, indices: np.ndarray) -> Materials:
    groups = [part.group for part in world.parts]
    drawn = [_group(world, draws.under(f"material {g}"), indices, g, groups.count(g)) for g in dict.fromkeys(groups)]
    materials = Materials(**{k: np.concatenate([vars(m)[k] for m in drawn], axis=1) for k in vars(drawn[0])})

    spec, mood = world.spec.textures, draws.uniform("mood")
    faint = mood < draws.get(spec, "low_contrast_scenes")
    plain = faint | (1 - mood < draws.get(spec, "plain_scenes"))
    materials.contrast[plain] *= _NEARLY_PLAIN
    shared = _from_hsv(draws.uniform("hue"), 0.25 * draws.uniform("saturation"), 0.45 + 0.4 * draws.uniform("value"))
    materials.color[faint] = 0.8 * shared[faint, None] + 0.2 * materials.color[faint]
    materials.tint[faint] = 0.8 + 0.2 * materials.tint[faint]
    return materials


def _group(world: World, draws: Draws, indices: np.ndarray, group: str, count: int) -> Materials:
    """The materials of `count` parts that share a key in the spec."""
    spec = world.spec.material(group)
    brightness = draws.get(spec, "brightness", count)
    tint = _from_hsv(draws.uniform("tint", count), draws.get(spec, "tint", count), brightness)
    fate = draws.uniform("fate")
    kept, jittered = fate < draws.get(spec, "keep"), 1 - fate < draws.get(spec, "jitter")
    materials = Materials(
        texture=world.textures.draw(draws, indices, "texture", count),
        tile=draws.get(spec, "tile_m", count),
        rotation=draws.get(spec, "rotation_deg", count),
        shift=draws.uniform("shift", 2 * count).reshape(-1, count, 2),
        contrast=draws.get(spec, "contrast", count),
        color=_from_hsv(
            spec.hue_deg.quantile(draws.uniform("hue", count)) / 360,
            draws.get(spec, "saturation", count),
            draws.get(spec, "value", count),
        ),
        tint=np.where(kept[:, None, None], 1.0, tint),
        specular=draws.get(spec, "specular", count),
        roughness=draws.get(spec, "roughness", count),
        own=np.repeat((kept | jittered)[:, None], count, axis=1),
    )
    source = np.arange(count) * (draws.uniform("each") < draws.get(spec, "each_link"))[:, None]
    return materials[np.arange(len(draws))[:, None], source]


def draw_lights(world: World, draws: Draws) -> Lights:
    directions, colors, softness = [], [], []
    for name, light in world.spec.lights.items():
        own = draws.under(f"light {name}")
        azimuth, elevation = own.get(light, "azimuth_deg"), own.get(light, "elevation_deg")
        level = np.cos(elevation)
        directions.append(vectors(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)))
        colors.append(black_body(own.get(light, "temperature_k")) * own.get(light, "strength")[:, None])
        softness.append(own.get(light, "softness_deg"))
    ambient = world.spec.ambient
    return Lights(
        direction=np.stack(directions, axis=1),
        color=np.stack(colors, axis=1),
        softness=np.stack(softness, axis=1),
        ambient=black_body(draws.get(ambient, "temperature_k")) * draws.get(ambient, "strength")[:, None],
        ambient_heading=2 * np.pi * draws.uniform("ambient heading"),
        panorama=draws.uniform("panorama"),
    )


def draw_backgrounds(world: World, draws: Draws, indices: np.ndarray) -> np.ndarray:
    if not world.backgrounds:
        return np.full(len(draws), -1)
    shown = draws.uniform("has background") < draws.get(world.spec.backgrounds, "share")
    return np.where(shown, world.backgrounds.draw(draws, indices, "background", 1)[:, 0], -1)
