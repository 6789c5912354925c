"""A picture of an estimate: a map of its belief from above, beside tiles of what the networks looked at."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import Estimate, View

_TILE_PX = 256
_TILE_GAP_PX = 2
_MAP_TILES = 2  # The map is this many tiles wide and high.
_MAX_COLUMNS = 6  # Of tiles. It is even, so that a photograph and its close-up share a row.
_MAX_VIEWS = 24  # Of overviews, and of close-ups. It bounds the picture's size.
_TIP_RADIUS_PX = 2.5
_YELLOW = (255, 230, 0)

_MAP_DPI = 90
_MAP_AXES = (0.14, 0.1, 0.82, 0.82)  # Left, bottom, width and height, as shares of the map. The rest holds the labels.
_HEADING_LENGTH = 0.08  # Of the line that shows a heading, as a share of the map's width.


def draw_estimate(estimate: Estimate, truth: Pose | None = None) -> Image.Image:
    """Return the picture, in RGB. A photograph that gave a close-up is shown once, with the close-up beside it."""
    close_ups = [view for view in estimate.views if view.tip]
    overviews = [view for view in estimate.views if not any(view.image is other.image for other in close_ups)]
    overview_tiles = [_photograph_tile(view) for view in overviews[:_MAX_VIEWS]]
    close_up_tiles = []
    for view in close_ups[:_MAX_VIEWS]:
        close_up_tiles += [_photograph_tile(view), _close_up_tile(view)]
    cells, columns = _arrange_tiles(overview_tiles, close_up_tiles)

    rows = max(_MAP_TILES, math.ceil(len(cells) / columns))
    sheet = Image.new("RGB", ((_MAP_TILES + columns) * _TILE_PX, rows * _TILE_PX), "white")
    sheet.paste(_draw_map(estimate, truth))
    for index, tile in enumerate(cells):
        if tile is not None:
            row, column = divmod(index, columns)
            sheet.paste(tile, ((_MAP_TILES + column) * _TILE_PX, row * _TILE_PX))
    return sheet


def _arrange_tiles(
    overview_tiles: Sequence[Image.Image], close_up_tiles: Sequence[Image.Image]
) -> tuple[list[Image.Image | None], int]:
    """Return the cells of a grid row by row, with None for an empty one, and the number of its columns."""
    count = len(overview_tiles) + len(close_up_tiles)
    if not close_up_tiles:
        rows = max(_MAP_TILES, math.ceil(count / _MAX_COLUMNS))
        return list(overview_tiles), math.ceil(count / rows)
    columns = min(count, _MAX_COLUMNS)
    # The close-ups start a new row.
    padding = [None] * (-len(overview_tiles) % columns)
    return [*overview_tiles, *padding, *close_up_tiles], columns


def _size_in_tile(width: int, height: int) -> tuple[int, int]:
    """Return the largest width and height of the same shape that fit in a tile."""
    scale = (_TILE_PX - _TILE_GAP_PX) / max(width, height)
    return max(round(scale * width), 1), max(round(scale * height), 1)


def _photograph_tile(view: View) -> Image.Image:
    """Return the whole photograph, with the view's window and the tool's tip marked."""
    height, width = view.image.shape[:2]
    tile = Image.fromarray(cv2.resize(view.image, _size_in_tile(width, height), interpolation=cv2.INTER_AREA))
    draw = ImageDraw.Draw(tile)
    scale = tile.width / width
    window = view.window
    if (window.width, window.height) != (width, height):
        right = window.left + window.width - 1
        bottom = window.top + window.height - 1
        draw.rectangle([scale * edge for edge in (window.left, window.top, right, bottom)], outline=_YELLOW)
    if view.tip:
        centre = [scale * (coordinate + 0.5) for coordinate in view.tip]
        draw.circle(centre, _TIP_RADIUS_PX, fill=_YELLOW, outline="black")
    return tile


def _close_up_tile(view: View) -> Image.Image:
    window = view.window
    return Image.fromarray(window.crop(view.image, _size_in_tile(window.width, window.height)))


def _draw_map(estimate: Estimate, truth: Pose | None) -> Image.Image:
    """Return the belief and the poses from above, in the base frame and in millimetres."""
    side_inches = _MAP_TILES * _TILE_PX / _MAP_DPI
    figure = Figure((side_inches, side_inches), dpi=_MAP_DPI)
    axes = figure.add_axes(_MAP_AXES)
    if estimate.belief:
        _draw_belief(axes, estimate.belief, estimate.frame)

    length = _HEADING_LENGTH * np.ptp(axes.get_xlim())
    frame_name = "tool" if estimate.step == "fine" else "base"
    _draw_pose(axes, estimate.frame, (0, length), "black", frame_name)
    if estimate.found:
        _draw_pose(axes, estimate.pose, (-length, length), "tab:orange", "estimate")
    for candidate in estimate.candidates:
        if candidate != estimate.pose:
            _draw_pose(axes, candidate, (-length, length), "tab:red", "candidate")
    if truth:
        _draw_pose(axes, truth, (-length, length), "tab:green", "truth")
    outcome = f"confidence {estimate.confidence:.0%}" if estimate.found else "no answer"
    axes.set(xlabel="x (mm)", ylabel="y (mm)", title=f"{estimate.step}, {outcome}")
    axes.legend(fontsize="small", loc="upper right")

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _draw_belief(axes: Axes, belief: Belief, frame: Pose) -> None:
    """Shade the bins of a belief that is in `frame`, and fit the axes' limits to them."""
    x_edges = _outer_edges_mm(belief, "x")
    y_edges = _outer_edges_mm(belief, "y")
    base_from_frame = Affine2D().rotate(frame.theta).translate(1000 * frame.x, 1000 * frame.y)
    # The square root of the probabilities lets the lesser peaks show.
    shades = np.exp((belief.place - belief.place.max()).T / 2)
    extent = (*x_edges, *y_edges)
    axes.imshow(shades, "Blues", origin="lower", extent=extent, transform=base_from_frame + axes.transData)

    corners = base_from_frame.transform([(x, y) for x in x_edges for y in y_edges])
    low = corners.min(axis=0)
    high = corners.max(axis=0)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def _outer_edges_mm(belief: Belief, axis: str) -> np.ndarray:
    low, step, count = belief.bins.axes[axis]
    return 1000 * (low + step * np.array([0, count]))


def _draw_pose(axes: Axes, pose: Pose, line_ends_mm: tuple[float, float], color: str, label: str) -> None:
    """Draw a dot, and a line along the pose's heading between two distances from it."""
    x, y = 1000 * pose.x, 1000 * pose.y
    line_x = x + np.multiply(line_ends_mm, np.cos(pose.theta))
    line_y = y + np.multiply(line_ends_mm, np.sin(pose.theta))
    axes.plot(line_x, line_y, color=color)
    axes.plot(x, y, "o", color=color, label=label, markersize=4)
