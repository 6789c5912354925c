"""Painted backgrounds with what a crowded room has and a tiled texture lacks: panels, lamps, pipes and cables."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

_SHAPES = 40, 220  # the fewest and the most in a picture
_SUPERSAMPLED = 2


def room(seed: int, index: int, width: int, height: int) -> np.ndarray:
    """Background number `index`, as (height, width, 3) uint8."""
    rng = np.random.default_rng([seed, index])
    size = _SUPERSAMPLED * np.array([width, height])
    colorful, side = rng.uniform(0.05, 0.6), size.min()
    image = np.full((*size[::-1], 3), _color(rng, colorful), np.uint8)
    # From large to small, as furniture stands before walls and things before furniture.
    for extent in np.sort(side * 0.025 * 36 ** rng.random(rng.integers(*_SHAPES)) ** 1.6)[::-1]:
        paint = _pipe if (kind := rng.random()) < 0.07 and extent < 0.6 * side else _cable if kind > 0.9 else _panel
        paint(rng, image, rng.random(2) * size, extent, _color(rng, colorful))
    light = np.exp(rng.normal(0, 0.25, (*rng.integers(2, 7, 2), 1)) + rng.normal(0, 0.04, 3)).astype(np.float32)
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return (image * cv2.resize(light, (width, height), interpolation=cv2.INTER_CUBIC)).clip(0, 255).astype(np.uint8)


def _color(rng: Generator, colorful: float) -> np.ndarray:
    saturation = rng.uniform(0.1, 0.8) if rng.random() < colorful else rng.uniform(0, 0.12)
    value = rng.choice([rng.uniform(0.03, 0.25), rng.uniform(0.25, 0.85), 1.0], p=[0.25, 0.68, 0.07])
    return 255 * np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))


def _panel(rng: Generator, image: np.ndarray, middle: np.ndarray, extent: float, color: np.ndarray) -> None:
    """Upright, at times seen from the side, and at times in a frame."""
    half = extent / 2 * np.exp(-np.abs(rng.normal(0, 0.9, 2)))
    slant = rng.normal(0, rng.choice([0.02, 0.3]), (2, 2)) * [[0, 1], [0.3, 0]]
    corners = (middle + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half @ (np.eye(2) + slant)).astype(np.int32)
    cv2.fillConvexPoly(image, corners, color.tolist())
    if rng.random() < 0.3:
        cv2.polylines(image, [corners], True, _color(rng, 0.1).tolist(), int(rng.integers(1, int(3 + extent / 30))))


def _pipe(rng: Generator, image: np.ndarray, start: np.ndarray, extent: float, color: np.ndarray) -> None:
    """Round and shaded, so that not everything of that kind is the robot."""
    path = start + np.cumsum(rng.normal(0, extent / 3, (rng.integers(2, 5), 2)), axis=0)
    thickness, toward = extent * rng.uniform(0.08, 0.3), rng.normal(0, 0.2, 2).clip(-0.3, 0.3)
    for inward in np.linspace(0, 0.9, 7):
        points = (path + toward * thickness * inward).astype(np.int32)
        shade = color * (0.55 + 0.5 * inward**0.6)
        cv2.polylines(image, [points], False, shade.tolist(), max(int(thickness * (1 - inward)), 1))


def _cable(rng: Generator, image: np.ndarray, start: np.ndarray, extent: float, color: np.ndarray) -> None:
    angles = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(rng.normal(0, 0.15), 0.1, 24))
    path = start + np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]), axis=0) * extent / 10
    cv2.polylines(image, [path.astype(np.int32)], False, color.tolist(), int(rng.integers(1, 4)))
