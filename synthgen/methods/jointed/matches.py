"""Finds a jointed object in an RGB-D image, as measured points that are each matched with a place on a part."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.fitting.crops import SIDE_MULTIPLE
from synthgen.methods.jointed.rgbd import STRIDE, Patch, Rgbd, around, at

_SPANS = 0.2, 1.8  # the least and the most of the image's shorter side that a window on the object covers
_RATIO = 1.45  # between the distances that are searched. Training's windows are off by as much
_PLACES = 3
_FEWEST = 12  # cells


class Maps(NamedTuple):
    """The network's answer for the (rows, columns) cells of a window."""

    pixels: np.ndarray
    on: np.ndarray  # the chance that a cell shows the object
    part: np.ndarray  # and if so, which part of it
    coords: np.ndarray  # in that part's frame
    doubt: np.ndarray  # their likely error, in metres


Network = Callable[[Rgbd, Patch], Maps]


class Matches(NamedTuple):
    points: np.ndarray  # (n, 3) in the camera's frame
    part: np.ndarray  # (n,)
    coords: np.ndarray  # (n, 3)
    doubt: np.ndarray  # (n,)

    def of(self, rows: np.ndarray) -> "Matches":
        return Matches(*(column[rows] for column in self))

    def thinned(self, most: int) -> "Matches":
        return self.of(np.arange(0, len(self.part), -(-len(self.part) // most)))


def matches(image: Rgbd, maps: Maps) -> Matches:
    depth = at(image.depth, maps.pixels)
    kept = (maps.on > 0.5) & (depth > 0)
    return Matches(image.rays(maps.pixels[kept]) * depth[kept, None], *(each[kept] for each in maps[2:]))


def search(image: Rgbd, network: Network, length: float, side: int) -> list[Maps]:
    """Windows on the places where the object may be, the likeliest first."""
    size, places = image.pyramid.size, []
    unit = image.patch(size / 2, 1.0, length, side).step * side / size.min()
    nearest = unit / _SPANS[1]
    for distance in nearest * _RATIO ** np.arange(0.5, np.log(_SPANS[1] / _SPANS[0]) / np.log(_RATIO)):
        places += _places(image, network, image.patch(size / 2, distance, length, side))
    found: list[tuple[float, Patch, Maps]] = []
    for _, middle, distance in sorted(places, key=lambda place: -place[0])[: 2 * _PLACES]:
        if len(found) == _PLACES or any(_same(patch, middle, distance) for _, patch, _ in found):
            continue
        for _ in range(2):
            patch = image.patch(middle, distance, length, side)
            maps = network(image, patch)
            depth = at(image.depth, maps.pixels)
            if (kept := (maps.on > 0.5) & (depth > 0)).sum() < _FEWEST:
                break
            middle, distance = around(maps.pixels[kept], depth[kept])
        else:
            if not any(_same(other, middle, distance) for _, other, _ in found):
                found.append((float((1 / maps.doubt[kept]).sum()), patch, maps))
    return [maps for _, _, maps in sorted(found, key=lambda each: -each[0])]


def _same(patch: Patch, middle: np.ndarray, distance: float) -> bool:
    near = np.abs(middle - patch.middle).max() < 0.15 * patch.step * patch.size[0]
    return bool(near and abs(np.log(distance / patch.distance)) < 0.15)


def _places(image: Rgbd, network: Network, patch: Patch) -> list[tuple[float, np.ndarray, float]]:
    """Each blob's mass, middle and distance, in the part of the image that is about as far away as `patch` expects."""
    few, side = max(int(4 * patch.step), 1), patch.size[0]
    rows, columns = np.nonzero(np.abs(np.log(image.depth[::few, ::few] / patch.distance + 1e-9)) < np.log(_RATIO) / 2)
    if len(rows) < _FEWEST:
        return []
    low, high = few * np.array([[columns.min(), rows.min()], [columns.max(), rows.max()]])
    size = np.maximum(np.ceil((high - low) / patch.step / SIDE_MULTIPLE + 0.5) * SIDE_MULTIPLE, side).astype(int)
    maps = network(image, patch._replace(middle=(low + high) / 2, size=(int(size[0]), int(size[1]))))
    depth = at(image.depth, maps.pixels)
    kept = (maps.on > 0.5) & (np.abs(np.log(depth / patch.distance + 1e-9)) < np.log(_RATIO))
    reach = np.ones((side // STRIDE // 12,) * 2, np.uint8)
    count, blobs = cv2.connectedComponents(cv2.dilate(kept.view(np.uint8), reach))
    masses = np.bincount(blobs[kept], (maps.on**4)[kept], count)
    chosen = [(masses[blob], kept & (blobs == blob)) for blob in np.argsort(-masses)[:_PLACES] if masses[blob] > 3]
    return [(float(mass), *around(maps.pixels[cells], depth[cells])) for mass, cells in chosen]
