"""Cuts random windows from a rendered sample, each with the true part and object coordinates of its cells.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from typing import NamedTuple

import numpy as np

from synthgen.dataset.sample import Sample, measured_pass
from synthgen.fitting.crops import sample_pixels
from synthgen.geometry.transforms import invert, transform_points
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.rgbd import RgbdImage, RgbdWindow, centre_and_distance

_BACKGROUND_SHARE = 0.12  # Of the windows, which are aimed anywhere, since the search also shows the network clutter.
_CENTRE_STD = 0.12  # Of a window's aim, in sides of the window. The search centres its windows only roughly.
_MAX_LOG_DISTANCE_ERROR = 0.2  # Either way. It covers the ratio between the distances that the search scans.
_MAX_ANGLE = 0.3  # Radians either way, for a camera that is only roughly upright.
_MASK_ROWS = 120  # About this many are read to find the object, since the aim need not be exact.
_DEFAULT_DISTANCE = 2  # In lengths of the object, for an image that does not show it.


class LabelledWindow(NamedTuple):
    """A window with the truth for its cells."""

    image: RgbdImage
    window: RgbdWindow
    labels: np.ndarray  # (rows, columns): 0 for the background, or one more than the part's index
    coords: np.ndarray  # (m, 3) for the m cells of the object, row by row: metres in the part's frame


def sample_windows(sample: Sample, card: PartsCard, rng: np.random.Generator) -> list[LabelledWindow]:
    """Return as many random windows as the recipe asks for. Most are aimed at the object, with errors."""
    camera = sample.label["camera"]
    distortion = np.array(camera.get("distortion", [0] * 5))
    image = RgbdImage(sample.image, sample[measured_pass(sample)], np.array(camera["K"]), distortion)
    links = sample.label["objects"]["robot"]["links"]
    base_from_part = [link["base_from_link"] for link in links.values()]
    part_from_camera = invert(np.array(camera["camera_from_base"]) @ base_from_part)
    centre, distance = _find_object(sample, len(links), card.figure.length)

    windows = []
    for _ in range(card.settings.windows):
        window = _random_window(image, sample.depth, centre, distance, card, rng)
        labels, coords = _label_cells(sample, image, window, part_from_camera)
        windows.append(LabelledWindow(image, window, labels, coords))
    return windows


def _find_object(sample: Sample, part_count: int, object_length: float) -> tuple[np.ndarray, float]:
    """Return the object's true centre in pixels, and its distance in metres."""
    stride = max(len(sample.mask) // _MASK_ROWS, 1)
    mask = sample.mask[::stride, ::stride]
    rows, columns = np.nonzero((mask > 0) & (mask <= part_count))  # The parts come first among a mask's ids.
    if not len(rows):
        image_size = np.array(sample.mask.shape[::-1])
        return image_size / 2, _DEFAULT_DISTANCE * object_length
    rows = stride * rows
    columns = stride * columns
    return centre_and_distance(np.column_stack([columns, rows]), sample.depth[rows, columns])


def _random_window(
    image: RgbdImage,
    true_depth: np.ndarray,
    centre: np.ndarray,
    distance: float,
    card: PartsCard,
    rng: np.random.Generator,
) -> RgbdWindow:
    """Return a window near the object's `centre` and `distance`, or now and then one on a random pixel."""
    side = card.settings.side
    distance = distance * np.exp(rng.uniform(-_MAX_LOG_DISTANCE_ERROR, _MAX_LOG_DISTANCE_ERROR))
    if rng.random() < _BACKGROUND_SHARE:
        centre = rng.random(2) * image.pyramid.size
        distance = float(sample_pixels(true_depth, centre.astype(int))) or distance
    angle = rng.uniform(-_MAX_ANGLE, _MAX_ANGLE)
    window = image.window(centre, distance, card.figure.length, side, angle)
    shift = rng.normal(0, _CENTRE_STD * side * window.step, 2)
    return window._replace(centre=centre + shift)


def _label_cells(
    sample: Sample, image: RgbdImage, window: RgbdWindow, part_from_camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a window's `labels` and `coords`. The coordinates follow from the parts' poses and the true depth."""
    cell_pixels = window.cell_pixels()
    labels = sample_pixels(sample.mask, cell_pixels).astype(np.int64)
    labels[labels > len(part_from_camera)] = 0
    part = labels[labels > 0] - 1
    pixels = cell_pixels[labels > 0]
    points_in_camera = image.rays(pixels) * sample_pixels(sample.depth, pixels)[:, None]
    points_in_every_part = transform_points(part_from_camera, points_in_camera)
    return labels, points_in_every_part[part, np.arange(len(part))]
