"""Fits one camera to its photographs of the robot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from synthgen.solve import cameras
from synthgen.solve.cameras import Camera
from synthgen.solve.edges import Edges, snap
from synthgen.solve.peaks import Peaks
from synthgen.solve.rig import Rig
from synthgen.solve.windows import Pyramid, robot_window

_ZOOMS = 1.0, 1.7, 2.9  # at which whole images are searched, until the robot is found
_MARGINS = 1.05, 1.35  # of the windows around the robot
_STEPS = 3.0, 1.5, 0.75  # between the samples across a line, in thousandths of the arm's length
_LINE_POINTS = 500  # in each image
_EDGE_WORTH = 0.5
_FEWEST_KEYPOINTS = 5
_FOUND, _PLAINLY_FOUND = 0.25, 0.6  # the share of the keypoints that agree


@dataclass(frozen=True)
class Eyes:
    """What the solver needs of a model."""

    rig: Rig
    side: int  # of the windows around the robot
    look: Callable[[str, Sequence[np.ndarray]], list[Peaks]]  # with the `robot` or the `block` network

    def peaks(self, part: str, image: Pyramid, middle: np.ndarray, step: float, size: np.ndarray) -> Peaks:
        """In one window, and in the image's pixels."""
        window, first = image.window(middle, step, size)
        return self.look(part, [window])[0].scaled(step, first)


@dataclass(frozen=True, eq=False)
class Sight:
    """One photograph, and where the robot's links were."""

    image: Pyramid
    poses: np.ndarray
    seen: dict[object, Peaks] = field(default_factory=dict)  # kept, since it may be fitted with several others


@dataclass(frozen=True, eq=False)
class Calibration:
    camera: Camera
    sights: Sequence[Sight]
    agreement: np.ndarray  # for each sight: the share of the keypoints in view that the network saw there
    on_edges: float = 0.0  # the share of the robot's lines that lie on an edge

    @cached_property
    def found(self) -> bool:
        return bool(self.agreement.mean() >= _FOUND)


def calibrate(eyes: Eyes, camera: Camera, sights: Sequence[Sight]) -> Calibration:
    """`camera` is unplaced, and stays so if the robot is not found."""
    points, best = eyes.rig.points(np.array([sight.poses for sight in sights])), []
    for zoom in _ZOOMS:
        peaks = Peaks.joined([_overview(eyes, sight, zoom) for sight in sights])
        rough = cameras.placed(camera, points.reshape(-1, 3), peaks)
        best += [_closer(eyes, camera, each, sights, points) for each in rough]
        best.sort(key=lambda each: -each.agreement.mean())
        if best and best[0].agreement.mean() >= _PLAINLY_FOUND:
            break
    if not best or not best[0].found:
        return Calibration(camera, sights, np.zeros(len(sights)))
    first, *rest = best
    rivals = [each for each in rest if each.agreement.mean() > 0.7 * first.agreement.mean()]
    rivals = [each for each in rivals if cameras.angle(each.camera, first.camera) > 0.2][:1]
    return max((_on_edges(eyes.rig, each) for each in [first, *rivals]), key=lambda each: each.on_edges)


def _overview(eyes: Eyes, sight: Sight, zoom: float) -> Peaks:
    if zoom not in sight.seen:
        size = sight.image.size
        step = max(size.min(), size.max() / 3) / (zoom * eyes.side)
        sight.seen[zoom] = eyes.peaks(
            "robot", sight.image, (size - 1) / 2, step, np.ceil(size / step / 32).astype(int) * 32
        )
    return sight.seen[zoom]


def _closer(eyes: Eyes, unplaced: Camera, camera: Camera, sights: Sequence[Sight], points: np.ndarray) -> Calibration:
    """Looks again, in windows that the robot fills."""
    looks = []
    for sight, middle, span in zip(sights, *robot_window(camera.sees(points)[0], camera.size), strict=True):
        steps, size = np.minimum(span * np.array(_MARGINS), 1.1 * camera.size.max()) / eyes.side, np.full(2, eyes.side)
        looks.append(Peaks.pooled([eyes.peaks("robot", sight.image, middle, step, size) for step in steps]))
    peaks = Peaks.joined(looks)
    for _ in range(2):
        camera = cameras.refitted(unplaced, camera.belief.mean, points.reshape(-1, 3), peaks)
    agreement = cameras.support(camera, points.reshape(-1, 3), peaks).reshape(len(sights), -1).sum(axis=1)
    return Calibration(camera, sights, agreement / np.maximum(camera.shows(points).sum(axis=1), _FEWEST_KEYPOINTS))


def pixels_per_metre(camera: Camera) -> float:
    """At the robot's base."""
    return float(camera.K[0, 0] / np.linalg.norm(camera.eye))


def _on_edges(rig: Rig, start: Calibration) -> Calibration:
    camera, prior = start.camera, start.camera.belief
    for step in _STEPS:
        found, step = [], max(step * rig.length / 1000 * pixels_per_metre(camera), 0.5)
        for sight in start.sights:
            points, tangents = rig.outline(sight.poses, camera.eye, _LINE_POINTS)
            if (shown := camera.shows(points)).any():
                pixels, moves, by_point = camera.derivatives(points[shown])
                found.append(
                    Edges.near(sight.image, pixels, (by_point @ tangents[shown, :, None])[..., 0], moves, step)
                )
        if not found:
            return start
        belief, on_edges = snap(Edges.joined(found), camera.belief.mean, prior, _EDGE_WORTH)
        camera = replace(camera, belief=belief)
    return replace(start, camera=camera, on_edges=on_edges)
