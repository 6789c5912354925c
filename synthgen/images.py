"""Users' pictures as 8-bit sRGB arrays."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError


def rgb(image: Image.Image) -> Image.Image:
    """Any mode as RGB. Pillow's own conversion clips 16-bit grey to white instead of scaling it."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")


def read_rgb(path: Path, at_least: int | None = None) -> Image.Image:
    """A picture, upright. A large JPEG is decoded at a fraction of its size, with sides of `at_least`."""
    try:
        with Image.open(path) as image:
            if at_least:
                image.draft(None, (at_least, at_least))
            return rgb(ImageOps.exif_transpose(image))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path}: {error}") from error


def read_depth(path: Path, scale: float = 0.001) -> np.ndarray:
    """(H, W) float32 metres, from a picture of one channel whose values count `scale` metres each."""
    try:
        with Image.open(path) as image:
            if not image.mode.startswith(("I", "F")):
                raise InputError(f"{path} is no depth image: it must have one channel of 16 bits, and is {image.mode}.")
            return np.asarray(image, np.float32) * np.float32(scale)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the depth image {path}: {error}") from error


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


Photo = np.ndarray | Image.Image | str | os.PathLike[str]


def photograph(photo: Photo) -> np.ndarray:
    """(H, W, 3) uint8 RGB, from such an array, a Pillow image or a file."""
    if isinstance(photo, Image.Image):
        return np.asarray(rgb(ImageOps.exif_transpose(photo)))
    if isinstance(photo, str | os.PathLike):
        return np.asarray(read_rgb(Path(photo)))
    if not isinstance(photo, np.ndarray):
        raise InputError(f"Expected an image as an array, a Pillow image or a path, not {type(photo).__name__}.")
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise InputError(f"Expected an RGB image of uint8 and shape (H, W, 3), not {photo.dtype} {photo.shape}.")
    return photo
