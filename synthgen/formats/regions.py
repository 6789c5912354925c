"""The pixels of each instance in a mask: their box, their area, their run-length encoding and their outline."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

_MIN_VERTICES = 3  # The outline of a straight line repeats a vertex, since readers refuse fewer.
_MAX_BRIDGE_ENDS = 200  # Of one contour. Looking at more of its vertices would shorten a bridge by little.


@dataclass(frozen=True, eq=False)
class Region:
    """Some pixels of an image, as runs down its columns. Pixels are numbered column by column."""

    starts: np.ndarray  # (n,) ascending. No run continues into the next column.
    ends: np.ndarray  # (n,) one past the last pixel.
    image_shape: tuple[int, int]  # Height and width.

    @property
    def area(self) -> int:
        """The number of pixels."""
        return int((self.ends - self.starts).sum())

    @functools.cached_property
    def box(self) -> list[int]:
        """The left, top, width and height of the pixels. There must be some."""
        columns, rows = np.divmod(self.starts, self.image_shape[0])
        top = rows.min()
        bottom = (rows + self.ends - self.starts).max()
        return [int(value) for value in (columns[0], top, columns[-1] - columns[0] + 1, bottom - top)]

    def coco_entries(self) -> dict[str, Any]:
        """Return the box, area and run-length segmentation, as a COCO annotation holds them."""
        # COCO's runs alternate between background and object, beginning with background, and span columns.
        is_border = np.ones((len(self.starts), 2), bool)
        is_border[1:, 0] = is_border[:-1, 1] = self.ends[:-1] != self.starts[1:]
        height, width = self.image_shape
        borders = np.concatenate([[0], np.column_stack([self.starts, self.ends])[is_border], [height * width]])
        counts = (borders[1:] - borders[:-1]).tolist()
        segmentation = {"size": self.image_shape, "counts": counts if counts[-1] else counts[:-1]}
        return {"bbox": self.box, "area": self.area, "iscrowd": 0, "segmentation": segmentation}

    def crop(self) -> np.ndarray:
        """Return the boolean mask of the pixels within `box`."""
        left, top, width, height = self.box
        columns, rows = np.divmod(self.starts, self.image_shape[0])
        steps = np.zeros((height + 1, width), np.int8)
        steps[rows - top, columns - left] = 1
        steps[rows - top + self.ends - self.starts, columns - left] -= 1
        return np.cumsum(steps[:-1], axis=0, dtype=np.int8).view(bool)

    def outline(self) -> np.ndarray:
        """Return one (n, 2) polygon through the columns and rows of the border's pixels.

        Further pieces and holes are joined to it by the shortest bridges, which are walked there and back.
        """
        left, top, _, _ = self.box
        found, _ = cv2.findContours(self.crop().view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        polygon = _join_contours([contour[:, 0] for contour in found])
        return np.resize(polygon, (max(len(polygon), _MIN_VERTICES), 2)) + np.array([left, top])


class MaskRegions:
    """Finds the runs of an (H, W) mask once, so that an instance costs only as much as it has runs."""

    def __init__(self, mask: np.ndarray) -> None:
        height, width = mask.shape
        self._shape = (height, width)
        pixels = cv2.transpose(mask).ravel()
        starts_run = np.empty(len(pixels), bool)
        np.not_equal(pixels[1:], pixels[:-1], out=starts_run[1:])
        starts_run[::height] = True
        self._starts = np.flatnonzero(starts_run)
        self._ends = np.append(self._starts[1:], len(pixels))
        self._ids = pixels[self._starts]

    def of(self, mask_ids: Sequence[int]) -> Region:
        """Return the pixels that have any of these ids."""
        is_wanted = self._ids == mask_ids[0] if len(mask_ids) == 1 else np.isin(self._ids, mask_ids)
        return Region(self._starts[is_wanted], self._ends[is_wanted], self._shape)


def bounding_box(mask: np.ndarray) -> list[int] | None:
    """Return the left, top, width and height of an (H, W) boolean mask's pixels, or None if it has none."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [left, top, width, height] if width else None


def _join_contours(contours: list[np.ndarray]) -> np.ndarray:
    """Return one closed path along all of the contours, over the bridges of a minimum spanning tree."""
    if len(contours) == 1:
        return contours[0]
    vertices = np.concatenate(contours)
    sizes = [len(contour) for contour in contours]
    firsts = np.cumsum([0, *sizes])
    strides = [1 + size // _MAX_BRIDGE_ENDS for size in sizes]
    ends = [np.arange(firsts[index], firsts[index + 1], stride) for index, stride in enumerate(strides)]
    places = vertices[:, 0] + np.complex64(1j) * vertices[:, 1].astype(np.float32)

    # This is Prim's algorithm. Each waiting vertex remembers the nearest that is on the path already.
    path = np.arange(sizes[0])
    latest = ends[0]
    waiting = np.concatenate(ends[1:])
    distances = np.full(len(waiting), np.inf)
    nearest = np.zeros(len(waiting), int)
    while len(waiting):
        gaps = np.abs(places[waiting, None] - places[latest])
        shortest_gaps = gaps.min(axis=1)
        nearest = np.where(shortest_gaps < distances, latest[gaps.argmin(axis=1)], nearest)
        distances = np.minimum(distances, shortest_gaps)
        best = distances.argmin()
        index = np.searchsorted(firsts, waiting[best], side="right") - 1
        first, stop = firsts[index : index + 2]
        junction = np.argmax(path == nearest[best])
        loop = np.r_[waiting[best] : stop, first : waiting[best] + 1]
        path = np.concatenate([path[: junction + 1], loop, path[junction:]])

        latest = ends[index]
        is_waiting = (waiting < first) | (waiting >= stop)
        waiting = waiting[is_waiting]
        distances = distances[is_waiting]
        nearest = nearest[is_waiting]
    return vertices[path]
