"""Reads users' pictures as 8-bit sRGB and their depth images as metres, and encodes pictures."""

import contextlib
import io
import math
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".tga", ".gif")
MAX_PIXELS = 16384 * 16384  # It admits a phone's 200 megapixels, and bounds the memory that one picture can take.
_LARGE_PIXELS = 4096 * 4096  # To save memory, larger pictures are decoded one at a time and converted in strips.
_STRIP_ROWS = 256  # Fewer rows take less memory and more calls.
_MAX_UINT16 = 65535
_large_decode_lock = threading.RLock()


class _PillowLimit:
    """Lifts Pillow's limit on a picture's size while any thread is inside, and then puts it back.

    The limit is a global that warns at 89 megapixels, and Pillow offers no way to set it for one call.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._saved_limit: int | None = None

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Let Pillow open pictures of any size within the block."""
        with self._lock:
            if not self._readers:
                self._saved_limit = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = None
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                if not self._readers:
                    Image.MAX_IMAGE_PIXELS = self._saved_limit


pillow_limit = _PillowLimit()


@contextlib.contextmanager
def open_image(path: Path, kind: str = "picture") -> Iterator[Image.Image]:
    """Open a picture of up to MAX_PIXELS without decoding it. A failure to read it in the block is an InputError."""
    try:
        with pillow_limit.lifted(), Image.open(path) as image:
            check_image_size(image, str(path))
            lock = _large_decode_lock if _is_large(image) else contextlib.nullcontext()
            with lock:
                yield image
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"Cannot read the {kind} {path}: {error}") from error


def check_image_size(image: Image.Image, name: str) -> None:
    """Raise InputError if the picture has more than MAX_PIXELS. The message calls it `name`."""
    if image.width * image.height > MAX_PIXELS:
        raise InputError(
            f"{name} is {image.width} x {image.height} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels. "
            "Scale it down."
        )


def _is_large(image: Image.Image) -> bool:
    return image.width * image.height > _LARGE_PIXELS


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert a picture of any mode to RGB. Grey shows through where it is transparent."""
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit grey to white instead of scaling it.
        high_bytes = np.asarray(image).clip(0, _MAX_UINT16) >> 8
        image = Image.fromarray(high_bytes.astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")


def read_rgb(path: Path, min_side: int | None = None) -> Image.Image:
    """Read a picture as RGB, turned upright as its EXIF data says.

    With `min_side`, a large picture may be scaled down, but its sides keep at least that many pixels.
    """
    with open_image(path) as image:
        if min_side:
            image.draft(None, (min_side, min_side))
        ImageOps.exif_transpose(image, in_place=True)
        if min_side and _is_large(image):
            factor = max(min(image.size) // (2 * min_side), 1)
            return Image.fromarray(_rgb_array(image, factor))
        return to_rgb(image)


def _rgb_array(image: Image.Image, factor: int = 1) -> np.ndarray:
    """Return (H, W, 3) uint8, `factor` times smaller. Converting in strips saves several copies of a large picture."""
    height = math.ceil(image.height / factor)
    width = math.ceil(image.width / factor)
    pixels = np.empty((height, width, 3), np.uint8)
    strip_rows = max(_STRIP_ROWS // factor, 1)
    for top in range(0, height, strip_rows):
        source_bottom = min((top + strip_rows) * factor, image.height)
        strip = image.crop((0, top * factor, image.width, source_bottom))
        pixels[top : top + strip_rows] = to_rgb(strip).reduce(factor)
    return pixels


def read_depth(path: Path, scale: float = 0.001) -> np.ndarray:
    """Read a depth image of one channel as (H, W) float32 metres. One unit in the file is `scale` metres."""
    with open_image(path, "depth image") as image:
        if not image.mode.startswith(("I", "F")):
            raise InputError(f"{path} is no depth image: it must have one channel of 16 bits, and is {image.mode}.")
        return np.multiply(np.asarray(image), scale, dtype=np.float32)


def encode_image(image: Image.Image, format: str, **options: Any) -> bytes:
    """Return the bytes of the picture as a file of this format. `options` are those of Pillow's `save`."""
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


Photo = np.ndarray | Image.Image | str | os.PathLike[str]


def as_rgb_array(photo: Photo) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB from such an array, a Pillow image or a file. The last two are turned upright."""
    if isinstance(photo, Image.Image):
        return _rgb_array(ImageOps.exif_transpose(photo))
    if isinstance(photo, str | os.PathLike):
        with open_image(Path(photo)) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _rgb_array(image)
    if not isinstance(photo, np.ndarray):
        raise InputError(f"Expected an image as an array, a Pillow image or a path, not {type(photo).__name__}.")
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise InputError(f"Expected an RGB image of uint8 and shape (H, W, 3), not {photo.dtype} {photo.shape}.")
    return photo
