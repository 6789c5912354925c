"""Draws a belief and some poses from above. It uses Pillow, since matplotlib takes longer to import than an answer."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import Estimate

_SUPERSAMPLING = 2  # Pillow draws lines without anti-aliasing.
# These are shares of the picture's side.
_PLOT_LEFT = 0.14
_PLOT_TOP = 0.08
_PLOT_SIDE = 0.82
_FONT_SIZE = 0.026
_DOT_RADIUS = 0.006
_LINE_WIDTH = 0.004
_TICK_LENGTH = 0.01
_HEADING_LENGTH = 0.065

_EMPTY_SPAN_M = 1.0  # What the map shows if there is no belief.
_MAX_TICKS = 8
_PALEST = np.array([247, 251, 255])
_DARKEST = np.array([8, 48, 107])
_COLORS = {"estimate": "darkorange", "candidate": "crimson", "truth": "forestgreen"}  # The frame is black.


def draw_map(estimate: Estimate, truth: Pose | None, side_px: int) -> Image.Image:
    """Return a square RGB picture of the belief and the poses, in the base frame and in millimetres."""
    plot = _Plot(side_px * _SUPERSAMPLING, estimate)
    if estimate.belief:
        plot.shade(estimate.belief, estimate.frame)
    poses = [("tool" if estimate.step == "fine" else "base", estimate.frame)]
    if estimate.found:
        poses.append(("estimate", estimate.pose))
    poses += [("candidate", candidate) for candidate in estimate.candidates if candidate != estimate.pose]
    if truth:
        poses.append(("truth", truth))
    for name, pose in poses:
        plot.mark(name, pose)
    plot.draw_legend(list(dict.fromkeys(name for name, _ in poses)))
    outcome = f"confidence {estimate.confidence:.0%}" if estimate.found else "no answer"
    plot.draw_axes(title=f"{estimate.step}, {outcome}")
    return plot.picture.reduce(_SUPERSAMPLING)


class _Plot:
    """A picture of `side` pixels, with a square of the support that holds all bins of an estimate's belief."""

    def __init__(self, side: int, estimate: Estimate) -> None:
        self.picture = Image.new("RGB", (side, side), "white")
        self._draw = ImageDraw.Draw(self.picture)
        self._font = ImageFont.load_default(_FONT_SIZE * side)
        self._side = side
        self._corner = side * np.array([_PLOT_LEFT, _PLOT_TOP])
        self._span = _EMPTY_SPAN_M
        centre = np.array(estimate.frame[:2])
        if estimate.belief:
            x_edges, y_edges = (_outer_edges(estimate.belief, axis) for axis in "xy")
            corners = np.array([estimate.frame.compose(Pose(x, y, 0))[:2] for x in x_edges for y in y_edges])
            self._span = float(np.ptp(corners, axis=0).max())
            centre = corners.mean(axis=0)
        self._low = centre - self._span / 2

    def shade(self, belief: Belief, frame: Pose) -> None:
        """Shade the bins of a belief that is in `frame`."""
        x_low, x_step, _ = belief.bins.axes["x"]
        y_low, y_step, _ = belief.bins.axes["y"]
        cells = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
        centres = (cells + 0.5) * np.array([x_step, y_step]) + np.array([x_low, y_low])
        pixels = [self._pixel(frame.compose(Pose(x, y, 0))[:2]) for x, y in centres]
        pixel_from_cell = cv2.getAffineTransform(cells, np.array(pixels, np.float32))
        # The square root of the probabilities lets the lesser peaks show.
        shades = np.exp((belief.place - belief.place.max()).T / 2)[..., None]
        colors = (_PALEST + shades * (_DARKEST - _PALEST)).astype(np.uint8, order="C")
        size = self.picture.size
        shaded = cv2.warpAffine(colors, pixel_from_cell, size, flags=cv2.INTER_NEAREST, borderValue=(255, 255, 255))
        self.picture.paste(Image.fromarray(shaded))

    def mark(self, name: str, pose: Pose) -> None:
        """Draw a dot, with a line along its heading. A block's heading has no sign, so its line goes both ways."""
        position = np.array(pose[:2])
        if not (np.abs(position - self._low - self._span / 2) <= self._span / 2).all():
            return
        color = _COLORS.get(name, "black")
        centre = self._pixel(position)
        self._draw.circle(tuple(centre), _DOT_RADIUS * self._side, color)
        if np.isfinite(pose.theta):
            reach = _HEADING_LENGTH * self._side * np.array([np.cos(pose.theta), -np.sin(pose.theta)])
            start = centre - reach if name in _COLORS else centre
            self._draw.line([*start, *(centre + reach)], color, round(_LINE_WIDTH * self._side))

    def draw_legend(self, names: list[str]) -> None:
        """List the names in their colours, in the upper right corner."""
        line_height = 1.3 * _FONT_SIZE * self._side
        right, top = self._pixel(self._low + self._span)
        for row, name in enumerate(names, 1):
            self._text((right - line_height / 2, top + row * line_height), name, "rm", _COLORS.get(name, "black"))

    def draw_axes(self, title: str) -> None:
        """Draw the frame, its ticks and the labels."""
        left, bottom = self._pixel(self._low)
        right, top = self._pixel(self._low + self._span)
        tick = _TICK_LENGTH * self._side
        self._draw.rectangle([left, top, right, bottom], outline="black", width=_SUPERSAMPLING)
        for x_mm in _ticks(1000 * self._low[0], 1000 * self._span):
            u, _ = self._pixel((x_mm / 1000, 0))
            self._draw.line([u, bottom, u, bottom + tick], "black", _SUPERSAMPLING)
            self._text((u, bottom + tick), f"{x_mm:g}", "ma")
        for y_mm in _ticks(1000 * self._low[1], 1000 * self._span):
            _, v = self._pixel((0, y_mm / 1000))
            self._draw.line([left - tick, v, left, v], "black", _SUPERSAMPLING)
            self._text((left - 2 * tick, v), f"{y_mm:g}", "rm")
        middle = (left + right) / 2
        self._text((middle, self._side - tick), "x (mm)", "md")
        self._text((left - tick, top - 2 * tick), "y (mm)", "rd")
        self._text((middle, top - 2 * tick), title, "md")

    def _pixel(self, position: ArrayLike) -> np.ndarray:
        """Return the (u, v) of a position in metres."""
        x_share, y_share = (position - self._low) / self._span
        return self._corner + _PLOT_SIDE * self._side * np.array([x_share, 1 - y_share])

    def _text(self, pixel: tuple[float, float], text: str, anchor: str, color: str = "black") -> None:
        self._draw.text(pixel, text, color, self._font, anchor)


def _outer_edges(belief: Belief, axis: str) -> tuple[float, float]:
    low, step, count = belief.bins.axes[axis]
    return low, low + step * count


def _ticks(low: float, span: float) -> np.ndarray:
    """Return the multiples, within a range, of 1, 2 or 5 times a power of ten."""
    steps = 10 ** np.floor(np.log10(span / _MAX_TICKS)) * np.array([1, 2, 5, 10])
    step = steps[steps >= span / _MAX_TICKS][0]
    return step * np.arange(int(np.ceil(low / step)), int(np.floor((low + span) / step)) + 1)
