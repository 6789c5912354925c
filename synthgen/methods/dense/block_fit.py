"""The dense method's last step: the block and all the cameras, fitted together to the images' edges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.least_squares import Gaussian
from synthgen.fitting.tolerances import GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.dense import box
from synthgen.methods.dense.box_search import BlockPrior, candidates
from synthgen.methods.dense.calibration import Calibration, KeypointDetector, misplaced
from synthgen.methods.dense.rig import Rig

# Between the samples across an edge, as a share of the longest side that a block can have, and the tries with those.
_STEPS = (0.012, 24), (0.006, 1)
_EDGE_POINTS = 14
_EDGE_WORTH = 0.5
_RIVAL = 8.0  # a place whose score is within this of the best is tried on the edges too
_FOUND, _PLAINLY_FOUND = 0.05, 0.12  # the network's agreement with a box, times the closeness of that to edges
_FOOT = 0.003  # how well a single camera tells the block's foot from the shade around it
_OUTSIZED = 1.4  # a side this many times beyond training's is no block's
_DESPITE_A_LINK = 0.3  # the chance of being right although a link is misplaced
_TAILS = 5  # the degrees of freedom of the errors' t distribution
_LEAST_DOUBT = np.array([0.0003, 0.0003, np.radians(0.2)])  # for the faults that all edges have in common
_UNKNOWN = np.nan, np.nan, np.nan


@dataclass(frozen=True, eq=False)
class Located:
    """The block's pose in the base frame, in metres and radians. If it cannot be told: NaN, and `why_not`.

    `confidence` is the chance of being within 5 mm on each axis and 2 degrees, if the joint values are right.
    """

    x: float = np.nan
    y: float = np.nan
    theta: float = np.nan
    confidence: float = 0.0
    deviation: tuple[float, float, float] = _UNKNOWN  # of x, y and theta
    size: tuple[float, float, float] = _UNKNOWN  # along theta, across it, and up
    why_not: str = ""
    values: np.ndarray | None = field(default=None, repr=False)  # as in `box`
    calibrations: Sequence[Calibration] = field(default=(), repr=False)

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.theta)


class _EdgeFit(NamedTuple):
    belief: Gaussian
    closeness: float  # of its edges to the images', where a hidden one counts as none
    calibrations: list[Calibration]


def locate(eyes: KeypointDetector, calibrations: Sequence[Calibration], room: BlockPrior) -> Located:
    used = [each.agreeing for each in calibrations if each.found]
    if not used:
        return Located(why_not="the robot was not found, upright and at those joint values", calibrations=calibrations)
    found = candidates(eyes, used, room)
    found = [each for each in found if each.score > found[0].score - _RIVAL]
    fits = [_on_edges(eyes.rig, [*compress(used, each.seen)], each.belief, room) for each in found]
    sized = [(np.abs(fit.belief.mean[3:6] - np.log(room.sides).mean()) < _leeway(room)).all() for fit in fits]
    evidence = np.array([each.agreement.mean() * fit.closeness for each, fit in zip(found, fits, strict=True)]) * sized
    if not (evidence >= _FOUND).any():
        return Located(why_not="no block was found within the robot's reach", calibrations=calibrations)
    # The corners' scores count every error as its own, which they are not.
    chances = np.array([np.exp((each.score - found[0].score) / 4) for each in found])
    chances *= (evidence / _PLAINLY_FOUND).clip(0, 1) ** 2 * (evidence >= _FOUND)
    best = fits[chances.argmax()]
    values, covariance = best.belief.mean, _with_doubtful_foot(best.belief).covariance
    same = [np.abs(fit.belief.mean - values)[:2].max() < GRASP.distance for fit in fits]
    right_place = chances[same].sum() / chances.sum() * min(evidence[same].max() / _PLAINLY_FOUND, 1)
    deviation = np.hypot(np.sqrt(np.diag(covariance))[:3], _LEAST_DOUBT)
    within = (2 * special.stdtr(_TAILS, np.array([GRASP.distance, *GRASP]) / deviation) - 1).prod()
    longer = np.array([1, -1]) @ values[3:5] / np.sqrt([1, -1] @ covariance[3:5, 3:5] @ [1, -1])
    pose = Pose(values[0], values[1], values[2] + np.pi / 2 * (longer < 0)).wrapped(np.pi)
    size = np.exp(values[[3, 4, 5] if longer >= 0 else [4, 3, 5]])
    refitted = {each.sights[0]: each.camera for each in best.calibrations}
    return Located(
        *pose,
        confidence=float(within * special.ndtr(abs(longer)) * right_place * _consistency(values, calibrations)),
        deviation=tuple(deviation.tolist()),
        size=tuple(size.tolist()),
        values=values,
        calibrations=[
            replace(each, camera=refitted.get(each.sights[int(each.agrees.argmax())], each.camera))
            for each in calibrations
        ],
    )


def _leeway(room: BlockPrior) -> float:
    """How far the logarithm of a side may be from the middle of training's."""
    return float(np.log(room.sides[1] / room.sides[0]) / 2 + np.log(_OUTSIZED))


def _consistency(values: np.ndarray, calibrations: Sequence[Calibration]) -> float:
    """Below one where the images contradict the joint values, or meet in a block that is not on the support."""
    found = [each for each in calibrations if each.found]
    agreeing = np.concatenate([each.agrees for each in found]).mean() ** 2
    afloat = max(abs(values[-1]) / _FOOT - 1.5, 0)
    return float(agreeing * np.exp(-(afloat**2)) * (_DESPITE_A_LINK if misplaced(found) else 1))


def _with_doubtful_foot(belief: Gaussian) -> Gaussian:
    """With one camera, the block's distance rests on where it meets the support. With more, this changes little."""
    information = belief.information.copy()
    information[-1, -1] += _FOOT**-2 - box.LIFT**-2
    return Gaussian(belief.mean, information)


def _on_edges(rig: Rig, calibrations: list[Calibration], start: Gaussian, room: BlockPrior) -> _EdgeFit:
    """What the robot's own edges said about each camera is its prior here."""
    beliefs = [start, *(each.camera.posterior for each in calibrations)]
    prior = Gaussian(np.concatenate([b.mean for b in beliefs]), linalg.block_diag(*(b.information for b in beliefs)))
    ends = np.cumsum([len(b.mean) for b in beliefs])
    along, belief = ((np.arange(_EDGE_POINTS) + 1) / (_EDGE_POINTS + 1))[:, None], prior
    for step, tries in _STEPS:
        values, found, shown = belief.mean[: ends[0]], [], []
        for each, own in zip(calibrations, map(slice, ends, ends[1:]), strict=False):
            camera = each.camera.with_parameters(belief.mean[own])
            first, second = box.edges_seen(values, camera.position).swapaxes(0, 1)[:, :, None]
            points, by_value = box.derivatives(values, (first + along * (second - first)).reshape(-1, 3))
            pixels, by_camera, by_point = camera.project_with_jacobians(points)
            moves = np.zeros((len(points), 2, ends[-1]))
            moves[..., : ends[0]], moves[..., own] = by_point @ by_value, by_camera
            tangents = (pixels[_EDGE_POINTS - 1 :: _EDGE_POINTS] - pixels[::_EDGE_POINTS]).repeat(_EDGE_POINTS, axis=0)
            pixel_step = max(step * room.sides[1] * camera.pixels_per_metre, 0.5)
            for sight in each.sights:
                clear = ~rig.hides(sight.poses, camera.position, points)
                shown.append(clear.mean())
                found.append(
                    EdgeCandidates.search(sight.image, pixels[clear], tangents[clear], moves[clear], pixel_step)
                )
        # One camera's photographs all show the same edges of the block.
        edges, before = EdgeCandidates.concatenate(found), belief.mean
        belief = align_to_edges(edges, before, prior, _EDGE_WORTH * len(calibrations) / len(found), tries)
    block = Gaussian(belief.mean[: ends[0]], np.linalg.inv(belief.covariance[: ends[0], : ends[0]]))
    moved = np.split(belief.mean, ends[:-1])[1:]
    refitted = [
        replace(each, camera=each.camera.with_parameters(own)) for each, own in zip(calibrations, moved, strict=True)
    ]
    return _EdgeFit(
        block, (edges.edge_scores(belief.mean - before).sum() / max(len(edges.jacobian), 1)) * max(shown), refitted
    )
