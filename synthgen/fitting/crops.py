"""Cuts a network's input out of a photograph, at any position, scale and angle."""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

# The fully convolutional networks halve their input five times, so its sides must be multiples of this.
SIDE_MULTIPLE = 32

_BORDERS = {"replicate": cv2.BORDER_REPLICATE, "zero": cv2.BORDER_CONSTANT}


class ImagePyramid:
    """An image with its halvings, which are made when they are first needed, for sampling it without aliasing."""

    def __init__(self, image: np.ndarray, max_pixels: float = np.inf) -> None:
        """Levels of more than `max_pixels` are not kept. Sizes and positions stay in the whole image's pixels."""
        self.size = np.array(image.shape[1::-1])  # width and height
        self._first_level = 0
        while image.shape[0] * image.shape[1] > max_pixels:
            image = cv2.pyrDown(image)
            self._first_level += 1
        self._levels = [np.ascontiguousarray(image)]

    def level(self, step: float) -> tuple[np.ndarray, int]:
        """Return the level for samples that are `step` pixels apart, and the factor by which it is smaller."""
        number = max(int(np.log2(max(step, 1))), self._first_level)
        while self._first_level + len(self._levels) <= number:
            # Pixel i of a level is centred on pixel 2i of the level before it.
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[number - self._first_level], 2**number


class Crop(NamedTuple):
    """Where a crop lies in its image."""

    centre: np.ndarray  # (2,) in the image's pixels
    step: float | np.ndarray  # the image's pixels for one of the crop's: one number, or one for x and one for y
    size: tuple[int, int]  # the crop's width and height
    angle: float = 0.0  # radians

    @classmethod
    def of_box(cls, left: int, top: int, width: int, height: int, size: tuple[int, int]) -> "Crop":
        """The crop that resizes a box of whole pixels to `size`."""
        extent = np.array([width, height])
        centre = np.array([left, top]) + (extent - 1) / 2
        return cls(centre, extent / size, size)

    @property
    def rotation(self) -> np.ndarray:
        """(2, 2), whose columns are the crop's axes in the image."""
        cosine = math.cos(self.angle)
        sine = math.sin(self.angle)
        return np.array([[cosine, -sine], [sine, cosine]])

    def image_from_crop(self, stride: int = 1) -> np.ndarray:
        """Return the (2, 3) matrix from the crop's pixels, or its blocks of `stride` pixels, to the image's."""
        linear = self.step * stride * self.rotation
        last_pixel = np.array(self.size) // stride - 1
        return np.column_stack([linear, self.centre - linear @ last_pixel / 2])


def crop_image(
    image: ImagePyramid | np.ndarray,
    crop: Crop,
    resampling: Literal["linear", "nearest", "area"] = "linear",
    border: Literal["replicate", "zero"] = "replicate",
) -> np.ndarray:
    """Return the crop's pixels, as an array of its height and width with the image's channels and type.

    A network must be given the resampling that it was trained with:
    `linear` is bilinear, and needs a pyramid if it is to shrink without aliasing. `nearest` never blends, as depth
    requires. `area` averages all the pixels that each one covers, and takes an array and a crop from `Crop.of_box`.
    `border` says what lies beyond the image.
    """
    matrix = crop.image_from_crop()
    if isinstance(image, ImagePyramid):
        pixels, factor = image.level(float(np.max(crop.step)))
        matrix = matrix / factor
    elif resampling == "area":
        return _resize_box(image, crop, _BORDERS[border])
    else:
        pixels = image
    interpolation = cv2.INTER_LINEAR if resampling == "linear" else cv2.INTER_NEAREST
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, crop.size, flags=flags, borderMode=_BORDERS[border])


def sample_pixels(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return an (H, W) image's values at (..., 2) whole pixels (u, v), and zero for pixels beyond it."""
    height, width = image.shape
    u, v = pixels[..., 0], pixels[..., 1]
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    flat_indices = np.where(inside, v * width + u, 0)
    return image.ravel()[flat_indices] * inside


def _resize_box(pixels: np.ndarray, crop: Crop, border: int) -> np.ndarray:
    """`cv2.warpAffine` cannot average over areas, so the box is cut out, padded and resized."""
    extent = np.rint(crop.step * np.array(crop.size)).astype(int)
    left, top = np.rint(crop.centre - (extent - 1) / 2).astype(int).tolist()
    right = left + int(extent[0])
    bottom = top + int(extent[1])
    inside = pixels[max(top, 0) : bottom, max(left, 0) : right]
    margins = (-top, bottom - pixels.shape[0], -left, right - pixels.shape[1])
    padded = cv2.copyMakeBorder(inside, *(max(margin, 0) for margin in margins), border)
    shrinks = extent[0] > crop.size[0]
    return cv2.resize(padded, crop.size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
