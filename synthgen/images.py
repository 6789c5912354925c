"""Users' pictures as 8-bit sRGB arrays."""

from pathlib import Path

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


def read_rgb(path: Path, at_least: int) -> Image.Image:
    """A picture, upright. A large JPEG is decoded at a fraction of its size, with sides of `at_least`."""
    try:
        with Image.open(path) as image:
            image.draft(None, (at_least, at_least))
            return rgb(ImageOps.exif_transpose(image))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path}: {error}") from error
