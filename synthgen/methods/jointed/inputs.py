"""Checks a user's image, depth and lens, and brings them to the form that the fit takes."""

import math
import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.errors import InputError
from synthgen.geometry.camera import check_intrinsics, fits_image_size
from synthgen.images import Photo, as_rgb_array, read_depth
from synthgen.methods.jointed.rgbd import RgbdImage

_MIN_SIDE = 64  # Pixels. It is the side of the smallest window that a network may have.
_MAX_SIDE = 8192  # Pixels. A larger image is scaled down to half of this, or less, to bound memory and time.
# Metres. A median beyond these means that the depth is in another unit than it was said to be.
_MIN_MEDIAN_DEPTH = 0.05
_MAX_MEDIAN_DEPTH = 30.0

DepthInput = np.ndarray | str | os.PathLike[str]


def load_rgbd(image: Photo, depth: DepthInput, K: ArrayLike, distortion: ArrayLike | None = None) -> RgbdImage:
    """Return the arguments of `PartsLocator.locate` as one image, or raise an InputError that says what is wrong."""
    color = as_rgb_array(image)
    if isinstance(depth, str | os.PathLike):
        depth = read_depth(Path(depth))
    depth = np.squeeze(depth)
    height, width = color.shape[:2]
    if depth.shape != (height, width):
        depth_size = " x ".join(map(str, depth.shape[::-1])) or "no array"
        raise InputError(
            f"The depth is {depth_size} and the image {width} x {height}. "
            "Register the depth to the colour camera, as its driver can."
        )
    if min(width, height) < _MIN_SIDE:
        raise InputError(f"The image's sides must be {_MIN_SIDE} px or more, not {width} x {height}.")
    matrix, coefficients = parse_lens(K, distortion)
    if not fits_image_size(matrix, np.array([width, height])):
        raise InputError(
            f"K's principal point is far from the middle of a {width} x {height} image. Is it for another size?"
        )
    if max(width, height) > _MAX_SIDE:
        color, depth, matrix = _scale_down(color, depth, matrix)
    return RgbdImage(color, _to_metres(depth), matrix, coefficients)


def parse_lens(K: ArrayLike, distortion: ArrayLike | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return K as (3, 3) and the distortion as (5,). ROS gives K as nine numbers, and OpenCV the other as a row."""
    try:
        matrix = np.asarray_chkfinite(K, float).reshape(3, 3)
        check_intrinsics(matrix.tolist())
        coefficients = None if distortion is None else np.asarray_chkfinite(distortion, float).reshape(5)
    except ValueError as error:
        raise InputError(f"K is 3 x 3, and a distortion five numbers: {error}.") from None
    return matrix, coefficients


def _to_metres(depth: np.ndarray) -> np.ndarray:
    """Return float32 metres, with 0 for whatever is no depth. Integers are taken as millimetres."""
    if depth.dtype.kind in "iu":
        depth = depth / 1000
    metres = np.nan_to_num(depth, posinf=0).clip(0).astype(np.float32)
    if metres.any():
        median = np.median(metres[metres > 0])
        if not _MIN_MEDIAN_DEPTH < median < _MAX_MEDIAN_DEPTH:
            raise InputError(f"The median depth comes out as {median:.3g} m. Check its unit: see --depth-scale.")
    return metres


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
