"""Textures as Blender images. Their bytes are left undecoded, which llvmpipe filters much faster."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from synthgen.bodies.shape import Look
from synthgen.sampling.pictures import IN_USE, Pictures


def own_image(look: Look) -> Any:
    """The texture from a model's file, or white."""
    pixels = np.full((1, 1, 3), 255, np.uint8) if look.image is None else look.image
    image = bpy.data.images.new("own", pixels.shape[1], pixels.shape[0], alpha=True)
    image.colorspace_settings.name = "Non-Color"
    rgba = np.pad(pixels[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=255)  # Blender's rows run upward
    image.pixels.foreach_set((rgba / np.float32(255)).ravel())
    return image


class Library:
    """The most recently used pictures, each as what `convert` makes of its image."""

    def __init__(
        self,
        pictures: Pictures,
        convert: Callable[[Any], Any] = lambda image: image,
        release: Callable[[Any], None] = lambda converted: None,
    ) -> None:
        self._pictures, self._convert, self._release = pictures, convert, release
        self._loaded: OrderedDict[int, Any] = OrderedDict()

    def __getitem__(self, index: int) -> Any:
        if index not in self._loaded:
            if len(self._loaded) >= IN_USE + 16:
                self._release(self._loaded.popitem(last=False)[1])
            image = bpy.data.images.load(str(self._pictures.path(index)))
            image.colorspace_settings.name = "Non-Color"
            self._loaded[index] = self._convert(image)
        self._loaded.move_to_end(index)
        return self._loaded[index]
