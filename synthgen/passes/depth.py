"""The `depth` pass: metres along the optical axis. 0 is nothing."""

import numpy as np

from synthgen.passes.interface import MAX_UINT16, LabelPass

DEPTH_SCALE = 0.0005  # Metres in one stored unit. With it, 16 bits reach 32.7 m.


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Turn depths into inverse depths, or back. What is not above 0 stands for nothing, and becomes 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def encode(depth: np.ndarray) -> np.ndarray:
    """Return (H, W) uint16 units, rounded to the nearest. What is too far to store becomes 0."""
    units = depth * np.float32(1 / DEPTH_SCALE)
    units += np.float32(0.5)
    units[~(units < MAX_UINT16 + 1)] = 0
    return units.astype(np.uint16)


def decode(stored: np.ndarray) -> np.ndarray:
    """Return (H, W) float32 metres."""
    return stored * np.float32(DEPTH_SCALE)


def draw(depth: np.ndarray) -> np.ndarray:
    """Return a picture that runs from red for the nearest pixel to blue for the farthest."""
    import cv2

    levels = cv2.normalize(reciprocal(depth), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    bgr = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)
    return bgr[..., ::-1]


PASS = LabelPass(
    buffers=("depth",),
    compute=lambda inputs: inputs.buffers["depth"],
    encode=encode,
    decode=decode,
    draw=draw,
    bytes_per_pixel=20,
    max_depth_m=MAX_UINT16 * DEPTH_SCALE,
)
