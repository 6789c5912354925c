"""A colour camera's blur, vignetting, exposure, white balance and noise, the same for every engine."""

import functools

import cv2
import numpy as np

from synthgen.noise import BYTE_ZERO, BYTES_PER_STD, byte_noise_field
from synthgen.sampling.scene import Cameras

_GAMMA = 2.2  # The power law that is closest to sRGB.
_MIN_BLUR_PX = 0.2  # A Gaussian with a smaller standard deviation changes no 8-bit value.
# Too little to show. OpenCV takes three times as long for a diagonal matrix as for any other.
_CROSSTALK = 1e-6


def develop(image: np.ndarray, camera: Cameras) -> np.ndarray:
    """Return an (H, W, 3 or 4) uint8 image as one camera records it."""
    blurs = camera.blur > _MIN_BLUR_PX
    has_gain = (camera.gain != 1).any()
    if image.shape[2] == 4 and (blurs or camera.vignetting or has_gain or camera.noise):
        image = cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
    if blurs:
        image = cv2.GaussianBlur(image, (0, 0), float(camera.blur))
    # With a pure power law, a gain in linear light is a gain in the encoded values too.
    if camera.vignetting:
        corner_gain = (1 - float(camera.vignetting)) ** (1 / _GAMMA)
        falloff = cv2.convertScaleAbs(_radius_squared(image.shape), alpha=corner_gain - 1, beta=255)
        image = cv2.multiply(image, falloff, scale=1 / 255)
    if has_gain:
        image = cv2.transform(image, np.diag(camera.gain ** (1 / _GAMMA)) + _CROSSTALK)
    if camera.noise:
        noise = byte_noise_field(image.shape, int(camera.noise_seed))
        weight = 255 * float(camera.noise) / BYTES_PER_STD
        image = cv2.addWeighted(image, 1.0, noise, weight, -BYTE_ZERO * weight)
    return image


@functools.cache
def _radius_squared(shape: tuple[int, ...]) -> np.ndarray:
    """Return an image of this shape that runs from 0 at the centre to 255 in the corners."""
    height, width, channels = shape
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2
    y = np.arange(height, dtype=np.float32) - (height - 1) / 2
    squared = y[:, None] ** 2 + x**2
    return np.repeat((255 * squared / squared.max())[..., None], channels, axis=2)
