"""The randomized values of scenes, by name and in a preset's units, for a dataset's report."""

import numpy as np

from synthgen.geometry.transforms import bearing, heading, invert, length
from synthgen.sampling.looks import black_body
from synthgen.sampling.scene import Scene
from synthgen.sampling.visibility import centres
from synthgen.sampling.world import World

RECORDED_SCENES = 4000  # scenes are drawn alike, so a dataset's first ones speak for the rest
_KELVIN = np.geomspace(1500, 20000, 200)


def drawn_values(world: World, scenes: Scene) -> dict[str, list[float]]:
    """After rejection, and for the first view. Names are `section: value`."""
    sections = {"camera": _camera(world, scenes), "room": _room(scenes), "light": _light(world, scenes)}
    sections["robot"] = _robot(world, scenes)
    for group in dict.fromkeys(part.group for part in world.parts):
        parts = [i for i, part in enumerate(world.parts) if part.group == group]
        if group in world.spec.objects | world.spec.distractors:
            sections[group] = _thing(world, scenes, parts)
        m = scenes.materials[:, parts[0]]
        looks = {"texture": m.texture, "tile (m)": m.tile, "rotation (deg)": np.degrees(m.rotation)}
        looks |= {"contrast": m.contrast, "brightness": m.tint.max(axis=1), "tint": _saturation(m.tint)}
        looks |= {"value": m.color.max(axis=1), "saturation": _saturation(m.color), "specular": m.specular}
        sections[f"{group} material"] = looks | {"roughness": m.roughness, "own look": m.own}
    return {
        f"{section}: {name}": np.round(column.astype(float), 4).tolist()
        for section, columns in sections.items()
        for name, column in columns.items()
    }


def _saturation(color: np.ndarray) -> np.ndarray:
    return np.ptp(color, axis=1) / np.maximum(color.max(axis=1), 1e-9)


def _kelvin(color: np.ndarray) -> np.ndarray:
    known = black_body(_KELVIN)
    return np.interp(color[:, 2] / np.maximum(color[:, 0], 1e-9), known[:, 2] / known[:, 0], _KELVIN)


def _bearing(vector: np.ndarray) -> np.ndarray:
    return np.degrees(bearing(vector)) % 360


def _camera(world: World, scenes: Scene) -> dict[str, np.ndarray]:
    c = scenes.cameras[:, 0]
    pose = invert(c.camera_from_world)
    eye, pitch = pose[:, :3, 3], np.arcsin(pose[:, 2, 2].clip(-1, 1))
    values = {"radius (m)": np.hypot(eye[:, 0], eye[:, 1]), "azimuth (deg)": _bearing(eye), "height (m)": eye[:, 2]}
    values |= {"pitch (deg)": np.degrees(pitch), "roll (deg)": np.degrees(np.arctan2(-pose[:, 2, 0], -pose[:, 2, 1]))}
    values |= {"focal length (px)": c.K[:, 0, 0], "cx (px)": c.K[:, 0, 2], "cy (px)": c.K[:, 1, 2]}
    values |= dict(zip(("k1", "k2", "p1", "p2", "k3"), c.distortion.T, strict=True))
    values |= {"exposure (EV)": np.log2(c.gain)[:, 1], "white balance (K)": _kelvin(1 / c.gain)}
    values |= {"vignetting": c.vignetting, "blur (px)": c.blur, "noise": c.noise, "JPEG quality": c.quality}
    return values | {"has a background": scenes.background >= 0}


def _room(scenes: Scene) -> dict[str, np.ndarray]:
    walls = scenes.part("walls")
    base = invert(scenes.world_from_part[:, 0, walls])
    values = {"size (m)": scenes.scale[:, walls, 0], "height (m)": scenes.scale[:, walls, 2]}
    values |= {"base x (m)": base[:, 0, 3], "base y (m)": base[:, 1, 3], "base heading (deg)": _bearing(base[:, :, 0])}
    if "table" in scenes.names:
        values |= {f"table {side} (m)": scenes.scale[:, -1, i] for i, side in enumerate(("length", "width", "height"))}
    return values


def _light(world: World, scenes: Scene) -> dict[str, np.ndarray]:
    lights = scenes.lights
    values = {"ambient strength": lights.ambient[:, 1], "ambient temperature (K)": _kelvin(lights.ambient)}
    for i, name in enumerate(world.spec.lights):
        values[f"{name} azimuth (deg)"] = _bearing(lights.direction[:, i])
        values[f"{name} elevation (deg)"] = np.degrees(
            np.arcsin(lights.direction[:, i, 2] / length(lights.direction[:, i]))
        )
        values[f"{name} strength"] = lights.color[:, i, 1]
        values[f"{name} temperature (K)"] = _kelvin(lights.color[:, i])
        values[f"{name} softness (deg)"] = np.degrees(lights.softness[:, i])
    return values


def _robot(world: World, scenes: Scene) -> dict[str, np.ndarray]:
    values = {}
    for joint, column in zip(world.arm.body.joints, scenes.joints[:, 0].T, strict=True):
        values[f"{joint.name} ({'mm' if joint.slides else 'deg'})"] = (
            column * 1000 if joint.slides else np.degrees(column)
        )
    tip = world.world_from_link(scenes.joints[:, 0])[:, -1]
    values |= {f"tip {axis} (m)": tip[:, i, 3] for i, axis in enumerate("xyz")}
    return values | {"tip heading (deg)": np.degrees(heading(tip)) % 360}


def _thing(world: World, scenes: Scene, parts: list[int]) -> dict[str, np.ndarray]:
    part, present = parts[0], scenes[scenes.shape[:, parts[0]] >= 0]
    size = np.ptp(world.bounds[present.shape[:, part]], axis=1) * present.scale[:, part]
    pose, place = present.world_from_part[:, 0, part], centres(world, present, 0, part)
    values = {"count": (scenes.shape[:, parts] >= 0).sum(axis=1)}
    values |= {f"size {axis} (mm)": 1000 * size[:, i] for i, axis in enumerate("xyz")}
    values |= {f"{axis} (m)": place[:, i] for i, axis in enumerate("xyz")}
    tilt = np.degrees(np.arccos(pose[:, 2, 2].clip(-1, 1)))
    return values | {"heading (deg)": _bearing(pose[:, :, 0]), "tilt of z (deg)": tilt}
