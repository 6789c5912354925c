"""Paints printed matter: pages, covers, markers, drawings and packaging.

Each painter takes a random generator, and returns (SIDE, SIDE, 3) RGB values from about 0 to 1. Its numbers were chosen
for their looks. Datasets depend on them, and on the order of the calls to the generator.
"""

import colorsys
import itertools
import string

import cv2
import numpy as np
from numpy.random import Generator

from synthgen.sampling.patterns import SIDE

Color = tuple[float, ...]  # RGB from 0 to 255.

_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_COMPLEX)
_FONT_HEIGHT = 22  # Pixels, of a capital at a scale of 1.
_LETTERS = np.array(list(string.ascii_lowercase + "aeeinorst" + " " * 6))
_BLACK = (22, 22, 25)
_WHITE = (244, 243, 238)


def _ink(rng: Generator) -> Color:
    """Return a colour as printers use them: mostly strong, and at times very dark."""
    value = rng.uniform(0.6, 1) if rng.random() < 0.6 else rng.uniform(0.1, 0.5)
    hue = rng.choice([0, 0.05, 0.14, 0.6, rng.random(), rng.random()]) + rng.normal(0, 0.015)
    return tuple(255 * channel for channel in colorsys.hsv_to_rgb(hue % 1, rng.uniform(0.45, 0.95), value))


def _legible_on(color: Color) -> Color:
    return _BLACK if np.dot(color, (0.3, 0.6, 0.1)) > 130 else _WHITE


def _sheet(color: Color, side: int = SIDE) -> np.ndarray:
    return np.full((side, side, 3), color, np.uint8)


def _write(rng: Generator, area: np.ndarray, height: int, color: Color, is_bold: bool = False) -> None:
    """Fill an area of a sheet with lines of made-up words, whose capitals are `height` pixels tall."""
    font = int(rng.choice(_FONTS))
    thickness = max(height // (6 if is_bold else 12), 1)
    for baseline in range(height + 1, len(area), round(1.7 * height)):
        length = int(area.shape[1] / (0.7 * height) * min(rng.uniform(0.4, 3), 1))
        text = "".join(rng.choice(_LETTERS, length)).strip()
        text = text.upper() if is_bold and font == _FONTS[1] else text.capitalize()
        cv2.putText(area, text, (thickness, baseline), font, height / _FONT_HEIGHT, color, thickness, cv2.LINE_AA)


def _clouds(rng: Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Return noise of about unit variance, with detail from `cells` a side down to a few pixels."""
    total = np.zeros((128, 128), np.float32)
    for octave in range(5):
        grid = rng.standard_normal((cells << octave, cells << octave), np.float32)
        total += cv2.resize(grid, total.shape, interpolation=cv2.INTER_CUBIC) * 0.6**octave
    return cv2.resize(total, (shape[1], shape[0]))


def _photograph(rng: Generator, area: np.ndarray) -> None:
    """Fill an area with something like a photograph: shaded regions of a few colours, with deep shadows."""
    picture = np.full(area.shape, _ink(rng), np.float32)
    for _ in range(3):
        region = _clouds(rng, area.shape, int(rng.integers(2, 5))) - rng.uniform(0, 0.8)
        color = np.array(_ink(rng), np.float32) * 0.75 + rng.uniform(0, 70)
        picture += (color - picture) * np.clip(region * rng.choice([1, 12]), 0, 1)[..., None]
    area[:] = np.clip(picture * np.exp(0.38 * _clouds(rng, area.shape, 4) - 0.1)[..., None], 0, 255)


def _barcode(rng: Generator, area: np.ndarray) -> None:
    area[:] = _WHITE
    bars = area[6:-6, 8:-8]
    bars[:, np.repeat(rng.random(bars.shape[1]) < 0.5, 2)[: bars.shape[1]]] = _BLACK


def _random_area(rng: Generator, sheet: np.ndarray, height: int, width: int) -> np.ndarray:
    top = rng.integers(8, len(sheet) - height - 7)
    left = rng.integers(8, len(sheet) - width - 7)
    return sheet[top : top + height, left : left + width]


def page(rng: Generator) -> np.ndarray:
    """Paint a page of a magazine or a manual: a headline, and columns of text with pictures."""
    paper = _WHITE if rng.random() < 0.7 else _ink(rng)
    text_color = _legible_on(paper)
    sheet = _sheet(paper)
    _write(rng, sheet[24:80, 28:-28], int(rng.integers(18, 40)), _ink(rng), is_bold=True)
    edges = np.linspace(28, SIDE - 16, int(rng.integers(2, 5))).astype(int)
    for left, right in itertools.pairwise(edges):
        breaks = [90, int(rng.integers(170, 260)), int(rng.integers(310, 410)), SIDE - 16]
        for top, bottom in itertools.pairwise(breaks):
            block = sheet[top : bottom - 10, left : right - 12]
            if rng.random() < 0.3:
                _photograph(rng, block)
            else:
                _write(rng, block, int(rng.integers(6, 9)), text_color)
    return sheet / np.float32(255)


def cover(rng: Generator) -> np.ndarray:
    """Paint a cover or a leaflet: a picture to the edges, with a large title and a few lines."""
    sheet = _sheet(_BLACK)
    _photograph(rng, sheet)
    if rng.random() < 0.6:
        top = int(rng.integers(0, 380))
        sheet[top : top + int(rng.integers(70, 260))] = _ink(rng)
    _write(rng, _random_area(rng, sheet, 100, 460), int(rng.integers(40, 85)), _WHITE, is_bold=True)
    for _ in range(3):
        color = _ink(rng) if rng.random() < 0.5 else _WHITE
        _write(rng, _random_area(rng, sheet, 80, 220), int(rng.integers(9, 22)), color, is_bold=True)
    return sheet / np.float32(255)


def markers(rng: Generator) -> np.ndarray:
    """Paint a grid of square fiducial markers, or a chequerboard for calibration."""
    count = int(rng.choice([4, 6, 8]))
    bits = int(rng.integers(3, 7))
    if rng.random() < 0.2:
        is_white = np.indices((2 * count, 2 * count)).sum(axis=0) % 2 == 0
    else:
        codes = rng.random((count, bits, count, bits)) < 0.45
        around = ((0, 0), (1, 1), (0, 0), (1, 1))
        framed = np.pad(np.pad(codes, around), around, constant_values=True)
        is_white = framed.reshape(count * (bits + 4), -1)
    cells = np.where(is_white[..., None], _WHITE, _BLACK).astype(np.uint8)
    return cv2.resize(cells, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)


def drawing(rng: Generator) -> np.ndarray:
    """Paint a technical drawing: outlines, holes and notes inside a frame."""
    sheet = _sheet(_WHITE)
    cv2.rectangle(sheet, (14, 14), (SIDE - 14, SIDE - 14), _BLACK, 2)
    for _ in range(int(rng.integers(5, 11))):
        centre = rng.integers(90, SIDE - 90, 2)
        half_size = rng.integers(12, 75, 2)
        cv2.rectangle(sheet, (centre - half_size).tolist(), (centre + half_size).tolist(), _BLACK, 1)
        cv2.circle(sheet, centre.tolist(), int(half_size.min() * rng.uniform(0.3, 0.9)), _BLACK, 2, cv2.LINE_AA)
        _write(rng, _random_area(rng, sheet, 24, 90), 7, _BLACK)
    return sheet / np.float32(255)


def packet(rng: Generator) -> np.ndarray:
    """Paint the print on a product's box or can: bands of colour, a badge, a name and a barcode."""
    ground = _ink(rng) if rng.random() < 0.7 else _WHITE
    sheet = _sheet(ground)
    for _ in range(int(rng.integers(1, 4))):
        top = int(rng.integers(0, SIDE - 20))
        sheet[top : top + int(rng.integers(10, 150))] = _ink(rng)
    _photograph(rng, _random_area(rng, sheet, *rng.integers(110, 260, 2)))
    centre = rng.integers(110, SIDE - 110, 2).tolist()
    cv2.ellipse(sheet, centre, rng.integers(35, 105, 2).tolist(), 0, 0, 360, _ink(rng), -1, cv2.LINE_AA)
    for height in (int(rng.integers(35, 70)), int(rng.integers(16, 30)), 9):
        _write(rng, _random_area(rng, sheet, 90, 200 + 4 * height), height, _legible_on(ground), is_bold=True)
    _barcode(rng, _random_area(rng, sheet, 60, 110))
    return sheet / np.float32(255)


def cardboard(rng: Generator) -> np.ndarray:
    """Paint corrugated board with tape, stamped words and a shipping label."""
    brown = 255 * np.array(colorsys.hsv_to_rgb(rng.uniform(0.07, 0.1), rng.uniform(0.3, 0.5), rng.uniform(0.55, 0.8)))
    ribs = 1 + 0.02 * np.sin(np.arange(SIDE) * np.pi / 4) + 0.02 * _clouds(rng, (SIDE, SIDE), 6)
    sheet = (brown * ribs[..., None]).astype(np.uint8)
    _write(rng, _random_area(rng, sheet, 110, 340), int(rng.integers(20, 48)), _BLACK, is_bold=True)
    top = int(rng.integers(0, SIDE - 70))
    sheet[top : top + 70] = sheet[top : top + 70] * (0.9, 0.8, 0.65)
    label = _random_area(rng, sheet, 130, 180)
    label[:] = _WHITE
    _write(rng, label[8:70, 8:-8], 8, _BLACK)
    _barcode(rng, label[74:])
    return sheet / np.float32(255)


def keys(rng: Generator) -> np.ndarray:
    """Paint the rows of keys of a keyboard or a control panel."""
    is_dark = rng.random() < 0.75
    sheet = _sheet((12, 12, 14) if is_dark else (120, 120, 122))
    pitch = int(rng.choice([32, 64]))
    shade = rng.uniform(30, 60) if is_dark else rng.uniform(185, 225)
    for top, left in itertools.product(range(0, SIDE, pitch), repeat=2):
        key = sheet[top + 3 : top + pitch - 3, left + 3 : left + pitch - 3]
        key[:] = np.linspace(1.12, 0.88, len(key))[:, None, None] * shade
        letter = chr(rng.integers(ord("A"), ord("Z") + 1))
        cv2.putText(key, letter, (4, pitch // 2), _FONTS[0], pitch / 90, _legible_on((shade,) * 3), 1, cv2.LINE_AA)
    return sheet / np.float32(255)


def collage(rng: Generator) -> np.ndarray:
    """Paint scraps of print and of plain colour, large and small, with the sharp edges and deep shadows of clutter."""
    sheets = [painter(rng) for painter in (cover, packet, page, markers)]
    image = sheets[0].copy()
    for radius in np.geomspace(110, rng.uniform(6, 16), int(rng.integers(120, 420))).astype(int).tolist():
        side = 2 * radius
        if rng.random() < 0.5:
            scrap = _random_area(rng, sheets[rng.integers(len(sheets))], side, side)
        else:
            color = (_ink(rng), _ink(rng), _BLACK, _WHITE)[rng.integers(4)]
            scrap = np.array(color, np.float32) / 255 * np.linspace(1, rng.uniform(0.4, 1), side)[:, None, None]
        outline = ((radius, radius), (1.4 * radius, radius * rng.uniform(0.15, 1.4)), rng.uniform(0, 180))
        coverage = np.zeros((side, side, 1), np.uint8)
        if rng.random() < 0.3:
            cv2.ellipse(coverage, outline, 255, cv2.FILLED, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(coverage, cv2.boxPoints(outline).astype(np.int32), 255, cv2.LINE_AA)
        top, left = rng.integers(0, SIDE - side, 2)
        area = image[top : top + side, left : left + side]
        area += (scrap * rng.uniform(0.45, 1) - area) * (coverage / np.float32(255))
        if rng.random() < 0.1:  # Scraps then cross the borders too, so that the texture tiles.
            image = np.roll(image, rng.integers(0, SIDE, 2), axis=(0, 1))
    return image


def strew(rng: Generator, ground: np.ndarray, count: int) -> np.ndarray:
    """Return a texture with `count` printed sheets lying on it, each with a thin shadow. It still tiles."""
    image = ground.astype(np.float32)
    painters = (page, cover, cover, packet, drawing, markers)
    for _ in range(count):
        size = np.array([rng.uniform(0.6, 0.85), 1]) * rng.uniform(0.16, 0.36) * SIDE
        sheet = cv2.resize(painters[rng.integers(len(painters))](rng), size.astype(int), interpolation=cv2.INTER_AREA)
        placement = cv2.getRotationMatrix2D((size / 2).tolist(), rng.uniform(0, 360), 1)
        placement[:, 2] += (SIDE - size) / 2
        placed = cv2.warpAffine(np.dstack([sheet, np.ones_like(sheet[..., 0])]), placement, (SIDE, SIDE))
        coverage = placed[..., 3]
        shadow = cv2.GaussianBlur(coverage, (0, 0), 1.2)
        image = np.roll(image, rng.integers(0, SIDE, 2), axis=(0, 1))
        image = image * ((1 - 0.6 * shadow) * (1 - coverage))[..., None] + placed[..., :3]
    return image
