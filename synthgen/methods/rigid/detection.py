"""Finds where copies of the objects may be. Each cell that shows an object votes for its centre and its size."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.points import even_indices
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.windows import (
    DETECTION_STRIDE,
    DETECTOR_SIZES,
    SIDE_MULTIPLE,
    TYPICAL_SIZE_PX,
    cell_pixels,
)
from synthgen.training.inference import RunGraph

# The longer side of the pyramid's first level is that of the training images, within these limits.
_FIRST_LEVEL_RANGE_PX = (640, 1600)
_LEVEL_STEP = 1.6  # Between levels. The detector's range of sizes covers two of them.
_SIZE_SLACK = 1.2  # A vote for a size this far beyond the range that the detector has learnt still counts.
_MIN_PROBABILITY = 0.05  # Of a cell that votes.
_MAX_VOTES = 2000  # For each class. More are thinned out, since each is compared with every other.
_CENTRE_BANDWIDTH = 0.12  # In diameters.
_LOG_SIZE_BANDWIDTH = 0.25
_CLUSTER_RADIUS = 2.0  # In bandwidths.
_MIN_SUPPORT = 0.001
_MAX_DETECTIONS = 200  # For each class.


class Detection(NamedTuple):
    class_index: int
    centre: np.ndarray  # (2,) pixels
    size: float  # the pixels that the object's diameter spans
    support: float  # the area that voted for it, in squared diameters. A whole object has about 0.3.


class Votes(NamedTuple):
    probabilities: np.ndarray  # (n, classes)
    centres: np.ndarray  # (n, 2) pixels of the image
    sizes: np.ndarray  # (n,)
    areas: np.ndarray  # (n,) of each cell, in squared diameters


def detect_objects(card: RigidCard, run: RunGraph, image: ImagePyramid) -> list[Detection]:
    """Return every cluster of votes, however weak. Those of each class come together, the strongest first."""
    levels = []
    smallest, largest = card.settings.side * np.array(DETECTOR_SIZES)
    for crop in _levels(card, image.size):
        outputs = run("detect", crop_image(image, crop, border="zero")[None])
        votes = read_votes(crop, outputs["classes"][0], outputs["votes"][0])
        sizes = votes.sizes / crop.step
        is_learnt = (sizes > smallest / _SIZE_SLACK) & (sizes < largest * _SIZE_SLACK)
        is_kept = is_learnt & (votes.probabilities.max(axis=1) > _MIN_PROBABILITY)
        levels.append([field[is_kept] for field in votes])
    votes = Votes(*map(np.concatenate, zip(*levels, strict=True)))
    return [each for class_index in range(len(card.objects)) for each in _cluster(votes, class_index)]


def read_votes(crop: Crop, classes: np.ndarray, votes: np.ndarray) -> Votes:
    """Return the network's outputs for one window, in the pixels of the image."""
    votes = votes.reshape(-1, 3)
    sizes_in_window = TYPICAL_SIZE_PX * np.exp(votes[:, 2].clip(-3, 3))
    offsets = votes[:, :2] * sizes_in_window[:, None] @ crop.image_from_crop()[:, :2].T
    return Votes(
        probabilities=classes.reshape(len(votes), -1)[:, 1:],
        centres=cell_pixels(crop, DETECTION_STRIDE) + offsets,
        sizes=sizes_in_window * crop.step,
        areas=(DETECTION_STRIDE / sizes_in_window) ** 2,
    )


def _levels(card: RigidCard, image_size: np.ndarray) -> list[Crop]:
    """Return the whole image at ever smaller scales, until an object that fills it has a size that was learnt."""
    crops: list[Crop] = []
    step = image_size.max() / np.clip(card.image_side, *_FIRST_LEVEL_RANGE_PX)
    while not crops or image_size.max() / crops[-1].step > DETECTOR_SIZES[1] * card.settings.side:
        width, height = SIDE_MULTIPLE * np.ceil(image_size / step / SIDE_MULTIPLE - 1e-6).astype(int)
        crops.append(Crop((image_size - 1) / 2, step, (int(width), int(height))))
        step *= _LEVEL_STEP
    return crops


def _cluster(votes: Votes, class_index: int) -> list[Detection]:
    """Take the densest place among one class' votes, remove the votes around it, and repeat."""
    probabilities = votes.probabilities[:, class_index]
    voters = np.flatnonzero(probabilities > _MIN_PROBABILITY)
    if not len(voters):
        return []
    chosen = voters[even_indices(len(voters), _MAX_VOTES)]
    centres = votes.centres[chosen]
    sizes = votes.sizes[chosen]
    log_sizes = np.log(sizes)
    # Squaring favours a few sure cells over many doubtful ones. An object is seen at about two levels.
    weights = probabilities[chosen] ** 2 * votes.areas[chosen] / 2
    weights *= len(voters) / len(chosen)
    squares = cdist(centres, centres, "sqeuclidean") / (_CENTRE_BANDWIDTH**2 * np.outer(sizes, sizes))
    squares += np.subtract.outer(log_sizes, log_sizes) ** 2 / _LOG_SIZE_BANDWIDTH**2
    kernel = np.maximum(1 - squares / _CLUSTER_RADIUS**2, 0).astype(np.float32)
    densities = kernel @ weights.astype(np.float32)

    detections: list[Detection] = []
    while len(detections) < _MAX_DETECTIONS:
        densest = densities.argmax()
        if densities[densest] < _MIN_SUPPORT:
            break
        members = np.flatnonzero((kernel[densest] > 0) & (weights > 0))
        shares = weights[members] * kernel[densest, members]
        centre = np.average(centres[members], axis=0, weights=shares)
        size = np.exp(np.average(log_sizes[members], weights=shares))
        detections.append(Detection(class_index, centre, float(size), float(weights[members].sum())))
        densities -= weights[members].astype(np.float32) @ kernel[members]
        densities[members] = 0
        weights[members] = 0
    return sorted(detections, key=lambda each: -each.support)
