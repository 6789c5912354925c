"""The `mask` pass: the id of the part that each pixel shows, as in the manifest's `mask_ids`. 0 is nothing."""

import numpy as np

from synthgen.passes.interface import LabelPass, PassInputs

_HUES = 180  # OpenCV's range for 8-bit images.
_HUE_STEP = 47  # It shares no factor with _HUES, and gives neighbouring ids very different colours.


def compute(inputs: PassInputs) -> np.ndarray:
    """Return (H, W) ids, in the smallest type that holds every id of the dataset."""
    return inputs.buffers["mask"].astype(np.uint8 if inputs.max_mask_id < 256 else np.uint16)


def decode(stored: np.ndarray) -> np.ndarray:
    """Return (H, W) ids as uint8, or as int32 if they were stored in 16 bits."""
    return stored.astype(np.int32) if stored.dtype == np.uint16 else stored


def draw(ids: np.ndarray) -> np.ndarray:
    """Return a picture with a colour for each id, and black for nothing."""
    import cv2

    hue = (ids.astype(int) * _HUE_STEP % _HUES).astype(np.uint8)
    saturation = 130 + hue % 3 * 50  # Three levels tell close hues apart.
    value = (ids > 0) * np.uint8(235)
    return cv2.cvtColor(np.dstack([hue, saturation, value]), cv2.COLOR_HSV2RGB)


PASS = LabelPass(
    buffers=("mask",),
    compute=compute,
    encode=lambda ids: ids,
    decode=decode,
    draw=draw,
    bytes_per_pixel=15,
)
