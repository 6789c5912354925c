"""Gaussian noise for the simulated colour and depth sensors."""

import functools
import math

import numpy as np

_OFFSETS = 1 << 20  # The number of different fields of one shape. Each costs four bytes of the table.


def noise_field(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Return standard normal float32 values of this shape. They are shared, and must not be written to."""
    start = seed % _OFFSETS
    size = math.prod(shape)
    return _noise_table(size)[start : start + size].reshape(shape)


@functools.cache
def _noise_table(size: int) -> np.ndarray:
    """Each image reads this from its own offset, since drawing it afresh would take as long as the render."""
    return np.random.default_rng(0).standard_normal(size + _OFFSETS, np.float32)
