"""Procedural textures that tile, in families."""

import colorsys
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft

SIDE = 512
_Y, _X = (np.indices((SIDE, SIDE), dtype=np.float32) + 0.5) / SIDE


def pattern(seed: int, index: int, families: str = "training") -> np.ndarray:
    """Texture number `index`, as (SIDE, SIDE, 3) uint8. The families take turns."""
    rng = np.random.default_rng([seed, index])
    image = FAMILIES[families][index % len(FAMILIES[families])](rng)
    return (np.clip(image, 0, 1) * 255 + 0.5).astype(np.uint8)


def _field(rng: Generator, cycles: float, slope: float = 1.5, stretch: float = 1.0) -> np.ndarray:
    """Gaussian noise of unit variance, whose spectrum falls by `slope` beyond `cycles` a side."""
    frequency = np.hypot(fft.fftfreq(SIDE, 1 / SIDE)[:, None], fft.rfftfreq(SIDE, 1 / SIDE) * stretch)
    spectrum = fft.rfft2(rng.standard_normal((SIDE, SIDE), np.float32))
    noise = fft.irfft2(spectrum * ((1 + (frequency / cycles) ** 2) ** (-slope / 2)).astype(np.float32))
    return (noise - noise.mean()) / noise.std()


def _color(rng: Generator, hue: float | None = None, saturation: float = 0.85, darkest: float = 0.25) -> np.ndarray:
    hue = rng.random() if hue is None else rng.normal(hue, 0.02) % 1
    return np.array(colorsys.hsv_to_rgb(hue, saturation * rng.random(), rng.uniform(darkest, 0.97)), np.float32)


def _palette(rng: Generator, count: int) -> np.ndarray:
    return np.array([_color(rng) for _ in range(count)])


def _mix(a: np.ndarray, b: np.ndarray, share: np.ndarray) -> np.ndarray:
    return a + (b - a) * np.clip(share, 0, 1)[..., None]


def _grained(rng: Generator, image: np.ndarray, amount: float) -> np.ndarray:
    return image * (1 + amount * _field(rng, rng.uniform(3, 30), rng.uniform(0.6, 1.1)))[..., None]


def _cells(rng: Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A Voronoi diagram of count x count cells: each pixel's cell, and its distance from the border."""
    sites = rng.uniform(0.05, 0.95, (count, count, 2)).astype(np.float32)
    x, y = (
        (_X + 0.1 / count * _field(rng, count, 3)) * count,
        (_Y + 0.1 / count * _field(rng, count, 3)) * count,
    )
    column, row = np.floor(x).astype(int), np.floor(y).astype(int)
    first, second, cell = np.full_like(x, 9), np.full_like(x, 9), np.zeros_like(row)
    for i, j in np.ndindex(3, 3):
        near = (row + i - 1) % count * count + (column + j - 1) % count
        site = sites.reshape(-1, 2)[near]
        distance = np.hypot(column + j - 1 + site[..., 0] - x, row + i - 1 + site[..., 1] - y)
        second = np.minimum(second, np.maximum(first, distance))
        cell, first = np.where(distance < first, near, cell), np.minimum(first, distance)
    return cell, second - first


def _courses(rows: int, columns: int, stagger: float) -> tuple[np.ndarray, np.ndarray]:
    """Rectangles laid in rows: each pixel's rectangle, and its distance in pixels from the nearest joint."""
    row = (_Y * rows).astype(int)
    along = _X * columns + stagger * (row % 2)
    edge = np.minimum((0.5 - np.abs(along % 1 - 0.5)) / columns, (0.5 - np.abs(_Y * rows % 1 - 0.5)) / rows)
    return row * columns + along.astype(int) % columns, edge * SIDE


def noise(rng: Generator) -> np.ndarray:
    cycles, slope = np.exp(rng.uniform(0.5, 3.8)), rng.uniform(1.1, 2.6)
    a, b, c = _palette(rng, 3)
    image = _mix(a, b, 0.5 + rng.uniform(0.25, 1.5) * _field(rng, cycles, slope))
    return _grained(rng, _mix(image, c, _field(rng, cycles * 2, slope) - 0.4), 0.04)


def wood(rng: Generator) -> np.ndarray:
    light = np.array(colorsys.hsv_to_rgb(rng.uniform(0.05, 0.11), rng.uniform(0.3, 0.7), rng.uniform(0.45, 0.9)))
    planks = 2 * int(rng.integers(1, 5))
    plank, edge = _courses(planks, 1, 0.4)
    rings = _Y * rng.integers(14, 40) + 0.8 * _field(rng, 4, 3.5, stretch=4) + rng.random(planks)[plank]
    grain = 0.55 * (rings % 1) ** 2 + 0.16 * _field(rng, 80, 1.2, stretch=20)
    shade = rng.uniform(0.82, 1.1, planks)[plank] * (np.clip(edge / 1.5, 0.4, 1) if planks > 2 else 1)
    return _mix(light, light * [0.55, 0.45, 0.4], grain + 0.15) * shade[..., None]


def stone(rng: Generator) -> np.ndarray:
    base = _mix(_color(rng, saturation=0.3, darkest=0.4), _color(rng, saturation=0.3), 0.3 + 0.2 * _field(rng, 3))
    veins = np.exp(-np.abs(_field(rng, 3, 2.1)) * rng.uniform(4, 14))
    flecks = _field(rng, 90, 2.5) - rng.uniform(0.6, 3)
    return _grained(rng, _mix(_mix(base, _color(rng, saturation=0.4), veins), base * 0.3, 2 * flecks), 0.04)


def gravel(rng: Generator) -> np.ndarray:
    count = int(np.exp(rng.uniform(2, 3.7)))
    cell, border = _cells(rng, count)
    colors = _color(rng, 0.09, 0.35, 0.5) * rng.uniform(0.55, 1.15, (count**2, 1)) + rng.normal(0, 0.02, (count**2, 3))
    return _grained(rng, colors[cell] * np.clip(0.25 + 1.7 * np.sqrt(border), 0, 1)[..., None], 0.07)


def brick(rng: Generator) -> np.ndarray:
    rows = 2 * int(rng.integers(3, 10))
    cell, edge = _courses(rows, max(rows // 3, 2), 0.5)
    clay = np.array(colorsys.hsv_to_rgb(rng.uniform(0, 0.12), rng.uniform(0.15, 0.7), rng.uniform(0.4, 0.8)))
    colors = clay * rng.uniform(0.7, 1.15, (cell.max() + 1, 1))
    joint = edge + 0.5 * _field(rng, 40) - rng.uniform(1, 3)
    return _grained(rng, _mix(_color(rng, saturation=0.15), colors[cell], joint), 0.09)


def tiles(rng: Generator) -> np.ndarray:
    count = 2 * int(rng.integers(1, 9))
    cell, edge = _courses(count, count, 0.0)
    palette = _palette(rng, 4)
    checker = (np.arange(count**2) + np.arange(count**2) // count) % 2
    choice = (checker, rng.integers(0, 4, count**2), 0 * checker)[rng.integers(3)]
    colors = palette[choice] * rng.uniform(0.92, 1.05, (count**2, 1))
    return _grained(rng, _mix(_color(rng, saturation=0.2), colors[cell], edge - rng.uniform(0.5, 2.5)), 0.025)


def cloth(rng: Generator) -> np.ndarray:
    threads = int(rng.choice([48, 64, 96, 128]))
    palette = _palette(rng, int(rng.integers(1, 5)))
    dye = np.repeat(palette[rng.integers(0, len(palette), 16)], threads // 16, axis=0)
    column, row = (_X * threads).astype(int), (_Y * threads).astype(int)
    over = (column + row) // int(rng.integers(1, 3)) % 2 == 0
    roundness = np.abs(np.sin(np.pi * threads * np.where(over, _X, _Y)))
    return _grained(rng, dye[np.where(over, column, row)] * (0.65 + 0.4 * roundness)[..., None], 0.06)


def stripes(rng: Generator) -> np.ndarray:
    palette, repeats = _palette(rng, int(rng.integers(2, 6))), int(rng.integers(2, 14))
    bend = (0.0, np.abs(_Y * 4 % 1 - 0.5), 0.25 * _field(rng, 3, 3.5))[rng.integers(3)]
    band = np.searchsorted(np.sort(rng.random(len(palette) - 1)), (_X * repeats + bend) % 1)
    return _grained(rng, cv2.GaussianBlur(palette[band], (3, 3), 0.6), 0.03)


def dead_leaves(rng: Generator) -> np.ndarray:
    """Overlapping shapes with sizes that follow a power law, as in natural images."""
    palette = _palette(rng, int(rng.integers(3, 14)))
    image = np.full((SIDE, SIDE, 3), palette[0] * 255, np.uint8)
    angles = np.linspace(0, 2 * np.pi, int(rng.choice([3, 4, 20])), endpoint=False)
    for radius in np.minimum(rng.uniform(4, 10) / np.sqrt(rng.uniform(1e-6, 1, 1500)), 110):
        turned = angles + rng.uniform(0, 2 * np.pi)
        outline = radius * np.column_stack([np.cos(turned), np.sin(turned)]) + rng.uniform(0, SIDE, 2)
        color = (palette[rng.integers(len(palette))] * rng.uniform(190, 260)).tolist()
        wraps = [(0, SIDE if low < SIDE / 2 else -SIDE) for low in outline.mean(axis=0)]
        for shift in ((x, y) for x in wraps[0] for y in wraps[1]):
            cv2.fillConvexPoly(image, ((outline + shift) * 16).astype(np.int32), color, cv2.LINE_AA, 4)
    return image / np.float32(255)


def gradient(rng: Generator) -> np.ndarray:
    a, b, c = _palette(rng, 3)
    image = _mix(a, b, 0.5 + 0.5 * np.sin(2 * np.pi * _X * rng.integers(1, 3)))
    return _mix(image, c, 0.25 + 0.3 * _field(rng, 1.2, 5))


def near_plain(rng: Generator) -> np.ndarray:
    stains = 1 + rng.uniform(0.005, 0.03) * _field(rng, 2, 1.8)
    return _grained(rng, _color(rng, saturation=0.35, darkest=0.35) * stains[..., None], rng.uniform(0.005, 0.03))


def scuffed(rng: Generator) -> np.ndarray:
    """A pale laminate with smudges, scratches and specks."""
    marks = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(60):
        start, stroke = rng.uniform(60, SIDE - 60, 2), rng.normal(0, rng.choice([0.5, 8, 25]), 2)
        ends = (tuple(point.astype(int).tolist()) for point in (start, start + stroke))
        cv2.line(marks, *ends, int(rng.uniform(20, 110)), 1, cv2.LINE_AA)
    wear = 1 - 0.12 * (_field(rng, 5, 2.2) - 0.8).clip(0, 2) - marks / 255
    return _color(rng, 0.11, saturation=0.25, darkest=0.7) * wear[..., None]


def chipboard(rng: Generator) -> np.ndarray:
    flakes = np.maximum(_field(rng, 25, 2, stretch=5), _field(rng, 25, 2, stretch=5).T)
    return _color(rng, 0.1, saturation=0.45, darkest=0.6) * (0.9 + 0.1 * flakes)[..., None]


def dirt(rng: Generator) -> np.ndarray:
    """Sand with patches of soil and grit, in relief."""
    sand, soil = np.array([[0.74, 0.66, 0.53], [0.42, 0.34, 0.27]]) * rng.uniform(0.85, 1.1)
    height = _field(rng, 6, 1.3)
    relief = 1 + 0.2 * (height - np.roll(height, 2, axis=0)) - 0.5 * (_field(rng, 90, 3) - 1.6).clip(0, 1)
    return _mix(sand, soil, 0.35 + 0.4 * _field(rng, 3, 1.6)) * relief[..., None]


FAMILIES: dict[str, tuple[Callable[[Generator], np.ndarray], ...]] = {
    "training": (noise, wood, stone, gravel, brick, tiles, cloth, stripes, dead_leaves, gradient, near_plain, noise),
    "indoor": (scuffed, chipboard),
    "dirt": (dirt,),
}
