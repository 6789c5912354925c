"""A picture of an estimate: what the networks looked at, and their belief from above."""

import math

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.steps import Estimate, View

_TILE = 256
_MOST_VIEWS = 24
_YELLOW = (255, 230, 0)


def picture(estimate: Estimate, truth: Pose | None = None) -> Image.Image:
    """An image that gave a close-up is shown once, with the close-up beside it."""
    close = [view for view in estimate.views if view.tip]
    wide = [view for view in estimate.views if not any(view.image is other.image for other in close)]
    tiles = [_whole(view) for view in wide[:_MOST_VIEWS]]
    for view in close[:_MOST_VIEWS]:
        tiles += [_whole(view), Image.fromarray(view.window.of(view.image, _fitted(*view.window[2:])))]
    rows = max(2, math.ceil(len(tiles) / 6))
    columns = min(len(tiles), 6 if close else math.ceil(len(tiles) / rows))
    gap = -len(wide[:_MOST_VIEWS]) % columns if close else 0  # the pairs start a row
    rows = max(rows, math.ceil((len(tiles) + gap) / columns))
    sheet = Image.new("RGB", ((2 + columns) * _TILE, rows * _TILE), "white")
    sheet.paste(_from_above(estimate, truth))
    for i, tile in enumerate(tiles):
        row, column = divmod(i + gap * (i >= len(wide[:_MOST_VIEWS])), columns)
        sheet.paste(tile, ((2 + column) * _TILE, row * _TILE))
    return sheet


def _fitted(width: int, height: int) -> tuple[int, int]:
    scale = (_TILE - 2) / max(width, height)
    return max(round(scale * width), 1), max(round(scale * height), 1)


def _whole(view: View) -> Image.Image:
    height, width = view.image.shape[:2]
    tile = Image.fromarray(cv2.resize(view.image, _fitted(width, height), interpolation=cv2.INTER_AREA))
    draw, scale, (left, top, wide, high) = ImageDraw.Draw(tile), tile.width / width, view.window
    if (wide, high) != (width, height):
        draw.rectangle([scale * value for value in (left, top, left + wide - 1, top + high - 1)], outline=_YELLOW)
    if view.tip:
        draw.circle([scale * (value + 0.5) for value in view.tip], 2.5, _YELLOW, "black")
    return tile


def _from_above(estimate: Estimate, truth: Pose | None) -> Image.Image:
    figure = Figure((2 * _TILE / 90, 2 * _TILE / 90), dpi=90)
    axes, frame, belief = figure.add_axes((0.14, 0.1, 0.82, 0.82)), estimate.frame, estimate.belief
    if belief:
        edges = [
            1000 * (low + step * np.array([0, count])) for low, step, count in map(belief.bins.axes.__getitem__, "xy")
        ]
        turned = Affine2D().rotate(frame.theta).translate(1000 * frame.x, 1000 * frame.y)
        chances = np.exp((belief.place - belief.place.max()).T / 2)
        axes.imshow(chances, "Blues", origin="lower", extent=(*edges[0], *edges[1]), transform=turned + axes.transData)
        corners = turned.transform([(x, y) for x in edges[0] for y in edges[1]])
        low, high = corners.min(axis=0), corners.max(axis=0)
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    size = 0.08 * np.ptp(axes.get_xlim())
    _mark(axes, frame, (0, size), "black", "tool" if estimate.step == "fine" else "base")
    _mark(axes, estimate.pose, (-size, size), "tab:orange", "estimate")
    if truth:
        _mark(axes, truth, (-size, size), "tab:green", "truth")
    axes.set(xlabel="x (mm)", ylabel="y (mm)", title=f"{estimate.step}, confidence {estimate.confidence:.0%}")
    axes.legend(fontsize="small", loc="upper right")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _mark(axes: Axes, pose: Pose, along: tuple[float, float], color: str, name: str) -> None:
    """A dot, with a line along the heading."""
    x, y = 1000 * pose.x, 1000 * pose.y
    axes.plot(x + np.multiply(along, np.cos(pose.theta)), y + np.multiply(along, np.sin(pose.theta)), color=color)
    axes.plot(x, y, "o", color=color, label=name, markersize=4)
