"""Places a peak between the samples that show it."""

from typing import Literal

import numpy as np

_MIN_CURVATURE = 1e-20  # Three equal samples have their peak on the middle one.


def subpixel_offset(profiles: np.ndarray, fit: Literal["parabola", "centroid"] = "parabola") -> np.ndarray:
    """Return how far each peak lies from the middle one of its (..., n) samples, in samples. The result is (...,).

    `parabola` takes three samples, of which the middle one is the highest, and gives at most half a sample. It is
    exact for the logarithm of a Gaussian. `centroid` takes an odd number of weights that add up to one.
    """
    if fit == "centroid":
        count = profiles.shape[-1]
        return profiles @ (np.arange(count) - count // 2)
    before, middle, after = np.moveaxis(profiles, -1, 0)
    curvature = np.maximum(2 * middle - before - after, _MIN_CURVATURE)
    return np.clip(0.5 * (after - before) / curvature, -0.5, 0.5)
