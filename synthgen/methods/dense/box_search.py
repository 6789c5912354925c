"""Finds the block with calibrated cameras, and fits it to the corners that the network sees."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.least_squares import Gaussian, Projection, fit_to_peaks
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.camera import rays
from synthgen.geometry.transforms import invert, rotate, vectors
from synthgen.methods.dense import box
from synthgen.methods.dense.calibration import Calibration, KeypointDetector
from synthgen.methods.dense.windows import BLOCK_SIDE, block_span

_PLACES = 3  # that get a close look
_HEIGHTS = 10
_BOXES = 1500  # tried at each place
_MISSED = 0.03  # the chance that a camera does not see a point of the block where it is
_PLAUSIBLE = np.log(30)  # a place that is this much less likely than the best gets no look
_CORNER_WORTH = 0.7
_HIDDEN = 0.3  # of the best camera's agreement
_COVERED = 0.36  # how far from a window's middle the block is found, as a share of its side
_SEARCHED = 2  # of a camera's photographs
_CENTRES = 5  # kept of each
_NOTHING = Peaks(np.zeros((1, 1, 2)), np.zeros((1, 1)), np.ones((1, 1)))


class BlockPrior(NamedTuple):
    """What blocks were like in training."""

    sides: tuple[float, float]  # the shortest and the longest
    reach: float  # from the base, along either axis


class Candidate(NamedTuple):
    belief: Gaussian
    score: float  # a log-likelihood
    agreement: np.ndarray  # for each camera: the chance that the network gives to its centre and corners

    @property
    def seen(self) -> np.ndarray:
        """For each camera, whether it shows the block."""
        return self.agreement >= _HIDDEN * self.agreement.max()


def candidates(eyes: KeypointDetector, calibrations: Sequence[Calibration], room: BlockPrior) -> list[Candidate]:
    """The likeliest first."""
    cameras = [each.camera for each in calibrations]
    overviews = [_overview(eyes, each, room) for each in calibrations]
    centres, scores = _centres(cameras, overviews, room)
    found: list[Candidate] = []
    top = scores.max(initial=-np.inf)
    while len(found) < _PLACES and scores.max(initial=-np.inf) > top - _PLAUSIBLE:
        best = centres[scores.argmax()]
        # Those along the same line of sight are the same place to a single camera.
        apart = [np.hypot(*(c.project(centres)[0] - c.project(best[None])[0]).T) / c.pixels_per_metre for c in cameras]
        scores = np.where(np.max(apart, axis=0) < room.sides[1] / 2, -np.inf, scores)
        looks = [_close_look(eyes, each, best, room) for each in calibrations]
        found.append(first := fitted(cameras, looks, room))
        if not first.seen.all():  # what those cameras show there is something else, and must not pull
            again = fitted([*compress(cameras, first.seen)], [*compress(looks, first.seen)], room)
            found[-1] = first._replace(belief=again.belief)
    return sorted(found, key=lambda each: -each.score)


def _overview(eyes: KeypointDetector, calibration: Calibration, room: BlockPrior) -> Peaks:
    """The likeliest centres, from windows like training's that cover all that is within reach."""
    camera, steps = calibration.camera, np.linspace(-room.reach, room.reach, 41)
    places = vectors(steps[:, None], steps, np.mean(room.sides) / 2).reshape(-1, 3)
    pixels, depths = camera.project(places[camera.in_view(places) & (np.hypot(*places.T[:2]) < 1.1 * room.reach)])
    spans, left, windows = block_span(room.sides[1], camera.K, depths), np.ones(len(pixels), bool), []
    while left.any():
        first = np.flatnonzero(left)[np.lexsort(np.round(pixels[left] / spans.mean() * [10, 3]).T)[0]]
        middle = pixels[first] + 0.7 * _COVERED * spans[first]
        left &= np.abs(pixels - middle).max(axis=1) > _COVERED * spans[first]
        windows.append((middle, spans[first] / BLOCK_SIDE))
    sights = calibration.sights[:: -(-len(calibration.sights) // _SEARCHED)]
    key = camera.posterior.mean.tobytes()
    for sight in sights:
        if key not in sight.seen and windows:
            found = Peaks.pool(eyes.peaks("block", [(sight.image, *each) for each in windows], BLOCK_SIDE), 1.0)
            sight.seen[key] = found[:1].suppress_duplicates(_CENTRES)
    return Peaks.pool([sight.seen.get(key, _NOTHING) for sight in sights])


def _lifted(camera: FittedCamera, pixels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The points at those heights that the pixels see, of which any behind the camera are far away instead."""
    directions = rotate(invert(camera.camera_from_support), rays(pixels, camera.K, camera.distortion))
    reach = (heights - camera.position[2]) / (directions[:, 2] + 1e-12)
    return camera.position + directions * np.where(reach > 0, reach, 1e6)[:, None]


def _centres(cameras: list[FittedCamera], peaks: list[Peaks], room: BlockPrior) -> tuple[np.ndarray, np.ndarray]:
    """Each peak at several heights, and how well all the cameras agree with that."""
    heights = np.linspace(*room.sides, _HEIGHTS) / 2
    centres = np.concatenate(
        [
            _lifted(camera, each.pixels[0].repeat(_HEIGHTS, axis=0), np.tile(heights, each.pixels.shape[1]))
            for camera, each in zip(cameras, peaks, strict=True)
        ]
    )
    centres = centres[np.abs(centres[:, :2]).max(axis=1) < 1.2 * room.reach]
    scores = -0.01 * np.abs(centres[:, 2] / heights.mean() - 1)  # decides where nothing else does
    for camera, each in zip(cameras, peaks, strict=True):
        slack = 0.15 * room.sides[1] * camera.pixels_per_metre
        scores += np.log(_MISSED + each.likelihoods(camera.project(centres[:, None])[0], slack).sum(axis=(1, 2)))
    return centres, scores


def _close_look(eyes: KeypointDetector, calibration: Calibration, centre: np.ndarray, room: BlockPrior) -> list[Peaks]:
    """In each of a camera's photographs, for each of `box.CORNERS`."""
    (pixel,), (depth,) = calibration.camera.project(centre[None])
    step = float(block_span(room.sides[1], calibration.camera.K, depth)) / BLOCK_SIDE
    looks = eyes.peaks("block", [(sight.image, pixel, step) for sight in calibration.sights], BLOCK_SIDE)
    shared = [[1], [4], [4]]  # four corners share a map
    return [Peaks(look.pixels, (look.probabilities * shared).clip(max=1), look.stds)[box.KINDS] for look in looks]


def fitted(cameras: list[FittedCamera], looks: list[list[Peaks]], room: BlockPrior) -> Candidate:
    """The box that best explains each camera's looks at one place."""
    peaks, owner = [Peaks.pool(own) for own in looks], [i for i, own in enumerate(looks) for _ in own]

    def score(boxes: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Every corner wants a peak. Every peak wants a corner too, or a flat box would do, with two on each."""
        corners, total = box.points(boxes), np.zeros(boxes.shape[:-1])
        for camera, each in zip(cameras, peaks, strict=True):
            support = each.likelihoods(camera.project(corners)[0], slack * camera.pixels_per_metre)
            total += np.log(_MISSED + support.sum(axis=-1)).sum(axis=-1)
            for kind in (slice(0, 4), slice(4, 8)):
                chances = each.probabilities[kind.start]
                total += np.log(_MISSED + support[..., kind, :].max(axis=-2) / (chances + 1e-9)) @ chances
        return total

    def seen(values: np.ndarray) -> Projection:
        corners, by_value = box.derivatives(values)
        pixels, _, by_point = (
            np.array(each) for each in zip(*(c.project_with_jacobians(corners) for c in cameras), strict=True)
        )
        return pixels[owner].reshape(-1, 2), (by_point @ by_value)[owner].reshape(-1, 2, len(values))

    # Boxes of any size and heading, around the place that the close look gives, and then around the best of those.
    rng, (shortest, longest) = np.random.default_rng(0), room.sides
    boxes = np.zeros((_BOXES, 9))
    boxes[:, 2] = rng.uniform(0, np.pi / 2, _BOXES)
    boxes[:, 3:6] = rng.uniform(0.8 * shortest, 1.1 * longest, (_BOXES, 3))
    centres, scores = _centres(cameras, [each[-1:].suppress_duplicates(2) for each in peaks], room)
    if not len(centres):
        return Candidate(box.usual(np.zeros(9), room.sides), -np.inf, np.zeros(len(cameras)))
    drawn = centres[rng.choice(len(centres), _BOXES, p=special.softmax(4 * scores))]
    boxes[:, :2], boxes[:, 5] = drawn[:, :2], 2 * drawn[:, 2] * rng.uniform(0.85, 1.15, _BOXES)
    boxes[:, 3:6] = np.log(boxes[:, 3:6])
    boxes = boxes[np.argsort(-score(boxes, 0.1 * longest))[:10]].repeat(40, axis=0)
    boxes[:, :6] += rng.normal(size=(len(boxes), 6)) * [0.02 * longest, 0.02 * longest, 0.06, 0.07, 0.07, 0.07]
    values = boxes[score(boxes, 0.03 * longest).argmax()]

    every, worth = Peaks.concatenate([look for own in looks for look in own]), _CORNER_WORTH * len(cameras) / len(owner)
    belief = fit_to_peaks(seen, every, values, box.usual(values, room.sides), worth)
    corners = box.points(belief.mean)
    agreement = [
        each.likelihoods(c.project(corners)[0]).sum(axis=1).mean() for c, each in zip(cameras, peaks, strict=True)
    ]
    return Candidate(belief, float(score(belief.mean)), np.array(agreement))
