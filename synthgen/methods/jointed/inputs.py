"""Brings a user's image, depth and lens to the form that the fit takes."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.images import Photo
from synthgen.methods.inputs import DepthInput, check_principal_point, load_color, load_depth, parse_lens, to_metres
from synthgen.methods.jointed.rgbd import RgbdImage

_MAX_SIDE = 8192  # Pixels. A larger image is scaled down to half of this, or less, to bound memory and time.


def load_rgbd(image: Photo, depth: DepthInput, K: ArrayLike, distortion: ArrayLike | None = None) -> RgbdImage:
    """Return the arguments of `PartsLocator.locate` as one image, or raise an InputError that says what is wrong."""
    color = load_color(image)
    depth = load_depth(depth, color)
    matrix, coefficients = parse_lens(K, distortion)
    check_principal_point(matrix, color)
    if max(depth.shape) > _MAX_SIDE:
        color, depth, matrix = _scale_down(color, depth, matrix)
    return RgbdImage(color, to_metres(depth), matrix, coefficients)


def _scale_down(color: np.ndarray, depth: np.ndarray, K: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each block of pixels gives its mean colour and its middle depth. A mean of depths would blur edges and holes."""
    step = math.ceil(2 * max(depth.shape) / _MAX_SIDE)
    if step % 2 == 0:
        step += 1  # Only an odd block has a middle pixel.
    height, width = (side // step for side in depth.shape)
    whole_blocks = np.s_[: height * step, : width * step]
    small_color = cv2.resize(color[whole_blocks], (width, height), interpolation=cv2.INTER_AREA)
    middle = step // 2
    small_depth = depth[whole_blocks][middle::step, middle::step]
    small_from_large = np.array([[1, 0, -middle], [0, 1, -middle], [0, 0, step]]) / step
    return small_color, small_depth, small_from_large @ K
