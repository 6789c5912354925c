"""Pictures side by side."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from synthgen.dataset.sample import Sample
from synthgen.spec.passes import PASSES
from synthgen.viewing.overlay import pass_picture, with_label

_GAP = 2
_LARGEST_TILE = 512


def contact_sheet(samples: Iterable[Sample], labels: bool = True) -> Image.Image:
    """Each sample's image, followed by its passes."""
    return _sheet(
        [with_label(sample) if labels else sample.image] + [pass_picture(sample, k) for k in PASSES if k in sample]
        for sample in samples
    )


def tiled(pictures: Iterable[np.ndarray]) -> Image.Image:
    return _sheet([picture] for picture in pictures)


def _sheet(given: Iterable[list[np.ndarray]]) -> Image.Image:
    """The pictures of a group stay in one row. Each is shrunk as it comes, so that the large ones are not all held."""
    groups = []
    for pictures in given:
        groups.append([Image.fromarray(picture) for picture in pictures])
        for tile in groups[-1]:
            tile.thumbnail((_LARGEST_TILE, _LARGEST_TILE))
    tiles = [tile for group in groups for tile in group]
    (width, height), each = (max(tile.size[axis] for tile in tiles) + _GAP for axis in (0, 1)), len(groups[0])
    columns = each * min(max(round(math.sqrt(1.5 * len(tiles) * height / width) / each), 1), len(groups))
    sheet = Image.new("RGB", (columns * width - _GAP, math.ceil(len(tiles) / columns) * height - _GAP), "white")
    for i, tile in enumerate(tiles):
        sheet.paste(tile, (i % columns * width, i // columns * height))
    return sheet
