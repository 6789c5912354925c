"""Turns a preset's hues, saturations and values into RGB."""

import numpy as np

from synthgen.sampling.draws import Draws
from synthgen.spec.looks import Material


def hsv_to_rgb(hue: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return (..., 3) colours. All three arguments run from 0 to 1."""
    # Each channel is a trapezoid over the six sectors of the colour wheel.
    sector = (hue[..., None] * 6 + [0, 4, 2]) % 6
    fully_saturated = np.clip(np.abs(sector - 3) - 1, 0, 1)
    return value[..., None] * (1 + saturation[..., None] * (fully_saturated - 1))


def draw_plain_colors(draws: Draws, spec: Material, count: int) -> np.ndarray:
    """Draw (n, count, 3) sRGB colours from a material's hue, saturation and value."""
    return hsv_to_rgb(
        hue=spec.hue_deg.quantile(draws.uniform("hue", count)) / 360,
        saturation=draws.get(spec, "saturation", count),
        value=draws.get(spec, "value", count),
    )
