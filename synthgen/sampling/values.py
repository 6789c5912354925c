"""Reads the randomized values back out of scenes, by name and in a preset's units, for a dataset's report."""

import numpy as np

from synthgen.geometry.transforms import bearing, heading, invert, length
from synthgen.sampling.appearance import black_body_color
from synthgen.sampling.scene import SUPPORT, Scene
from synthgen.sampling.targets import part_centres
from synthgen.sampling.world import World

RECORDED_SCENES = 4000  # All scenes are drawn alike, so a dataset's first ones speak for the rest.
_DECIMALS = 4  # Enough for a histogram, and it keeps receipts small.
_KELVIN_TABLE = np.geomspace(1500, 20000, 200)  # A colour's temperature is interpolated among these.
_TINY = 1e-9  # Keeps black from dividing by zero.

_Columns = dict[str, np.ndarray]


def drawn_values(world: World, scenes: Scene) -> dict[str, list[float]]:
    """Return the values that passed rejection, in each scene's first view. The keys have the form `section: value`."""
    sections = {
        "camera": _camera_values(scenes),
        "room": _room_values(scenes),
        "light": _light_values(world, scenes),
    }
    if world.spec.scene.has_robot:
        sections["robot"] = _robot_values(world, scenes)
    for group in dict.fromkeys(part.group for part in world.parts):
        parts = [index for index, part in enumerate(world.parts) if part.group == group]
        if group in world.spec.objects or group in world.spec.distractors:
            sections[group] = _thing_values(world, scenes, parts)
        sections[f"{group} material"] = _material_values(scenes, parts[0])

    values = {}
    for section, columns in sections.items():
        for name, column in columns.items():
            values[f"{section}: {name}"] = np.round(column.astype(float), _DECIMALS).tolist()
    return values


def _saturation(color: np.ndarray) -> np.ndarray:
    return np.ptp(color, axis=1) / np.maximum(color.max(axis=1), _TINY)


def _color_temperature(color: np.ndarray) -> np.ndarray:
    """Return the kelvins at which a black body has the same ratio of blue to red as (n, 3) colours."""
    table = black_body_color(_KELVIN_TABLE)
    blue_over_red = color[:, 2] / np.maximum(color[:, 0], _TINY)
    return np.interp(blue_over_red, table[:, 2] / table[:, 0], _KELVIN_TABLE)


def _azimuth_deg(vector: np.ndarray) -> np.ndarray:
    return np.degrees(bearing(vector)) % 360


def _camera_values(scenes: Scene) -> _Columns:
    cameras = scenes.cameras[:, 0]
    world_from_camera = invert(cameras.camera_from_world)
    position = world_from_camera[:, :3, 3]
    up = world_from_camera[:, 2, :3]  # The world's z axis in the camera's frame.
    return {
        "radius (m)": np.hypot(position[:, 0], position[:, 1]),
        "azimuth (deg)": _azimuth_deg(position),
        "height (m)": position[:, 2],
        "pitch (deg)": np.degrees(np.arcsin(up[:, 2].clip(-1, 1))),
        "roll (deg)": np.degrees(np.arctan2(-up[:, 0], -up[:, 1])),
        "focal length (px)": cameras.K[:, 0, 0],
        "cx (px)": cameras.K[:, 0, 2],
        "cy (px)": cameras.K[:, 1, 2],
        **dict(zip(("k1", "k2", "p1", "p2", "k3"), cameras.distortion.T, strict=True)),
        "exposure (EV)": np.log2(cameras.gain)[:, 1],  # White balance leaves green alone.
        "white balance (K)": _color_temperature(1 / cameras.gain),
        "vignetting": cameras.vignetting,
        "blur (px)": cameras.blur,
        "noise": cameras.noise,
        "JPEG quality": cameras.quality,
        "has a background": scenes.background >= 0,
    }


def _room_values(scenes: Scene) -> _Columns:
    walls = scenes.part("walls")
    room_from_world = invert(scenes.world_from_part[:, 0, walls])
    values = {
        "size (m)": scenes.scale[:, walls, 0],
        "height (m)": scenes.scale[:, walls, 2],
        "base x (m)": room_from_world[:, 0, 3],
        "base y (m)": room_from_world[:, 1, 3],
        "base heading (deg)": _azimuth_deg(room_from_world[:, :, 0]),
    }
    if "table" in scenes.names:
        for axis, side in enumerate(("length", "width", "height")):
            values[f"table {side} (m)"] = scenes.scale[:, SUPPORT, axis]
    return values


def _light_values(world: World, scenes: Scene) -> _Columns:
    lights = scenes.lights
    # A black body's colour has a green of 1, so a light's green is its strength.
    values = {"ambient strength": lights.ambient[:, 1], "ambient temperature (K)": _color_temperature(lights.ambient)}
    for index, name in enumerate(world.spec.lights):
        direction = lights.direction[:, index]
        values[f"{name} azimuth (deg)"] = _azimuth_deg(direction)
        values[f"{name} elevation (deg)"] = np.degrees(np.arcsin(direction[:, 2] / length(direction)))
        values[f"{name} strength"] = lights.color[:, index, 1]
        values[f"{name} temperature (K)"] = _color_temperature(lights.color[:, index])
        values[f"{name} softness (deg)"] = np.degrees(lights.softness[:, index])
    return values


def _robot_values(world: World, scenes: Scene) -> _Columns:
    joints = scenes.joints[:, 0]
    values = {}
    for joint, column in zip(world.arm.body.joints, joints.T, strict=True):
        if joint.slides:
            values[f"{joint.name} (mm)"] = column * 1000
        else:
            values[f"{joint.name} (deg)"] = np.degrees(column)
    world_from_tip = world.world_from_link(joints)[:, -1]
    for index, axis in enumerate("xyz"):
        values[f"tip {axis} (m)"] = world_from_tip[:, index, 3]
    values["tip heading (deg)"] = np.degrees(heading(world_from_tip)) % 360
    return values


def _thing_values(world: World, scenes: Scene, copies: list[int]) -> _Columns:
    """Return the number of a thing's copies, and the size and pose of the first in the scenes that have it."""
    values = {"count": (scenes.shape[:, copies] >= 0).sum(axis=1)}
    part = copies[0]
    scenes = scenes[scenes.shape[:, part] >= 0]
    size = np.ptp(world.bounds[scenes.shape[:, part]], axis=1) * scenes.scale[:, part]
    for index, axis in enumerate("xyz"):
        values[f"size {axis} (mm)"] = 1000 * size[:, index]
    centre = part_centres(world, scenes, 0, part)
    for index, axis in enumerate("xyz"):
        values[f"{axis} (m)"] = centre[:, index]
    world_from_part = scenes.world_from_part[:, 0, part]
    values["heading (deg)"] = _azimuth_deg(world_from_part[:, :, 0])
    values["tilt of z (deg)"] = np.degrees(np.arccos(world_from_part[:, 2, 2].clip(-1, 1)))
    return values


def _material_values(scenes: Scene, part: int) -> _Columns:
    material = scenes.materials[:, part]
    return {
        "texture": material.texture,
        "tile (m)": material.tile,
        "rotation (deg)": np.degrees(material.rotation),
        "contrast": material.contrast,
        "brightness": material.tint.max(axis=1),
        "tint": _saturation(material.tint),
        "value": material.color.max(axis=1),
        "saturation": _saturation(material.color),
        "specular": material.specular,
        "roughness": material.roughness,
        "own look": material.own,
    }
