"""Finds the windows of an RGB-D image that may hold the object.

The network needs the object at one scale, so the image is scanned once for each of several distances. The largest
blobs of foreground become candidates, and a window is then centred on each.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.fitting.crops import SIDE_MULTIPLE, sample_pixels
from synthgen.methods.jointed.correspondences import FOREGROUND_THRESHOLD, PartMaps
from synthgen.methods.jointed.rgbd import OUTPUT_STRIDE, RgbdImage, RgbdWindow, centre_and_distance

# The scans look for objects whose window is this large in the image, as a multiple of the image's shorter side. That
# sets the furthest and the nearest distance. A wider range takes more scans.
_MIN_WINDOW_SHARE = 0.2
_MAX_WINDOW_SHARE = 1.8
_DISTANCE_RATIO = 1.45  # From one scan's distance to the next. The distances of training's windows span as much.
_MAX_WINDOWS = 3  # Each costs a fit of the whole object.
_MAX_CANDIDATES = 2 * _MAX_WINDOWS  # Some turn out to be empty, or to repeat another.
_CENTRING_PASSES = 2  # Of the network, for each candidate. The second sees a window that the first has centred.
_MIN_CELLS = 12  # Fewer give no reliable centre and distance.
# Two windows count as one if their centres are within this share of a side, and their distances within this log ratio.
_DUPLICATE_TOLERANCE = 0.15
_DEPTH_SAMPLING_STEP = 4  # In a window's pixels. The bounds of a scan need not be exact.
_GAPS_PER_SIDE = 12  # Foreground that is parted by less than a twelfth of a window's side is one blob.
_MASS_EXPONENT = 4  # A blob's mass is the sum of its cells' probabilities to this power, which favours sure cells.
_MIN_BLOB_MASS = 3  # As much as three cells that are certain. Less is taken for noise.
_LOG_EPSILON = 1e-9  # Keeps the logarithm of a hole's depth finite.

PredictMaps = Callable[[RgbdImage, RgbdWindow], PartMaps]


class _Blob(NamedTuple):
    """A connected region of foreground in a scan."""

    mass: float
    centre: np.ndarray  # (2,) pixels
    distance: float  # metres


class _CentredWindow(NamedTuple):
    window: RgbdWindow
    maps: PartMaps
    score: float  # grows with the number of foreground cells, and with the precision of their coordinates
    object_centre: np.ndarray  # (2,) pixels, according to `maps`
    object_distance: float  # metres, likewise


def search_windows(image: RgbdImage, predict: PredictMaps, object_length: float, side_px: int) -> list[PartMaps]:
    """Return the predictions for up to three windows that may hold the object, the most promising first.

    `object_length` is in metres, and `side_px` is the side of a window, in the network's pixels.
    """
    blobs = []
    for distance in _scan_distances(image, object_length, side_px):
        blobs += _scan(image, predict, image.window(image.pyramid.size / 2, distance, object_length, side_px))
    blobs.sort(key=lambda blob: -blob.mass)

    kept: list[_CentredWindow] = []
    for blob in blobs[:_MAX_CANDIDATES]:
        if len(kept) == _MAX_WINDOWS:
            break
        if _is_duplicate(blob.centre, blob.distance, kept):
            continue
        centred = _centre_window(image, predict, blob, object_length, side_px)
        if centred and not _is_duplicate(centred.object_centre, centred.object_distance, kept):
            kept.append(centred)
    kept.sort(key=lambda centred: -centred.score)
    return [centred.maps for centred in kept]


def _scan_distances(image: RgbdImage, object_length: float, side_px: int) -> np.ndarray:
    """Return a geometric series of distances in metres, which covers those at which the object has a usable size."""
    size = image.pyramid.size
    window_at_one_metre = image.window(size / 2, 1.0, object_length, side_px)
    share_at_one_metre = window_at_one_metre.step * side_px / size.min()  # of the image's shorter side
    nearest = share_at_one_metre / _MAX_WINDOW_SHARE
    scan_count = np.log(_MAX_WINDOW_SHARE / _MIN_WINDOW_SHARE) / np.log(_DISTANCE_RATIO)
    return nearest * _DISTANCE_RATIO ** np.arange(0.5, scan_count)


def _scan(image: RgbdImage, predict: PredictMaps, window: RgbdWindow) -> list[_Blob]:
    """Return the largest blobs in all of the image that is about as far away as `window` expects."""
    enlarged = _enlarge_to_depth_slice(image, window)
    if enlarged is None:
        return []
    maps = predict(image, enlarged)
    depth = sample_pixels(image.depth, maps.pixels)
    # This is twice as deep as the scan's own slice, since an object in that slice may reach into the next ones.
    is_in_range = _abs_log_depth_ratio(depth, window.distance) < np.log(_DISTANCE_RATIO)
    is_object = (maps.foreground > FOREGROUND_THRESHOLD) & is_in_range

    gap = window.size[0] // OUTPUT_STRIDE // _GAPS_PER_SIDE
    dilated = cv2.dilate(is_object.view(np.uint8), np.ones((gap, gap), np.uint8))
    component_count, components = cv2.connectedComponents(dilated)
    cell_masses = maps.foreground**_MASS_EXPONENT
    masses = np.bincount(components[is_object], cell_masses[is_object], component_count)

    blobs = []
    for component in np.argsort(-masses)[:_MAX_WINDOWS]:
        if masses[component] > _MIN_BLOB_MASS:
            cells = is_object & (components == component)
            centre, distance = centre_and_distance(maps.pixels[cells], depth[cells])
            blobs.append(_Blob(float(masses[component]), centre, distance))
    return blobs


def _enlarge_to_depth_slice(image: RgbdImage, window: RgbdWindow) -> RgbdWindow | None:
    """Return a window of the same scale around all pixels at about its distance, or None if there are too few."""
    stride = max(int(_DEPTH_SAMPLING_STEP * window.step), 1)
    log_ratios = _abs_log_depth_ratio(image.depth[::stride, ::stride], window.distance)
    # The slice reaches halfway to the scans before and after this one, so that each depth belongs to one scan.
    rows, columns = np.nonzero(log_ratios < np.log(_DISTANCE_RATIO) / 2)
    if len(rows) < _MIN_CELLS:
        return None
    top_left = stride * np.array([columns.min(), rows.min()])
    bottom_right = stride * np.array([columns.max(), rows.max()])
    extent = (bottom_right - top_left) / window.step
    padded_extent = np.ceil(extent / SIDE_MULTIPLE + 0.5) * SIDE_MULTIPLE  # with half a multiple or more to spare
    width, height = np.maximum(padded_extent, window.size[0]).astype(int).tolist()
    return window._replace(centre=(top_left + bottom_right) / 2, size=(width, height))


def _abs_log_depth_ratio(depth: np.ndarray, distance: float) -> np.ndarray:
    """Return |log(depth / distance)|, which is the same for a depth that is too near or too far by one factor."""
    return np.abs(np.log(depth / distance + _LOG_EPSILON))


def _centre_window(
    image: RgbdImage, predict: PredictMaps, blob: _Blob, object_length: float, side_px: int
) -> _CentredWindow | None:
    """Move a window from a blob to the foreground that the network sees there. Returns None if it sees too little."""
    centre = blob.centre
    distance = blob.distance
    for _ in range(_CENTRING_PASSES):
        window = image.window(centre, distance, object_length, side_px)
        maps = predict(image, window)
        depth = sample_pixels(image.depth, maps.pixels)
        is_object = (maps.foreground > FOREGROUND_THRESHOLD) & (depth > 0)
        if is_object.sum() < _MIN_CELLS:
            return None
        centre, distance = centre_and_distance(maps.pixels[is_object], depth[is_object])
    score = float((1 / maps.std[is_object]).sum())
    return _CentredWindow(window, maps, score, object_centre=centre, object_distance=distance)


def _is_duplicate(centre: np.ndarray, distance: float, others: list[_CentredWindow]) -> bool:
    for other in others:
        window = other.window
        same_centre = np.abs(centre - window.centre).max() < _DUPLICATE_TOLERANCE * window.step * window.size[0]
        if same_centre and abs(np.log(distance / window.distance)) < _DUPLICATE_TOLERANCE:
            return True
    return False
