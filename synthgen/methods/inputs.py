"""Checks of a user's image, depth and lens, for the methods that find objects in a single image."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from synthgen.errors import InputError
from synthgen.formats.frames import ImageFrame
from synthgen.geometry.camera import check_intrinsics, fits_image_size, make_intrinsics
from synthgen.images import Photo, as_rgb_array, read_depth

_MIN_SIDE = 64  # Pixels. A smaller image holds too little for any of the networks.
# Metres. A median beyond these means that the depth is in another unit than it was said to be.
_MIN_MEDIAN_DEPTH = 0.05
_MAX_MEDIAN_DEPTH = 30.0
_MILLIMETRE = 0.001

DepthInput = np.ndarray | str | os.PathLike[str]
_Frame = TypeVar("_Frame", bound=ImageFrame)


def with_known_lenses(frames: Sequence[_Frame], intrinsics: tuple[float, float, float, float] | None) -> list[_Frame]:
    """Return the frames with the K of `--intrinsics`, if that is given. Raise if one of them is left without a K."""
    if intrinsics:
        return [frame.with_intrinsics(make_intrinsics(*intrinsics)) for frame in frames]
    for frame in frames:
        if frame.camera.K is None:
            advice = "Give --camera FILE, or --intrinsics FX FY CX CY."
            raise InputError(" ".join([f"{frame.image} has no K.", *frame.camera.warnings, advice]))
    return list(frames)


def load_color(image: Photo) -> np.ndarray:
    """Return an image as (H, W, 3) uint8 RGB, unless it is too small to search."""
    color = as_rgb_array(image)
    height, width = color.shape[:2]
    if min(width, height) < _MIN_SIDE:
        raise InputError(f"The image's sides must be {_MIN_SIDE} px or more, not {width} x {height}.")
    return color


def load_depth(depth: DepthInput, color: np.ndarray, depth_scale: float | None = None) -> np.ndarray:
    """Return the (H, W) depth that is registered to a colour image, for `to_metres`.

    `depth_scale` is the metres in one unit of a file or of an array of integers, where that is no millimetre.
    """
    if isinstance(depth, str | os.PathLike):
        depth = read_depth(Path(depth), depth_scale or _MILLIMETRE)
    depth = np.squeeze(depth)
    if depth_scale and depth.dtype.kind in "iu":
        depth = depth * depth_scale
    height, width = color.shape[:2]
    if depth.shape != (height, width):
        depth_size = " x ".join(map(str, depth.shape[::-1])) or "no array"
        raise InputError(
            f"The depth is {depth_size} and the image {width} x {height}. "
            "Register the depth to the colour camera, as its driver can."
        )
    return depth


def to_metres(depth: np.ndarray) -> np.ndarray:
    """Return float32 metres, with 0 for whatever is no depth. Integers are taken as millimetres."""
    if depth.dtype.kind in "iu":
        depth = depth / 1000
    metres = np.nan_to_num(depth, posinf=0).clip(0).astype(np.float32)
    if metres.any():
        median = np.median(metres[metres > 0])
        if not _MIN_MEDIAN_DEPTH < median < _MAX_MEDIAN_DEPTH:
            raise InputError(
                f"The median depth comes out as {median:.3g} m. "
                "Check its unit: --depth-scale sets that of a file, and an array of floats must be in metres."
            )
    return metres


def parse_lens(K: ArrayLike, distortion: ArrayLike | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return K as (3, 3) and the distortion as (5,). ROS gives K as nine numbers, and OpenCV the other as a row."""
    try:
        matrix = np.asarray_chkfinite(K, float).reshape(3, 3)
        coefficients = None if distortion is None else np.asarray_chkfinite(distortion, float).reshape(5)
    except (TypeError, ValueError) as error:
        raise InputError(f"K is 3 x 3, and a distortion five numbers: {error}.") from None
    try:
        check_intrinsics(matrix.tolist())
    except ValueError as error:
        raise InputError(f"K cannot be {matrix.tolist()}: {error}.") from None
    return matrix, coefficients


def check_principal_point(K: np.ndarray, color: np.ndarray) -> None:
    """Raise if K seems to be for an image of another size than this one."""
    height, width = color.shape[:2]
    if not fits_image_size(K, np.array([width, height])):
        raise InputError(
            f"K's principal point is far from the middle of a {width} x {height} image. Is it for another size? "
            "If the image is a crop, give a camera file that states the crop's width and height."
        )
