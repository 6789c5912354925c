"""Users' pictures as 8-bit sRGB arrays."""

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError

MOST_PIXELS = 16384 * 16384
_LARGE = 4096 * 4096  # Pictures with more pixels are decoded one at a time, and converted in strips.
_STRIP_ROWS = 256
_decoding_large = threading.RLock()


class _PillowLimit:
    """Lifts Pillow's limit on a picture's size while any thread is inside, and then puts it back.

    The limit is a global that warns at 89 megapixels, and Pillow offers no way to set it for one call.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._saved: int | None = None

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        with self._lock:
            if not self._readers:
                self._saved = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = None
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                if not self._readers:
                    Image.MAX_IMAGE_PIXELS = self._saved


pillow_limit = _PillowLimit()


@contextlib.contextmanager
def opened(path: Path, kind: str = "picture") -> Iterator[Image.Image]:
    """A picture of up to MOST_PIXELS, not yet decoded. A failure to read it in the block is an InputError."""
    try:
        with pillow_limit.lifted(), Image.open(path) as image:
            check_size(image, str(path))
            with _decoding_large if _is_large(image) else contextlib.nullcontext():
                yield image
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"Cannot read the {kind} {path}: {error}") from error


def check_size(image: Image.Image, name: str) -> None:
    if image.width * image.height > MOST_PIXELS:
        raise InputError(
            f"{name} is {image.width} x {image.height} pixels, and the limit is {MOST_PIXELS // 10**6} megapixels. "
            "Scale it down."
        )


def _is_large(image: Image.Image) -> bool:
    return image.width * image.height > _LARGE


def rgb(image: Image.Image) -> Image.Image:
    """Any mode as RGB. Pillow's own conversion clips 16-bit grey to white instead of scaling it."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")


def read_rgb(path: Path, at_least: int | None = None) -> Image.Image:
    """A picture, upright. A large one may come at a fraction of its size, with sides of `at_least` or more."""
    with opened(path) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        if at_least and _is_large(image):
            factor = max(min(image.size) // (2 * at_least), 1)
            return Image.fromarray(_rgb_array(image, factor))
        return rgb(image)


def _rgb_array(image: Image.Image, factor: int = 1) -> np.ndarray:
    """(H, W, 3) uint8, `factor` times smaller. Converting in strips saves several copies of a large picture."""
    pixels = np.empty((-(-image.height // factor), -(-image.width // factor), 3), np.uint8)
    rows = max(_STRIP_ROWS // factor, 1)
    for top in range(0, len(pixels), rows):
        bottom = min((top + rows) * factor, image.height)
        strip = image.crop((0, top * factor, image.width, bottom))
        pixels[top : top + rows] = rgb(strip).reduce(factor)
    return pixels


def read_depth(path: Path, scale: float = 0.001) -> np.ndarray:
    """(H, W) float32 metres, from a picture of one channel whose values count `scale` metres each."""
    with opened(path, "depth image") as image:
        if not image.mode.startswith(("I", "F")):
            raise InputError(f"{path} is no depth image: it must have one channel of 16 bits, and is {image.mode}.")
        return np.multiply(np.asarray(image), scale, dtype=np.float32)


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


Photo = np.ndarray | Image.Image | str | os.PathLike[str]


def photograph(photo: Photo) -> np.ndarray:
    """(H, W, 3) uint8 RGB, from such an array, a Pillow image or a file."""
    if isinstance(photo, Image.Image):
        return _rgb_array(ImageOps.exif_transpose(photo))
    if isinstance(photo, str | os.PathLike):
        with opened(Path(photo)) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb_array(image)
    if not isinstance(photo, np.ndarray):
        raise InputError(f"Expected an image as an array, a Pillow image or a path, not {type(photo).__name__}.")
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise InputError(f"Expected an RGB image of uint8 and shape (H, W, 3), not {photo.dtype} {photo.shape}.")
    return photo
