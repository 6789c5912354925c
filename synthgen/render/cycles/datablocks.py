"""Makes Blender's images, and frees its meshes and images when the world lets go of what they were made from."""

import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np
from PIL import Image

from synthgen.render.weak_cache import weak_cache


class Datablocks:
    """Caches what `make` returns, for as long as its first argument lives."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make = make
        self._orphans: list[Any] = []
        self.get = weak_cache(self._make_and_watch)

    def free_orphans(self) -> None:
        """Remove from Blender what is no longer cached. The garbage collector may run when that is not safe."""
        orphans = [self._orphans.pop() for _ in range(len(self._orphans))]
        if orphans:
            bpy.data.batch_remove(orphans)

    def _make_and_watch(self, owner: Any, *options: Hashable) -> Any:
        datablock = self._make(owner, *options)
        weakref.finalize(owner, self._orphans.append, datablock)
        return datablock


class Mipmap:
    """A picture file as images of several sizes, each made when it is first needed. Cycles has no such thing itself."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._images: dict[int, Any] = {}

    def image(self, side: int) -> Any:
        """Return the picture as a square image with this side in pixels."""
        if side not in self._images:
            with Image.open(self._path) as file:
                pixels = np.asarray(file)
            if pixels.shape[2] == 3:  # Colours are averaged as light, with a gamma of 2.
                squares = np.square(pixels, dtype=np.float32)
                pixels = np.sqrt(cv2.resize(squares, (side, side), interpolation=cv2.INTER_AREA))
            else:
                pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
            self._images[side] = make_image(pixels)
            self._images[side].filepath_raw = str(self._path)
        return self._images[side]

    def free(self) -> None:
        """Remove the images from Blender."""
        bpy.data.batch_remove(list(self._images.values()))


def restore_full_size(image: Any) -> None:
    """Make an image of a `Mipmap` show its file as that is. Any other stays as it is."""
    if image.source == "GENERATED" and image.filepath_raw:
        image.source = "FILE"


def make_image(pixels: np.ndarray) -> Any:
    """Return an image of (h, w, 3 or 4) values up to 255. They stay as they are: materials mix before decoding."""
    height, width, channels = pixels.shape
    image = bpy.data.images.new("texture", width, height, alpha=True)
    image.colorspace_settings.name = "Non-Color"
    image.alpha_mode = "CHANNEL_PACKED"
    rgba = np.pad(pixels[::-1], ((0, 0), (0, 0), (0, 4 - channels)), constant_values=255)  # Blender's rows run upward.
    image.pixels.foreach_set((rgba / np.float32(255)).ravel())
    return image
