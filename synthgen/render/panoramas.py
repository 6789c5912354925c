"""The panoramas that give Cycles its ambient light, and that metals mirror. Blender reads them."""

from pathlib import Path

import bpy
import cv2
import numpy as np

from synthgen.errors import InputError
from synthgen.sampling.world import World

# Pixels. A panorama can be small, since it is seen only as light and in reflections.
_WIDTH = 256
_HEIGHT = 128
_MAX_RADIANCE = 1e5  # A panorama's values are cut off here, since some files hold infinity in the sun.


def panorama_files(world: World) -> list[Path]:
    """Return the files of the preset's panoramas, or else of those that come with Blender."""
    if len(world.panoramas):
        return [world.panoramas.path(index) for index in range(len(world.panoramas))]
    return sorted(Path(bpy.utils.system_resource("DATAFILES"), "studiolights/world").glob("*.exr"))


def read_panorama(path: Path) -> np.ndarray:
    """Return a panorama as (128, 256, 3) linear RGB, bottom row first, scaled so that it lights a white floor to 1."""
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
    pixels = cv2.resize(pixels, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    rgb = np.ascontiguousarray(pixels[..., :3])

    # A row lights the floor by the sine of its elevation, and its solid angle goes with the cosine.
    elevation = np.linspace(-np.pi / 2, np.pi / 2, _HEIGHT)
    weights = np.maximum(np.sin(elevation), 0) * np.cos(elevation)
    floor_radiance = np.average(rgb.mean(axis=(1, 2)), weights=weights)
    rgb /= max(floor_radiance, 1e-9)
    return rgb
