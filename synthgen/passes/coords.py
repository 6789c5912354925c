"""The `coords` pass: normalized object coordinates, from 0 to 1 across the bounds of the part that is seen."""

import numpy as np

from synthgen.passes.interface import MAX_UINT16, LabelPass


def encode(coords: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint16, rounded to the nearest."""
    import cv2

    # OpenCV scales, rounds and saturates in one sweep.
    return cv2.addWeighted(coords, MAX_UINT16, coords, 0.0, 0.0, dtype=cv2.CV_16U)


def decode(stored: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) float32 coordinates."""
    return stored / np.float32(MAX_UINT16)


def draw(coords: np.ndarray) -> np.ndarray:
    """Return a picture with x, y and z as red, green and blue."""
    return np.round(255 * coords).astype(np.uint8)


PASS = LabelPass(
    buffers=("coords",),
    compute=lambda inputs: inputs.buffers["coords"],
    encode=encode,
    decode=decode,
    draw=draw,
    bytes_per_pixel=35,
)
