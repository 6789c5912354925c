"""Cycles' light: a sun for each of a scene's lights, and a panorama for its ambient light."""

import functools
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from synthgen.render.cycles.materials import NodeBuilder
from synthgen.render.panoramas import panorama_files, read_panorama
from synthgen.sampling.scene import Lights
from synthgen.sampling.world import World

_IMPORTANCE_MAP_SIDE = 128  # Pixels. It is small because Cycles builds it anew for every scene.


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
        self._mapping = nodes.add("Mapping", nodes.add("TexCoord"))
        self._environment = nodes.add("TexEnvironment", self._mapping)
        self._tint = nodes.add("VectorMath", self._environment, operation="MULTIPLY")
        nodes.add("OutputWorld", nodes.add("Background", self._tint))

        self._suns = [bpy.data.objects.new(name, bpy.data.lights.new(name, "SUN")) for name in world.spec.lights]
        for sun in self._suns:
            scene.collection.objects.link(sun)

    def set(self, lights: Lights) -> None:
        """Light the Blender scene with one scene's lights."""
        file = self._panorama_files[int(lights.panorama * len(self._panorama_files))]
        self._environment.image = self._panorama(file)
        self._mapping.inputs["Rotation"].default_value = (0, 0, lights.ambient_heading)
        self._tint.inputs[1].default_value = lights.ambient
        for index, sun in enumerate(self._suns):
            sun.rotation_euler = Vector(lights.direction[index]).to_track_quat("Z", "Y").to_euler()
            strength = lights.color[index].max()
            # A matt white surface under an irradiance of pi has a radiance of 1.
            sun.data.energy = np.pi * strength
            sun.data.color = lights.color[index] / max(strength, 1e-9)
            sun.data.angle = lights.softness[index]


def _load_panorama(path: Path) -> Any:
    rgba = np.pad(read_panorama(path), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    image = bpy.data.images.new(path.stem, rgba.shape[1], rgba.shape[0], float_buffer=True)
    image.pixels.foreach_set(rgba.ravel())
    return image
