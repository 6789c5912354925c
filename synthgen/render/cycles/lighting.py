"""Cycles' light: a sun for each of a scene's lights, and a panorama for its ambient light."""

import functools
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np
from mathutils import Vector

from synthgen.errors import InputError
from synthgen.render.cycles.materials import NodeBuilder
from synthgen.sampling.scene import Lights
from synthgen.sampling.world import World

# Pixels. A panorama can be small, since it is seen only as light and in rough reflections.
_PANORAMA_WIDTH = 256
_PANORAMA_HEIGHT = 128
_IMPORTANCE_MAP_SIDE = 128  # Pixels. It is small because Cycles builds it anew for every scene.
_MAX_RADIANCE = 1e5  # A panorama's values are cut off here, since some files hold infinity in the sun.


class Lighting:
    """The lights of the current Blender scene. They are made once, and each scene only sets their values."""

    def __init__(self, world: World) -> None:
        scene = bpy.context.scene
        self._panorama_files = _find_panoramas(world)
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


def _find_panoramas(world: World) -> list[Path]:
    """Return the files of the preset's panoramas, or else of those that come with Blender."""
    if len(world.panoramas):
        return [world.panoramas.path(index) for index in range(len(world.panoramas))]
    return sorted(Path(bpy.utils.system_resource("DATAFILES"), "studiolights/world").glob("*.exr"))


def _load_panorama(path: Path) -> Any:
    """Return a Blender image of a panorama, shrunk, and scaled so that it lights a white floor to 1."""
    source = bpy.data.images.load(str(path))
    width, height = source.size
    if not width:
        raise InputError(f"ambient.hdri: Blender cannot read one of the panoramas (its copy is {path}).")
    pixels = np.empty((height, width, source.channels), np.float32)
    source.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(source)

    # These work in place, since a 16K panorama takes 2 GB. Unlike clip, fmax also turns NaN into 0.
    np.fmax(pixels, 0, out=pixels)
    np.minimum(pixels, _MAX_RADIANCE, out=pixels)
    pixels = cv2.resize(pixels, (_PANORAMA_WIDTH, _PANORAMA_HEIGHT), interpolation=cv2.INTER_AREA)
    rgb = np.ascontiguousarray(pixels[..., :3])

    # A row lights the floor by the sine of its elevation, and its solid angle goes with the cosine.
    elevation = np.linspace(-np.pi / 2, np.pi / 2, _PANORAMA_HEIGHT)
    weights = np.maximum(np.sin(elevation), 0) * np.cos(elevation)
    floor_radiance = np.average(rgb.mean(axis=(1, 2)), weights=weights)
    rgb /= max(floor_radiance, 1e-9)

    rgba = np.pad(rgb, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    image = bpy.data.images.new(path.stem, _PANORAMA_WIDTH, _PANORAMA_HEIGHT, float_buffer=True)
    image.pixels.foreach_set(rgba.ravel())
    return image
