"""Cycles' light: a sun or a lamp for each of a scene's lights, and a panorama for its ambient light."""

import functools
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np
from mathutils import Vector

from synthgen.render.cycles.nodes import NodeBuilder
from synthgen.render.panoramas import panorama_files, read_panorama
from synthgen.sampling.scene import Lights
from synthgen.sampling.world import World

_IMPORTANCE_MAP_SIDE = 256  # Pixels, as wide as a panorama. Cycles builds it anew for every scene.
_PANORAMA_BLUR = 0.8  # Pixels. The importance map misses the rim of a sun that is one pixel, which makes specks.
_MIN_AREA_DIAMETER = 0.01  # Radians. A square without area would give no light.
_BLENDER_TYPES = {"distant": "SUN", "point": "POINT", "area": "AREA"}


class Lighting:
    """The lights of the current Blender scene. They are made once, and each scene only sets their values."""

    def __init__(self, world: World) -> None:
        scene = bpy.context.scene
        self._panorama_files = panorama_files(world)
        self._panorama = functools.cache(_load_panorama)

        scene.world = bpy.data.worlds.new("world")
        scene.world.cycles.sampling_method = "MANUAL"
        scene.world.cycles.sample_map_resolution = _IMPORTANCE_MAP_SIDE
        nodes = NodeBuilder(scene.world.node_tree)
        self._environment = nodes.add("TexEnvironment")
        self._tint = nodes.add("VectorMath", self._environment, operation="MULTIPLY")
        nodes.add("OutputWorld", nodes.add("Background", self._tint))

        self._lamps = []
        for name, light in world.spec.lights.items():
            lamp = bpy.data.objects.new(name, bpy.data.lights.new(name, _BLENDER_TYPES[light.kind]))
            lamp.visible_camera = False
            scene.collection.objects.link(lamp)
            self._lamps.append(lamp)

    def set(self, lights: Lights) -> None:
        """Light the Blender scene with one scene's lights."""
        file = self._panorama_files[int(lights.panorama * len(self._panorama_files))]
        self._environment.image = self._panorama(file)
        self._environment.texture_mapping.rotation = (0, 0, lights.ambient_heading)
        self._tint.inputs[1].default_value = lights.ambient
        for index, lamp in enumerate(self._lamps):
            lamp.location = lights.position[index]
            lamp.rotation_euler = Vector(lights.direction[index]).to_track_quat("Z", "Y").to_euler()
            strength = lights.color[index].max()
            lamp.data.color = lights.color[index] / max(strength, 1e-9)
            # A matt white surface under an irradiance of pi has a radiance of 1.
            _set_size_and_power(lamp.data, np.pi * strength, lights.distance[index], lights.softness[index])


def _set_size_and_power(light: Any, irradiance: float, distance: float, diameter: float) -> None:
    """Make a light give this irradiance, and have this angular diameter, at a point `distance` in front of it."""
    if light.type == "SUN":
        light.angle = diameter
        light.energy = irradiance
    elif light.type == "POINT":
        light.use_soft_falloff = False
        light.shadow_soft_size = distance * np.sin(diameter / 2)
        light.energy = 4 * np.pi * distance**2 * irradiance
    else:
        # The square has a radiance of its power over pi times its area, and lights a point by its form factor.
        half_angle = max(diameter, _MIN_AREA_DIAMETER) / 2
        form_factor = 4 / np.pi * np.sin(half_angle) * np.arctan(np.sin(half_angle))
        light.size = 2 * distance * np.tan(half_angle)
        light.energy = irradiance * light.size**2 / form_factor


def _load_panorama(path: Path) -> Any:
    rgb = cv2.GaussianBlur(read_panorama(path), (0, 0), _PANORAMA_BLUR)
    rgba = np.pad(rgb, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    image = bpy.data.images.new(path.stem, rgba.shape[1], rgba.shape[0], float_buffer=True)
    image.pixels.foreach_set(rgba.ravel())
    return image
