"""Where the network's windows lie. Training and inference must agree on this, and so do stored weights."""

import numpy as np

from synthgen.fitting.crops import Crop
from synthgen.geometry.camera import project
from synthgen.methods.rigid.objects import RigidObject

DETECTION_STRIDE = 8  # Pixels of a window for one of the detector's cells.
CLOSE_UP_STRIDE = 4  # The same for the cells of a close-up's mask and surface points.
SIDE_MULTIPLE = 16  # The network halves its input four times.
CLOSE_UP_MARGIN = 1.1  # A close-up's side, in diameters of its object.
DETECTOR_SIZES = (0.35, 1.1)  # The least and the greatest diameter that the detector learns, in sides of a close-up.
TYPICAL_SIZE_PX = 64  # The detector gives the logarithm of an object's diameter over this.


def bounding_circle(
    obj: RigidObject, camera_from_object: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Return the (2,) pixel of an object's centre, and the pixels that its diameter spans at that depth.

    Unlike a bounding box, neither depends on how the object is turned.
    """
    pixels, depths = project(obj.centre[None], camera_from_object, K, distortion)
    return pixels[0], float(np.sqrt(K[0, 0] * K[1, 1]) * obj.diameter / max(depths[0], obj.diameter / 2))


def close_up_crop(centre: np.ndarray, size: float, side: int, angle: float = 0.0) -> Crop:
    """Return the window of `side` pixels around a bounding circle."""
    return Crop(centre, CLOSE_UP_MARGIN * size / side, (side, side), angle)


def cell_pixels(crop: Crop, stride: int) -> np.ndarray:
    """Return the (rows x columns, 2) pixels of the image at the centres of a window's cells, row by row."""
    width, height = crop.size
    rows, columns = np.divmod(np.arange((height // stride) * (width // stride)), width // stride)
    matrix = crop.image_from_crop(stride)
    return np.column_stack([columns, rows]) @ matrix[:, :2].T + matrix[:, 2]
