"""A picture of an estimate: a map of its belief from above, beside tiles of what the networks looked at."""

import math
from collections.abc import Sequence

import cv2
from PIL import Image, ImageDraw

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief_map import draw_map
from synthgen.methods.three_step.steps import Estimate, View

_TILE_PX = 256
_TILE_GAP_PX = 2
_MAP_TILES = 2  # The map is this many tiles wide and high.
_MAX_COLUMNS = 6  # Of tiles. It is even, so that a photograph and its close-up share a row.
_MAX_VIEWS = 24  # Of overviews, and of close-ups. It bounds the picture's size.
_TIP_RADIUS_PX = 2.5
_YELLOW = (255, 230, 0)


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
    sheet.paste(draw_map(estimate, truth, _MAP_TILES * _TILE_PX))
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
