"""Draws the windows of a training batch: close-ups of single copies, and overviews for the detector."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from synthgen.dataset.manifest import Manifest
from synthgen.fitting.crops import Crop
from synthgen.methods.rigid.augmentation import vary_look
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.training_image import Copy, TrainingImage
from synthgen.methods.rigid.windows import CLOSE_UP_STRIDE, DETECTOR_SIZES, cell_pixels, close_up_crop
from synthgen.recorded.classes import DatasetClasses

_CELLS_PER_CLOSE_UP = 96  # Only this many of the cells that show the copy get a surface point, to save time.
_MIN_VISIBLE = 0.12  # A copy of which less shows gets no window of its own.
_ANGLE_STD = np.radians(12)  # On top of the dataset's own roll.
# A detection is this far off, in diameters and as a logarithm. Later close-ups are nearer, so a share of it is drawn.
_CENTRE_STD = 0.09
_LOG_SIZE_STD = 0.15
_LEAST_ERROR_SHARE = 0.4
_OCCLUDED_SHARE = 0.3
_FALSE_CLOSE_UP_SHARE = 0.06  # Of close-ups that lie anywhere, as false detections do.
_RANDOM_OVERVIEW_SHARE = 0.3  # Of overviews that lie anywhere, and not near a copy.
_OVERVIEW_OFFSET = 0.4  # How far that copy may be from an overview's centre, in sides.


class Overviews(NamedTuple):
    pixels: np.ndarray  # (n, H, W, 3) uint8
    classes: np.ndarray  # (n, cells), as `TrainingImage.detection_targets` gives them
    votes: np.ndarray  # (n, cells, 3)


class CloseUps(NamedTuple):
    pixels: np.ndarray  # These three are as in `Overviews`.
    classes: np.ndarray
    votes: np.ndarray
    class_indices: np.ndarray  # (n,) of the copy that each is of
    masks: np.ndarray  # (n, rows, columns): the share of each cell that shows that copy
    cells: np.ndarray  # (n, k) indices of some cells that show it
    points: np.ndarray  # (n, k, 3) on its surface, from its centre and in diameters
    has_point: np.ndarray  # (n, k)


def training_image(
    card: RigidCard, image: np.ndarray, mask: np.ndarray, label: dict[str, Any], manifest: Manifest
) -> TrainingImage:
    """Return a sample with the copies of the card's objects. `manifest` is that of the sample's dataset."""
    index_of_class = {obj.name: index for index, obj in enumerate(card.objects)}
    camera_from_base = np.array(label["camera"]["camera_from_base"])
    copies = []
    for name, entry, object_class in DatasetClasses(manifest).instances(label):
        if object_class.name in index_of_class and entry["visible"] > 0:
            pose = camera_from_base @ np.array(entry["base_from_object"])
            copies.append(Copy(index_of_class[object_class.name], manifest["mask_ids"][name], pose, entry["visible"]))
    return TrainingImage(image, mask, label["camera"], copies, card.objects)


def draw_windows(
    card: RigidCard, images: Sequence[TrainingImage], rng: np.random.Generator
) -> tuple[Overviews, CloseUps]:
    """Return one overview of each image, and the recipe's number of close-ups."""
    overviews = []
    close_ups = []
    for image in images:
        shown = [index for index, copy in enumerate(image.copies) if copy.visible >= _MIN_VISIBLE]
        order = np.resize(rng.permutation(shown), card.settings.close_ups + 1).tolist()
        first, *others = order if shown else [None] * len(order)
        overviews.append(_draw_overview(card, image, first, rng))
        close_ups += [_draw_close_up(card, image, index, rng) for index in others]
    return Overviews(*_stack(overviews)), CloseUps(*_stack(close_ups))


def _stack(windows: Iterable[tuple[Any, ...]]) -> list[np.ndarray]:
    return [np.stack(field) for field in zip(*windows, strict=True)]


def _draw_overview(card: RigidCard, image: TrainingImage, index: int | None, rng: np.random.Generator) -> Overviews:
    side = card.settings.overview_side
    size_in_window = card.settings.side * np.exp(rng.uniform(*np.log(DETECTOR_SIZES)))
    step = 1.0 if index is None else image.sizes[index] / size_in_window
    if index is None or rng.random() < _RANDOM_OVERVIEW_SHARE:
        centre = rng.uniform(0.1, 0.9, 2) * image.pyramid.size
    else:
        centre = image.centres[index] + step * side * rng.uniform(-_OVERVIEW_OFFSET, _OVERVIEW_OFFSET, 2)
    window = image.cut(Crop(centre, step, (side, side), rng.normal(0, _ANGLE_STD)))
    pixels = vary_look(window.pixels, card.recipe.augmentation.color, rng)
    return Overviews(pixels, *image.detection_targets(window))


def _draw_close_up(card: RigidCard, image: TrainingImage, index: int | None, rng: np.random.Generator) -> CloseUps:
    side = card.settings.side
    if index is None or rng.random() < _FALSE_CLOSE_UP_SHARE:
        return _draw_false_close_up(card, image, side if index is None else image.sizes[index], rng)
    copy = image.copies[index]
    error_share = rng.uniform(_LEAST_ERROR_SHARE, 1)
    centre = image.centres[index] + image.sizes[index] * rng.normal(0, error_share * _CENTRE_STD, 2)
    size = image.sizes[index] * np.exp(rng.normal(0, error_share * _LOG_SIZE_STD))
    window = image.cut(close_up_crop(centre, size, side, rng.normal(0, _ANGLE_STD)))
    if rng.random() < _OCCLUDED_SHARE:
        window = image.occlude(window, index + 1, rng)

    mask = _share_of_cells(window.numbers == index + 1)
    shown_cells = np.flatnonzero(mask > 0.49 * mask.max())  # A thin part may fill no cell.
    cells = np.resize(rng.permutation(shown_cells), _CELLS_PER_CLOSE_UP)
    cell_centres = cell_pixels(window.crop, CLOSE_UP_STRIDE)[cells]
    points, has_point = image.surface_targets(copy, cell_centres, window.crop.angle)
    has_point &= len(shown_cells) > 0
    pixels = vary_look(window.pixels, card.recipe.augmentation.color, rng)
    return CloseUps(
        pixels, *image.detection_targets(window), np.array(copy.class_index), mask, cells, points, has_point
    )


def _draw_false_close_up(card: RigidCard, image: TrainingImage, size: float, rng: np.random.Generator) -> CloseUps:
    """Return a window anywhere, for any class. Its mask has whatever it happens to show of that class."""
    class_index = rng.integers(len(card.objects))
    centre = rng.uniform(0.1, 0.9, 2) * image.pyramid.size
    window = image.cut(close_up_crop(centre, size, card.settings.side))
    is_of_class = np.array([False] + [copy.class_index == class_index for copy in image.copies])
    distances = np.linalg.norm(image.centres - centre, axis=1)
    nearest = np.argmin(np.where(is_of_class, np.append(0, distances), np.inf))
    return CloseUps(
        vary_look(window.pixels, card.recipe.augmentation.color, rng),
        *image.detection_targets(window),
        class_indices=np.array(class_index),
        masks=_share_of_cells((window.numbers == nearest) & is_of_class[nearest]),
        cells=np.zeros(_CELLS_PER_CLOSE_UP, int),
        points=np.zeros((_CELLS_PER_CLOSE_UP, 3)),
        has_point=np.zeros(_CELLS_PER_CLOSE_UP, bool),
    )


def _share_of_cells(mask: np.ndarray) -> np.ndarray:
    factor = 1 / CLOSE_UP_STRIDE
    return cv2.resize(mask.astype(np.float32), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
