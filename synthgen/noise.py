"""Gaussian noise for the simulated colour and depth sensors."""

import functools
import math

import numpy as np

# Noise in bytes has this mean and this standard deviation, and so ends at five of those.
BYTE_ZERO = 128
BYTES_PER_STD = 25
_OFFSETS = 1 << 20  # The number of different fields of one shape. Each costs one entry of the table.


def noise_field(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Return standard normal float32 values of this shape. They are shared, and must not be written to."""
    return _read_table(_float_table(math.prod(shape)), shape, seed)


def byte_noise_field(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Like `noise_field`, but as uint8, which OpenCV adds to an 8-bit image three times as quickly."""
    return _read_table(_byte_table(math.prod(shape)), shape, seed)


def _read_table(table: np.ndarray, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Each image reads from its own offset, since drawing its noise afresh would take as long as the render."""
    start = seed % _OFFSETS
    return table[start : start + math.prod(shape)].reshape(shape)


@functools.cache
def _float_table(size: int) -> np.ndarray:
    return _draw_noise(size)


@functools.cache
def _byte_table(size: int) -> np.ndarray:
    return np.rint(BYTES_PER_STD * _draw_noise(size) + BYTE_ZERO).clip(0, 255).astype(np.uint8)


def _draw_noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(size + _OFFSETS, np.float32)
