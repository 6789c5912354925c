"""Paints backgrounds with what a crowded room has and a tiled texture lacks: panels, lamps, pipes and cables.

The numbers were chosen for their looks. Datasets depend on them, and on the order of the calls to the generator.
"""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

_SHAPE_COUNT_RANGE = (40, 220)  # From a bare room to a crowded one.
_SUPERSAMPLING = 2  # Shapes are painted at this many times the resolution, which smooths their edges.
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def paint_room(seed: int, index: int, width: int, height: int) -> np.ndarray:
    """Return background number `index` as (height, width, 3) uint8."""
    rng = np.random.default_rng([seed, index])
    canvas_size = _SUPERSAMPLING * np.array([width, height])
    shorter_side = canvas_size.min()
    colorful_share = rng.uniform(0.05, 0.6)
    canvas = np.full((*canvas_size[::-1], 3), _random_color(rng, colorful_share), np.uint8)

    # Shapes span 2.5% to 90% of the shorter side, and most are small.
    shape_count = rng.integers(*_SHAPE_COUNT_RANGE)
    extents = shorter_side * 0.025 * 36 ** (rng.random(shape_count) ** 1.6)
    # They are painted from large to small, as furniture stands before walls and things before furniture.
    for extent in np.sort(extents)[::-1]:
        kind = rng.random()
        position = rng.random(2) * canvas_size
        color = _random_color(rng, colorful_share)
        if kind < 0.07 and extent < 0.6 * shorter_side:
            _paint_pipe(rng, canvas, position, extent, color)
        elif kind > 0.9:
            _paint_cable(rng, canvas, position, extent, color)
        else:
            _paint_panel(rng, canvas, position, extent, color)

    image = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    return (image * _uneven_light(rng, width, height)).clip(0, 255).astype(np.uint8)


def _uneven_light(rng: Generator, width: int, height: int) -> np.ndarray:
    """Return (height, width, 3) gains that vary smoothly over the image, with a slight colour cast."""
    rows, columns = rng.integers(2, 7, 2)
    log_brightness = rng.normal(0, 0.25, (rows, columns, 1))
    log_color_cast = rng.normal(0, 0.04, 3)
    gains = np.exp(log_brightness + log_color_cast).astype(np.float32)
    return cv2.resize(gains, (width, height), interpolation=cv2.INTER_CUBIC)


def _random_color(rng: Generator, colorful_share: float) -> np.ndarray:
    """Return (3,) RGB up to 255. It is saturated with the probability `colorful_share`, and otherwise nearly grey."""
    is_colorful = rng.random() < colorful_share
    saturation = rng.uniform(0.1, 0.8) if is_colorful else rng.uniform(0, 0.12)
    dark = rng.uniform(0.03, 0.25)
    medium = rng.uniform(0.25, 0.85)
    lamp = 1.0
    value = rng.choice([dark, medium, lamp], p=[0.25, 0.68, 0.07])
    return 255 * np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))


def _paint_panel(rng: Generator, canvas: np.ndarray, centre: np.ndarray, extent: float, color: np.ndarray) -> None:
    """Paint an upright rectangle. Half of them are sheared as if seen from the side, and some have a frame."""
    half_size = extent / 2 * np.exp(-np.abs(rng.normal(0, 0.9, 2)))
    shear_std = rng.choice([0.02, 0.3])
    shear = rng.normal(0, shear_std, (2, 2)) * [[0, 1], [0.3, 0]]  # Level edges slant more than upright ones.
    corners = (centre + (_SQUARE * half_size) @ (np.eye(2) + shear)).astype(np.int32)
    cv2.fillConvexPoly(canvas, corners, color.tolist())
    if rng.random() < 0.3:
        frame_color = _random_color(rng, colorful_share=0.1)
        frame_width = int(rng.integers(1, int(3 + extent / 30)))
        cv2.polylines(canvas, [corners], isClosed=True, color=frame_color.tolist(), thickness=frame_width)


def _paint_pipe(rng: Generator, canvas: np.ndarray, start: np.ndarray, extent: float, color: np.ndarray) -> None:
    """Paint a bent tube that is shaded to look round, so that not everything of that kind is the robot."""
    point_count = rng.integers(2, 5)
    path = start + np.cumsum(rng.normal(0, extent / 3, (point_count, 2)), axis=0)
    diameter = extent * rng.uniform(0.08, 0.3)
    highlight_offset = rng.normal(0, 0.2, 2).clip(-0.3, 0.3)
    # Ever thinner and brighter strokes lead from the rim to the highlight.
    for inward in np.linspace(0, 0.9, 7):
        points = (path + highlight_offset * diameter * inward).astype(np.int32)
        shade = color * (0.55 + 0.5 * inward**0.6)
        thickness = max(int(diameter * (1 - inward)), 1)
        cv2.polylines(canvas, [points], isClosed=False, color=shade.tolist(), thickness=thickness)


def _paint_cable(rng: Generator, canvas: np.ndarray, start: np.ndarray, extent: float, color: np.ndarray) -> None:
    """Paint a thin line that curves one way on the whole, and wanders a little."""
    first_angle = rng.uniform(0, 2 * np.pi)
    mean_turn = rng.normal(0, 0.15)
    angles = first_angle + np.cumsum(rng.normal(mean_turn, 0.1, 24))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    path = start + np.cumsum(directions, axis=0) * extent / 10
    thickness = int(rng.integers(1, 4))
    cv2.polylines(canvas, [path.astype(np.int32)], isClosed=False, color=color.tolist(), thickness=thickness)
