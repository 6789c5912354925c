"""Blur, vignetting, exposure, white balance and noise, the same for every engine."""

import functools
import math

import cv2
import numpy as np

from synthgen.sampling.scene import Cameras

_GAMMA = 2.2
_NOISE_SLACK = 1 << 20


def develop(image: np.ndarray, camera: Cameras) -> np.ndarray:
    """The uint8 image, of three or four channels, as one camera records it."""
    if camera.blur > 0.2:
        image = cv2.GaussianBlur(image, (0, 0), float(camera.blur))
    if camera.vignetting or (camera.gain != 1).any():
        # With a pure power law, a gain in linear light is a gain in the encoded values too.
        gain = np.append(camera.gain ** (1 / _GAMMA), 1.0)
        edge = (1 - float(camera.vignetting)) ** (1 / _GAMMA)
        falloff = cv2.convertScaleAbs(_radius_squared(image.shape), alpha=edge - 1, beta=255)
        image = cv2.transform(cv2.multiply(image, falloff, scale=1 / 255), np.diag(gain[: image.shape[2]]))
    if camera.noise:
        noise = noise_field(image.shape, int(camera.noise_seed))
        image = cv2.addWeighted(image, 1.0, noise, 255 * float(camera.noise), 0.0, dtype=cv2.CV_8U)
    return image


def noise_field(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Standard normal float32 values, which must not be written to."""
    start, size = seed % _NOISE_SLACK, math.prod(shape)
    return _noise(size)[start : start + size].reshape(shape)


@functools.cache
def _radius_squared(shape: tuple[int, ...]) -> np.ndarray:
    """From 0 at the centre to 255 in the corners."""
    y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in shape[:2])
    squared = y[:, None] ** 2 + x**2
    return np.repeat((255 * squared / squared.max())[..., None], shape[2], axis=2)


@functools.cache
def _noise(size: int) -> np.ndarray:
    """Each image reads this from its own offset: drawing it afresh would take as long as the render."""
    return np.random.default_rng(0).standard_normal(size + _NOISE_SLACK, np.float32)
