"""Lays pictures out side by side, as a contact sheet."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image

from synthgen.dataset.sample import Sample
from synthgen.passes.registry import PASSES
from synthgen.viewing.overlay import draw_label, draw_pass

_GAP_PX = 2
MAX_TILE_PX = 512  # Larger pictures are shrunk, to keep the sheet quick to open.
_ASPECT_RATIO = 1.5  # The sheet's width over its height comes close to this, which suits a screen.


def contact_sheet(
    samples: Iterable[Sample], labels: bool = True, mask_ids: Mapping[str, int] | None = None
) -> Image.Image:
    """Return a sheet with each sample's image, followed by its passes. With `labels`, they are drawn on the image."""
    return _lay_out([_tiles_of(sample, labels, mask_ids) for sample in samples])


def tile_pictures(pictures: Iterable[np.ndarray]) -> Image.Image:
    """Return a sheet of (H, W, 3) uint8 RGB pictures."""
    return _lay_out([[_tile(picture)] for picture in pictures])


def _tiles_of(sample: Sample, labels: bool, mask_ids: Mapping[str, int] | None) -> list[Image.Image]:
    pictures = [draw_label(sample, mask_ids) if labels else sample.image]
    pictures += [draw_pass(sample, name) for name in PASSES if name in sample]
    return [_tile(picture) for picture in pictures]


def _tile(picture: np.ndarray) -> Image.Image:
    """Each picture is shrunk as it comes, so that the large ones are not all held at once."""
    tile = Image.fromarray(picture)
    tile.thumbnail((MAX_TILE_PX, MAX_TILE_PX))
    return tile


def _lay_out(groups: list[list[Image.Image]]) -> Image.Image:
    """Paste the tiles into a grid. The groups are of equal length, and each stays in one row."""
    tiles = [tile for group in groups for tile in group]
    cell_width = max(tile.width for tile in tiles) + _GAP_PX
    cell_height = max(tile.height for tile in tiles) + _GAP_PX

    group_size = len(groups[0])
    ideal_columns = math.sqrt(_ASPECT_RATIO * len(tiles) * cell_height / cell_width)
    groups_per_row = min(max(round(ideal_columns / group_size), 1), len(groups))
    columns = group_size * groups_per_row
    rows = math.ceil(len(tiles) / columns)

    sheet = Image.new("RGB", (columns * cell_width - _GAP_PX, rows * cell_height - _GAP_PX), "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        sheet.paste(tile, (column * cell_width, row * cell_height))
    return sheet
