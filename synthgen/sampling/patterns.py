"""Paints procedural textures that tile.

Each painter takes a random generator, and returns (SIDE, SIDE, 3) RGB values from about 0 to 1. Its numbers were chosen
for their looks. Datasets depend on them, and on the order of the calls to the generator.
"""

import colorsys
import itertools

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft

SIDE = 512  # Pixels.
_Y, _X = (np.indices((SIDE, SIDE), dtype=np.float32) + 0.5) / SIDE  # The pixels' centres, from 0 to 1.
_SMOOTHED_PIXELS = 4  # Anti-aliasing reaches less far than this beyond a polygon.
_SUBPIXEL_BITS = 4  # OpenCV takes a polygon's corners as fixed-point numbers.


def noise_field(rng: Generator, cycles: float, slope: float = 1.5, stretch: float = 1.0) -> np.ndarray:
    """Return (SIDE, SIDE) Gaussian noise of unit variance.

    Its spectrum is flat up to `cycles` a side, and then falls with the power `slope`. So fewer cycles give larger
    blobs, and a steeper slope gives smoother ones. They are `stretch` times as long along x as along y.
    """
    frequency_y = fft.fftfreq(SIDE, 1 / SIDE)[:, None]
    frequency_x = fft.rfftfreq(SIDE, 1 / SIDE) * stretch
    frequency = np.hypot(frequency_y, frequency_x)
    low_pass = (1 + (frequency / cycles) ** 2) ** (-slope / 2)
    white_spectrum = fft.rfft2(rng.standard_normal((SIDE, SIDE), np.float32))
    field = fft.irfft2(white_spectrum * low_pass.astype(np.float32))
    return (field - field.mean()) / field.std()


def random_color(
    rng: Generator, hue: float | None = None, max_saturation: float = 0.85, min_value: float = 0.25
) -> np.ndarray:
    """Return a (3,) RGB colour close to `hue`, which is in turns, or by default of any hue."""
    hue = rng.random() if hue is None else rng.normal(hue, 0.02) % 1
    saturation = max_saturation * rng.random()
    value = rng.uniform(min_value, 0.97)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32)


def _random_palette(rng: Generator, count: int) -> np.ndarray:
    return np.array([random_color(rng) for _ in range(count)])


def mix(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Blend two colours or images. The result is `first` where `weight` is 0 or less, and `second` from 1 on."""
    return first + (second - first) * np.clip(weight, 0, 1)[..., None]


def add_grain(rng: Generator, image: np.ndarray, std: float) -> np.ndarray:
    """Vary the brightness with fine noise of this relative standard deviation."""
    grain = noise_field(rng, cycles=rng.uniform(3, 30), slope=rng.uniform(0.6, 1.1))
    return image * (1 + std * grain)[..., None]


def _voronoi_cells(rng: Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's cell among count x count, and a measure of its distance from the cell's border, in cells."""
    sites = rng.uniform(0.05, 0.95, (count**2, 2)).astype(np.float32)  # One lies in each square of a grid.
    # The noise makes the borders wavy.
    x = (_X + 0.1 / count * noise_field(rng, count, 3)) * count
    y = (_Y + 0.1 / count * noise_field(rng, count, 3)) * count
    column = np.floor(x).astype(int)
    row = np.floor(y).astype(int)

    nearest = np.full_like(x, np.inf)
    second_nearest = np.full_like(x, np.inf)
    cell = np.zeros_like(row)
    for down, right in itertools.product((-1, 0, 1), repeat=2):
        neighbour = (row + down) % count * count + (column + right) % count
        site = sites[neighbour]
        distance = np.hypot(column + right + site[..., 0] - x, row + down + site[..., 1] - y)
        second_nearest = np.minimum(second_nearest, np.maximum(nearest, distance))
        cell = np.where(distance < nearest, neighbour, cell)
        nearest = np.minimum(nearest, distance)
    return cell, second_nearest - nearest


def _rectangular_cells(rows: int, columns: int, stagger: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's rectangle, and its distance in pixels from the nearest joint.

    Every other row is shifted by `stagger` times a rectangle's length.
    """
    row = (_Y * rows).astype(int)
    along_row = _X * columns + stagger * (row % 2)
    to_end = (0.5 - np.abs(along_row % 1 - 0.5)) / columns
    to_side = (0.5 - np.abs(_Y * rows % 1 - 0.5)) / rows
    cell = row * columns + along_row.astype(int) % columns
    return cell, np.minimum(to_end, to_side) * SIDE


def noise(rng: Generator) -> np.ndarray:
    """Paint clouds of two colours, with smaller patches of a third."""
    cycles = np.exp(rng.uniform(0.5, 3.8))
    slope = rng.uniform(1.1, 2.6)
    first, second, third = _random_palette(rng, 3)
    contrast = rng.uniform(0.25, 1.5)
    image = mix(first, second, 0.5 + contrast * noise_field(rng, cycles, slope))
    patches = noise_field(rng, cycles * 2, slope) - 0.4
    return add_grain(rng, mix(image, third, patches), 0.04)


def wood(rng: Generator) -> np.ndarray:
    """Paint brown planks with wavy growth rings and long fibres."""
    light = np.array(colorsys.hsv_to_rgb(rng.uniform(0.05, 0.11), rng.uniform(0.3, 0.7), rng.uniform(0.45, 0.9)))
    dark = light * [0.55, 0.45, 0.4]
    plank_count = 2 * int(rng.integers(1, 5))  # Staggered rows tile only if their number is even.
    plank, to_joint = _rectangular_cells(plank_count, 1, stagger=0.4)

    ring_count = rng.integers(14, 40)
    waves = 0.8 * noise_field(rng, 4, 3.5, stretch=4)
    ring_phase = _Y * ring_count + waves + rng.random(plank_count)[plank]
    fibres = noise_field(rng, 80, 1.2, stretch=20)
    darkness = 0.55 * (ring_phase % 1) ** 2 + 0.16 * fibres

    shade = rng.uniform(0.82, 1.1, plank_count)[plank]
    if plank_count > 2:
        shade = shade * np.clip(to_joint / 1.5, 0.4, 1)  # The joints are dark lines.
    return mix(light, dark, darkness + 0.15) * shade[..., None]


def stone(rng: Generator) -> np.ndarray:
    """Paint marble or granite: a pale ground with thin veins and dark flecks."""
    first = random_color(rng, max_saturation=0.3, min_value=0.4)
    second = random_color(rng, max_saturation=0.3)
    ground = mix(first, second, 0.3 + 0.2 * noise_field(rng, 3))
    veins = np.exp(-np.abs(noise_field(rng, 3, 2.1)) * rng.uniform(4, 14))  # They follow the noise's zero crossings.
    flecks = noise_field(rng, 90, 2.5) - rng.uniform(0.6, 3)  # The higher the threshold, the fewer there are.
    image = mix(ground, random_color(rng, max_saturation=0.4), veins)
    image = mix(image, ground * 0.3, 2 * flecks)
    return add_grain(rng, image, 0.04)


def gravel(rng: Generator) -> np.ndarray:
    """Paint sand-coloured pebbles that darken toward their borders."""
    count = int(np.exp(rng.uniform(2, 3.7)))
    pebble, to_border = _voronoi_cells(rng, count)
    base_color = random_color(rng, hue=0.09, max_saturation=0.35, min_value=0.5)
    brightness = rng.uniform(0.55, 1.15, (count**2, 1))
    colors = base_color * brightness + rng.normal(0, 0.02, (count**2, 3))
    shade = np.clip(0.25 + 1.7 * np.sqrt(to_border), 0, 1)
    return add_grain(rng, colors[pebble] * shade[..., None], 0.07)


def brick(rng: Generator) -> np.ndarray:
    """Paint red to yellow bricks with ragged edges, in grey mortar."""
    rows = 2 * int(rng.integers(3, 10))
    cell, to_joint = _rectangular_cells(rows, max(rows // 3, 2), stagger=0.5)
    clay = np.array(colorsys.hsv_to_rgb(rng.uniform(0, 0.12), rng.uniform(0.15, 0.7), rng.uniform(0.4, 0.8)))
    colors = clay * rng.uniform(0.7, 1.15, (cell.max() + 1, 1))
    raggedness = 0.5 * noise_field(rng, 40)
    joint_half_width = rng.uniform(1, 3)
    mortar = random_color(rng, max_saturation=0.15)
    image = mix(mortar, colors[cell], to_joint + raggedness - joint_half_width)
    return add_grain(rng, image, 0.09)


def tiles(rng: Generator) -> np.ndarray:
    """Paint square tiles in grout: a chequerboard, a mosaic of four colours, or all of one colour."""
    count = 2 * int(rng.integers(1, 9))
    cell, to_joint = _rectangular_cells(count, count, stagger=0.0)
    palette = _random_palette(rng, 4)
    row, column = np.divmod(np.arange(count**2), count)
    chequered = (row + column) % 2
    mosaic = rng.integers(0, 4, count**2)
    plain = np.zeros(count**2, int)
    layouts = [chequered, mosaic, plain]
    layout = layouts[rng.integers(len(layouts))]
    colors = palette[layout] * rng.uniform(0.92, 1.05, (count**2, 1))
    grout = random_color(rng, max_saturation=0.2)
    joint_half_width = rng.uniform(0.5, 2.5)
    return add_grain(rng, mix(grout, colors[cell], to_joint - joint_half_width), 0.025)


def cloth(rng: Generator) -> np.ndarray:
    """Paint a plain or twill weave, whose threads are dyed in 16 bands as in a tartan."""
    threads = int(rng.choice([48, 64, 96, 128]))
    palette = _random_palette(rng, int(rng.integers(1, 5)))
    band_colors = palette[rng.integers(0, len(palette), 16)]
    thread_colors = np.repeat(band_colors, threads // 16, axis=0)
    column = (_X * threads).astype(int)
    row = (_Y * threads).astype(int)
    threads_passed_over = int(rng.integers(1, 3))
    column_on_top = (column + row) // threads_passed_over % 2 == 0
    roundness = np.abs(np.sin(np.pi * threads * np.where(column_on_top, _X, _Y)))
    image = thread_colors[np.where(column_on_top, column, row)] * (0.65 + 0.4 * roundness)[..., None]
    return add_grain(rng, image, 0.06)


def stripes(rng: Generator) -> np.ndarray:
    """Paint repeating bands of random widths, which are straight, zigzag or wavy."""
    palette = _random_palette(rng, int(rng.integers(2, 6)))
    repeats = int(rng.integers(2, 14))
    zigzag = np.abs(_Y * 4 % 1 - 0.5)
    wavy = 0.25 * noise_field(rng, 3, 3.5)
    bends = (0.0, zigzag, wavy)
    bend = bends[rng.integers(len(bends))]
    band_edges = np.sort(rng.random(len(palette) - 1))
    band = np.searchsorted(band_edges, (_X * repeats + bend) % 1)
    antialiased = cv2.GaussianBlur(palette[band], (3, 3), 0.6)
    return add_grain(rng, antialiased, 0.03)


def dead_leaves(rng: Generator) -> np.ndarray:
    """Paint overlapping triangles, squares or discs, whose sizes follow a power law as in natural images."""
    palette = _random_palette(rng, int(rng.integers(3, 14)))
    image = np.full((SIDE, SIDE, 3), palette[0] * 255, np.uint8)
    corner_count = int(rng.choice([3, 4, 20]))
    corner_angles = np.linspace(0, 2 * np.pi, corner_count, endpoint=False)
    min_radius = rng.uniform(4, 10)
    radii = np.minimum(min_radius / np.sqrt(rng.uniform(1e-6, 1, 1500)), 110)
    turns = []
    centres = []
    colors = []
    for _ in radii:
        turns.append(rng.uniform(0, 2 * np.pi))
        centres.append([rng.uniform(0, SIDE), rng.uniform(0, SIDE)])
        colors.append((palette[rng.integers(len(palette))] * rng.uniform(190, 260)).tolist())
    angles = corner_angles + np.array(turns)[:, None]
    outlines = radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1) + np.array(centres)[:, None]

    # What leaves the image over its nearer borders comes back in over the opposite ones.
    shifts = np.where(outlines.mean(axis=1) < SIDE / 2, SIDE, -SIDE)[:, None] * [[0, 0], [0, 1], [1, 0], [1, 1]]
    copies = outlines[:, None] + shifts[:, :, None]
    is_in_image = ((copies.max(axis=2) > -_SMOOTHED_PIXELS) & (copies.min(axis=2) < SIDE + _SMOOTHED_PIXELS)).all(
        axis=2
    )
    corners = (copies * 2**_SUBPIXEL_BITS).astype(np.int32)
    for leaf, copy in np.argwhere(is_in_image).tolist():
        cv2.fillConvexPoly(image, corners[leaf, copy], colors[leaf], cv2.LINE_AA, _SUBPIXEL_BITS)
    return image / np.float32(255)


def gradient(rng: Generator) -> np.ndarray:
    """Paint one or two smooth waves between two colours, with a soft cloud of a third."""
    first, second, third = _random_palette(rng, 3)
    wave = np.sin(2 * np.pi * _X * rng.integers(1, 3))
    image = mix(first, second, 0.5 + 0.5 * wave)
    return mix(image, third, 0.25 + 0.3 * noise_field(rng, 1.2, 5))


def near_plain(rng: Generator) -> np.ndarray:
    """Paint one muted colour with faint stains, like a painted wall."""
    stains = 1 + rng.uniform(0.005, 0.03) * noise_field(rng, 2, 1.8)
    color = random_color(rng, max_saturation=0.35, min_value=0.35)
    return add_grain(rng, color * stains[..., None], rng.uniform(0.005, 0.03))


def scuffed(rng: Generator) -> np.ndarray:
    """Paint a pale laminate with smudges, scratches and specks."""
    marks = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(60):
        start = rng.uniform(60, SIDE - 60, 2)  # Marks do not wrap around, so they start away from the borders.
        typical_length = rng.choice([0.5, 8, 25])
        end = start + rng.normal(0, typical_length, 2)
        darkness = int(rng.uniform(20, 110))
        cv2.line(marks, start.astype(int).tolist(), end.astype(int).tolist(), darkness, 1, cv2.LINE_AA)
    smudges = (noise_field(rng, 5, 2.2) - 0.8).clip(0, 2)
    shade = 1 - 0.12 * smudges - marks / 255
    return random_color(rng, hue=0.11, max_saturation=0.25, min_value=0.7) * shade[..., None]


def chipboard(rng: Generator) -> np.ndarray:
    """Paint pale flakes of wood that lie across each other."""
    flakes_along_x = noise_field(rng, 25, 2, stretch=5)
    flakes_along_y = noise_field(rng, 25, 2, stretch=5).T
    shade = 0.9 + 0.1 * np.maximum(flakes_along_x, flakes_along_y)
    return random_color(rng, hue=0.1, max_saturation=0.45, min_value=0.6) * shade[..., None]


def dirt(rng: Generator) -> np.ndarray:
    """Paint sand with patches of soil and grit, in relief."""
    brightness = rng.uniform(0.85, 1.1)
    sand = np.array([0.74, 0.66, 0.53]) * brightness
    soil = np.array([0.42, 0.34, 0.27]) * brightness
    height = noise_field(rng, 6, 1.3)
    slope = height - np.roll(height, 2, axis=0)
    grit = (noise_field(rng, 90, 3) - 1.6).clip(0, 1)
    shade = 1 + 0.2 * slope - 0.5 * grit
    return mix(sand, soil, 0.35 + 0.4 * noise_field(rng, 3, 1.6)) * shade[..., None]
