"""Writes a caption at each outline in a picture, where it covers least of the lines and of the other captions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from synthgen.viewing.overlay import Color, caption_font

_WHITE = (255, 255, 255)
_TEXT_SCALE = 0.85  # Of a contact sheet's text, since a photograph's objects are often small.
_CROWD = 12  # With more captions than this, the text is smaller still.
_CROWDED_TEXT_SCALE = 0.65
_GAP_PX = 2  # Between a caption and its outline, and around its text.
_OVERLAP_COST = 1000  # Of covering another caption whole, in points of outlines that are covered.
_OFFSET_COST = 10  # Of each step down the list of places, in the same unit. It keeps captions above their outlines.


class Caption(NamedTuple):
    """A text that belongs to an outline."""

    text: str
    color: Color
    points: np.ndarray  # (n, 2) pixels of the outline
    is_filled: bool  # black on the colour, and not the colour on black


def draw_captions(image: np.ndarray, captions: Sequence[Caption]) -> Image.Image:
    """Return an (H, W, 3) image with the captions. The first ones get the best places, and lie on top."""
    picture = Image.fromarray(image)
    if not captions:
        return picture
    font = caption_font(picture, _CROWDED_TEXT_SCALE if len(captions) > _CROWD else _TEXT_SCALE)
    all_points = np.concatenate([caption.points for caption in captions])
    boxes = np.zeros((0, 2, 2))
    for caption in captions:
        left, top, right, bottom = font.getbbox(caption.text)
        size = np.array([right - left, bottom - top]) + 2 * _GAP_PX
        corners = _places(caption.points, size).clip(0, np.maximum(picture.size - size, 0))
        costs = [_cost(corner, size, all_points, boxes) for corner in corners]
        corner = np.round(corners[np.argmin(costs + _OFFSET_COST * np.arange(len(corners)))])
        boxes = np.concatenate([boxes, [[corner, corner + size]]])

    draw = ImageDraw.Draw(picture)
    for caption, (low, high) in reversed(list(zip(captions, boxes, strict=True))):
        ground, ink = (caption.color, "black") if caption.is_filled else ("black", caption.color)
        left, top, _, _ = font.getbbox(caption.text)
        draw.rectangle((*low, *(high - 1)), fill=ground)
        draw.text((low[0] + _GAP_PX - left, low[1] + _GAP_PX - top), caption.text, fill=ink, font=font)
    return picture


def with_title(picture: Image.Image, title: str) -> Image.Image:
    """Return a picture with a line of text in its bottom left corner."""
    corner = np.array([[0, picture.height]])
    return draw_captions(np.asarray(picture), [Caption(" ".join(title.split()), _WHITE, corner, is_filled=False)])


def _places(points: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return the (5, 2) top left corners of a caption above, below, within, left and right of an outline."""
    reach = size / 2 + _GAP_PX
    leftmost, topmost = points[points.argmin(axis=0)]
    rightmost, bottommost = points[points.argmax(axis=0)]
    above = topmost - (0, reach[1])
    below = bottommost + (0, reach[1])
    left = leftmost - (reach[0], 0)
    right = rightmost + (reach[0], 0)
    return np.array([above, below, points.mean(axis=0), left, right]) - size / 2


def _cost(corner: np.ndarray, size: np.ndarray, points: np.ndarray, boxes: np.ndarray) -> float:
    """Return how much a caption would hide of (n, 2) points of outlines, and of other captions' (m, 2, 2) boxes."""
    covered_points = ((points >= corner) & (points <= corner + size)).all(axis=1).sum()
    overlaps = (np.minimum(boxes[:, 1], corner + size) - np.maximum(boxes[:, 0], corner)).clip(0)
    return float(covered_points + _OVERLAP_COST * overlaps.prod(axis=1).sum() / size.prod())
