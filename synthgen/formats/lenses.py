"""Brings a camera's lens to the form that the fits take: the K of one image, and five distortion coefficients."""

import json
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags

from synthgen.errors import InputError
from synthgen.formats.rectification import Rectification
from synthgen.images import Photo, as_rgb_array, open_image
from synthgen.spec.camera_info import PLUMB_BOB, CameraInfo

_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)  # The values of EXIF's Orientation tag that swap the width and the height.


class Lens(NamedTuple):
    """A K and a distortion, which describe an image once it has been through the `rectification`, if there is one."""

    K: np.ndarray | None
    distortion: np.ndarray | None
    rectification: Rectification | None
    camera: CameraInfo  # the lens of the image as it was given


class LensAdapter:
    """Adapts the lenses of a series of images. It gives each warning once, and keeps its latest rectification."""

    def __init__(self) -> None:
        self._warned: set[str] = set()
        self._rectifications: dict[str, Rectification] = {}

    def adapt(self, camera: CameraInfo, image: Photo, title: str) -> Lens:
        """Return the lens of one of a camera's images. An error begins with the image's `title`."""
        try:
            lens = self._adapt(camera, image)
        except InputError as error:
            raise InputError(f"{title}: {error}") from None
        for message in lens.camera.warnings:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=2)
        return lens

    def _adapt(self, camera: CameraInfo, image: Photo) -> Lens:
        if camera.size or camera.model != PLUMB_BOB:
            camera = camera.for_image(*_upright_size(image))
        if camera.model == PLUMB_BOB:
            return Lens(camera.K, camera.distortion, None, camera)
        if camera.K is None:
            raise InputError("a distortion needs the K that it was measured with.")
        key = json.dumps(camera.as_data())
        if key not in self._rectifications:
            self._rectifications = {key: Rectification(camera)}
        rectification = self._rectifications[key]
        return Lens(rectification.K, np.zeros(5), rectification, camera)


def _upright_size(image: Photo) -> tuple[int, int]:
    """Return an image's width and height. A file is not decoded for that."""
    if not isinstance(image, str | os.PathLike):
        height, width, _ = as_rgb_array(image).shape
        return width, height
    with open_image(Path(image)) as opened:
        is_sideways = opened.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
        return (opened.height, opened.width) if is_sideways else opened.size
