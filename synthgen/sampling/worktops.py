"""Paints the tops of desks and benches, and the worn plastic of bins. The painters are as in patterns.py."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from synthgen.sampling import printed
from synthgen.sampling.patterns import SIDE, add_grain, mix, noise_field, random_color, stone, wood

# The hue in turns, the saturation and the value of the colours that bins and mats are sold in.
_STOCK_COLORS = (
    (0.6, 0.8, 0.62),
    (0.62, 0.75, 0.42),
    (0.57, 0.7, 0.72),
    (0.6, 0.05, 0.55),
    (0.6, 0.06, 0.36),
    (0.6, 0.08, 0.17),
    (0.0, 0.8, 0.66),
    (0.4, 0.65, 0.45),
    (0.13, 0.8, 0.85),
    (0.12, 0.05, 0.85),
)


def _stock_color(rng: Generator) -> np.ndarray:
    hue, saturation, value = _STOCK_COLORS[rng.integers(len(_STOCK_COLORS))] * rng.normal(1, (0.02, 0.08, 0.08))
    return np.array(colorsys.hsv_to_rgb(hue, min(saturation, 1), min(value, 1)), np.float32)


def _wear(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Add grime, dust and pale scratches to a colour or an image."""
    amount = rng.uniform(0.3, 1)
    scratches = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(int(150 * amount)):
        # Each is an arc of a thin ellipse. They do not wrap around, so they keep away from the borders.
        centre = rng.integers(40, SIDE - 40, 2).tolist()
        axes = (int(rng.uniform(2, 40)), int(rng.uniform(0, 6)))
        cv2.ellipse(scratches, centre, axes, rng.uniform(0, 180), 20, 140, rng.uniform(10, 60), 1, cv2.LINE_AA)
    grime = (noise_field(rng, 3, 1.5) - 0.3).clip(0, 2)
    image = mix(image, np.array([0.16, 0.14, 0.11]), 0.16 * amount * grime)
    dust = (noise_field(rng, 6, 1.1) - 0.8).clip(0, 2)
    return add_grain(rng, mix(image, np.array([0.8, 0.79, 0.76]), scratches / 255 + 0.08 * amount * dust), 0.015)


def worn_plastic(rng: Generator) -> np.ndarray:
    """Paint a bin or a rubber mat that has been in use."""
    return _wear(rng, _stock_color(rng))


def veneer(rng: Generator) -> np.ndarray:
    """Paint beech, oak or walnut with a fine, straight grain."""
    color = np.array(colorsys.hsv_to_rgb(rng.uniform(0.06, 0.11), rng.uniform(0.25, 0.55), rng.uniform(0.4, 0.9)))
    figure = np.sin(5 * noise_field(rng, 9, 3.5, stretch=8))
    darkness = 0.3 + 0.1 * figure + 0.14 * noise_field(rng, 90, 1.1, stretch=30)
    return _wear(rng, mix(color, color * [0.66, 0.56, 0.48], darkness))


def laminate(rng: Generator) -> np.ndarray:
    """Paint a white, grey or black desk."""
    return _wear(rng, random_color(rng, max_saturation=0.12, min_value=0.12))


def cutting_mat(rng: Generator) -> np.ndarray:
    """Paint a mat with a grid of thin lines."""
    steps = np.arange(SIDE)
    lines = 0.25 * (steps % 16 == 0) + 0.35 * (steps % 128 < 2)
    return _wear(rng, mix(_stock_color(rng) * 0.7, np.full(3, 0.9), np.maximum.outer(lines, lines)))


def fixture_plate(rng: Generator) -> np.ndarray:
    """Paint a grey plate with rows of holes or with slots."""
    pitch = int(rng.choice([32, 64]))
    offsets = np.arange(SIDE) % pitch - pitch / 2
    is_slotted = rng.random() < 0.4
    distance = np.hypot(offsets[:, None], offsets * (not is_slotted))
    plate = rng.uniform(0.25, 0.7) * (1 + 0.04 * noise_field(rng, 70, 1.2, stretch=25))
    return mix(_wear(rng, plate[..., None] * [0.97, 1, 1.03]), np.full(3, 0.06), 0.12 * pitch - distance)


def littered_desk(rng: Generator) -> np.ndarray:
    """Paint a desk that is partly hidden under papers."""
    grounds = (veneer, laminate, wood, stone)
    return printed.strew(rng, grounds[rng.integers(len(grounds))](rng), count=int(rng.integers(4, 13)))
