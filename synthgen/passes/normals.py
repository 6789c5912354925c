"""The `normals` pass: each face's unit normal in the camera's frame, turned toward the camera. 0 is nothing."""

import numpy as np

from synthgen.passes.interface import LabelPass

# A component n is stored as _ZERO + _UNIT * n, so that -1, 0 and 1 come back exactly.
_ZERO = 32768
_UNIT = 32767


def encode(normals: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint16, rounded to the nearest."""
    return (normals * np.float32(_UNIT) + np.float32(_ZERO + 0.5)).astype(np.uint16)


def decode(stored: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) float32 normals."""
    return (stored - np.float32(_ZERO)) / np.float32(_UNIT)


def draw(normals: np.ndarray) -> np.ndarray:
    """Return a picture in a normal map's usual colours: red is right, green is up, and blue faces the camera."""
    colors = normals * [0.5, -0.5, -0.5] + 0.5
    return np.round(255 * colors).astype(np.uint8)


PASS = LabelPass(
    buffers=("normals",),
    compute=lambda inputs: inputs.buffers["normals"],
    encode=encode,
    decode=decode,
    draw=draw,
    bytes_per_pixel=35,
)
