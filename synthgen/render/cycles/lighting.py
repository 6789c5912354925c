"""Cycles' light: a sun for each of a scene's lights, and a panorama for its ambient light."""

import functools
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np
from mathutils import Vector

from synthgen.errors import InputError
from synthgen.render.cycles.materials import Nodes
from synthgen.sampling.scene import Lights
from synthgen.sampling.world import World

_PANORAMA = 256, 128  # it is seen only as light and in rough reflections
_IMPORTANCE_MAP = 128  # Cycles builds it anew for every scene


class Lighting:
    def __init__(self, world: World) -> None:
        scene = bpy.context.scene
        own = [world.panoramas.path(i) for i in range(len(world.panoramas))]
        self._files = own or sorted(Path(bpy.utils.system_resource("DATAFILES"), "studiolights/world").glob("*.exr"))
        self._panorama = functools.cache(_panorama)
        scene.world = bpy.data.worlds.new("world")
        scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", _IMPORTANCE_MAP
        add = Nodes(scene.world.node_tree).add
        self._turn = add("Mapping", add("TexCoord"))
        self._image = add("TexEnvironment", self._turn)
        self._tint = add("VectorMath", self._image, operation="MULTIPLY")
        add("OutputWorld", add("Background", self._tint))
        self._suns = [bpy.data.objects.new(name, bpy.data.lights.new(name, "SUN")) for name in world.spec.lights]
        for sun in self._suns:
            scene.collection.objects.link(sun)

    def set(self, lights: Lights) -> None:
        self._image.image = self._panorama(self._files[int(lights.panorama * len(self._files))])
        self._turn.inputs["Rotation"].default_value = 0, 0, lights.ambient_heading
        self._tint.inputs[1].default_value = lights.ambient
        for sun, direction, color, angle in zip(
            self._suns, lights.direction, lights.color, lights.softness, strict=True
        ):
            sun.rotation_euler = Vector(direction).to_track_quat("Z", "Y").to_euler()
            # A matt white surface under an irradiance of pi has a radiance of 1.
            sun.data.energy, sun.data.color, sun.data.angle = np.pi * color.max(), color / max(color.max(), 1e-9), angle


def _panorama(path: Path) -> Any:
    """Shrunk, and scaled so that it lights a white floor to 1."""
    source = bpy.data.images.load(str(path))
    width, height = source.size
    if not width:
        raise InputError(f"ambient.hdri: Blender cannot read one of the panoramas (its copy is {path}).")
    pixels = np.empty((height, width, source.channels), np.float32)
    source.pixels.foreach_get(pixels.ravel())
    bpy.data.images.remove(source)
    # In place, since a 16K panorama takes 2 GB. Unlike clip, fmax also turns NaN into 0.
    np.fmax(pixels, 0, out=pixels)
    np.minimum(pixels, 1e5, out=pixels)
    pixels = np.ascontiguousarray(cv2.resize(pixels, _PANORAMA, interpolation=cv2.INTER_AREA)[..., :3])
    elevation = np.linspace(-np.pi / 2, np.pi / 2, _PANORAMA[1])
    weights = np.maximum(np.sin(elevation), 0) * np.cos(elevation)
    pixels /= max(np.average(pixels.mean(axis=(1, 2)), weights=weights), 1e-9)
    image = bpy.data.images.new(path.stem, *_PANORAMA, float_buffer=True)
    image.pixels.foreach_set(np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=1).ravel())
    return image
