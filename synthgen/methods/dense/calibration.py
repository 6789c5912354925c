"""Fits one camera to its photographs of the robot."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from synthgen.fitting import pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import SIDE_MULTIPLE, Crop, ImagePyramid, crop_image
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.rig import Rig
from synthgen.methods.dense.windows import robot_window

_ZOOMS = 1.0, 1.7, 2.9  # at which whole images are searched, until the robot is found
_MARGIN = 1.15  # of the window around the robot
# Between the samples across a line, as a share of the arm's length, and the tries with those.
_STEPS = (0.003, 6), (0.0015, 1), (0.00075, 1)
_WIDER_STEPS = (0.006, 16), (0.004, 16), (0.003, 8), (0.002, 4), *_STEPS[1:]
_MORE_ROUNDS = 3
_LINE_POINTS = 500  # in each image
_EDGE_WORTH = 0.5
_FEWEST_KEYPOINTS = 5
_SEEN = 0.12  # the least `agreement`
_ON_EDGES, _PLAINLY_ON_EDGES = 0.1, 0.3  # the least `closeness`; from few sights, more is asked
_WELL_IN_VIEW, _MISPLACED = 0.06, 0.45  # a link's share of the lines, and its closeness over that of all
_SMALLEST = 120  # pixels for the arm's length
_SHARED_ERRORS = 2.0  # multiplies the fit's deviations


@dataclass(frozen=True)
class KeypointDetector:
    """What the solver needs of a model."""

    rig: Rig
    side: int  # of the windows around the robot
    look: Callable[[str, Sequence[np.ndarray]], list[Peaks]]  # with the `robot` or the `block` network

    def peaks(self, part: str, windows: Sequence[tuple[ImagePyramid, np.ndarray, float]], size: Any) -> list[Peaks]:
        """In windows of one size, each with an image, a middle and a step. They are told in the images' pixels."""
        width, height = np.broadcast_to(size, 2).tolist()
        crops = [Crop(middle, step, (width, height)) for _, middle, step in windows]
        found = self.look(part, [crop_image(image, crop) for (image, _, _), crop in zip(windows, crops, strict=True)])
        return [
            peaks.transform(float(crop.step), crop.image_from_crop()[:, 2])
            for peaks, crop in zip(found, crops, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class RobotView:
    """One photograph, and where the robot's links were."""

    image: ImagePyramid
    poses: np.ndarray
    number: int = 0  # among the frames
    seen: dict[object, Peaks] = field(default_factory=dict)  # kept, since it may be fitted with several others


@dataclass(frozen=True, eq=False)
class Calibration:
    """One camera's. Unless the robot was `found`, its pose is NaN."""

    name: str | None
    rig: Rig = field(repr=False)
    camera: FittedCamera = field(repr=False)
    sights: Sequence[RobotView] = field(repr=False)
    agreement: float  # the chance that the network gives to where the keypoints in view are
    closeness: np.ndarray  # for each sight, of the robot's lines to edges
    by_link: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # the same for each point on a large link

    @property
    def agrees(self) -> np.ndarray:
        """For each sight, whether the robot is where the camera has it."""
        return self.closeness >= max(_ON_EDGES / 2, self.closeness.max() / 3)

    @property
    def agreeing(self) -> "Calibration":
        """Without the other sights."""
        return replace(self, sights=[*compress(self.sights, self.agrees)], closeness=self.closeness[self.agrees])

    @property
    def found(self) -> bool:
        agrees = self.agrees
        return bool(agrees.mean() > 0.5 and self.closeness[agrees].mean() >= _ON_EDGES * (1 + 1 / agrees.sum()))

    @property
    def title(self) -> str:
        frames = ", ".join(str(sight.number) for sight in self.sights[:4]) + ", ..." * (len(self.sights) > 4)
        return f"frame{'s' * (len(self.sights) > 1)} {frames}" + f" (camera {self.name})" * (self.name is not None)

    @property
    def camera_from_base(self) -> np.ndarray:
        return self._if_found(self.camera.camera_from_support @ self.rig.support_from_base)

    @property
    def K(self) -> np.ndarray:
        return self._if_found(self.camera.K)

    @property
    def distortion(self) -> np.ndarray:
        return self._if_found(self.camera.distortion)

    @property
    def deviation(self) -> np.ndarray:
        """Of the camera's position and of its rotation, in metres and radians.

        Faults of the meshes and of the lighting are in every sight, so more sights are not taken to lessen them.
        """
        return self._if_found(_SHARED_ERRORS * np.sqrt(len(self.sights)) * self.camera.pose_std)

    def as_data(self) -> dict[str, Any]:
        frames = {"frames": [s.number for s in self.sights], "agree": self.agrees.tolist()}
        arrays = {
            key: getattr(self, key).tolist()
            for key in ("camera_from_base", "K", "distortion", "deviation", "closeness")
        }
        return {"camera": self.name, "found": self.found} | arrays | frames

    def _if_found(self, values: np.ndarray) -> np.ndarray:
        return values if self.found else np.full(values.shape, np.nan)


def calibrate(
    eyes: KeypointDetector, camera: FittedCamera, sights: Sequence[RobotView], name: str | None = None
) -> Calibration:
    """`camera` is unplaced."""
    points = eyes.rig.points(np.array([sight.poses for sight in sights]))
    best = nowhere = Calibration(name, eyes.rig, camera, sights, 0.0, np.zeros(len(sights)))
    for zoom in _ZOOMS:
        for rough in pnp.estimate_camera_poses(camera, points.reshape(-1, 3), _overviews(eyes, sights, zoom)):
            closer = _closer(eyes, nowhere, rough, points)
            if closer.agreement < _SEEN or eyes.rig.length * closer.camera.pixels_per_metre < _SMALLEST:
                continue
            for steps in (_STEPS, _WIDER_STEPS):
                if best.closeness.mean() < _PLAINLY_ON_EDGES:
                    best = max(best, _on_edges(closer, steps, closer.agrees), key=lambda each: each.closeness.mean())
        if best.closeness.mean() >= _PLAINLY_ON_EDGES:
            break
    # It may still be on its way, or have been held back by the sights that disagree.
    for _ in range(_MORE_ROUNDS):
        if not best.agrees.any() or (best.closeness.mean() >= _PLAINLY_ON_EDGES and best.agrees.all()):
            break
        best = _on_edges(best, _STEPS, best.agrees)
    return best


def _overviews(eyes: KeypointDetector, sights: Sequence[RobotView], zoom: float) -> Peaks:
    size, new = sights[0].image.size, [sight for sight in sights if zoom not in sight.seen]
    step = max(size.min(), size.max() / 3) / (zoom * eyes.side)
    windows = [(sight.image, (size - 1) / 2, step) for sight in new]
    shape = np.ceil(size / step / SIDE_MULTIPLE - 1e-6) * SIDE_MULTIPLE
    for sight, peaks in zip(new, eyes.peaks("robot", windows, shape.astype(int)) if new else [], strict=True):
        sight.seen[zoom] = peaks
    return Peaks.concatenate([sight.seen[zoom] for sight in sights])


def _closer(eyes: KeypointDetector, nowhere: Calibration, camera: FittedCamera, points: np.ndarray) -> Calibration:
    """Looks again, in windows that the robot fills."""
    middles, spans = robot_window(camera.project(points)[0], camera.size)
    steps, points = np.minimum(_MARGIN * spans, 1.1 * camera.size.max()) / eyes.side, points.reshape(-1, 3)
    windows = [*zip((sight.image for sight in nowhere.sights), middles, steps, strict=True)]
    peaks = Peaks.concatenate(eyes.peaks("robot", windows, eyes.side))
    for _ in range(2):
        camera = pnp.refine_camera(nowhere.camera, camera.posterior.mean, points, peaks)
    in_view = max(camera.in_view(points).sum(), _FEWEST_KEYPOINTS * len(windows))
    agreement = float(pnp.keypoint_likelihoods(camera, points, peaks).sum() / in_view)
    return replace(nowhere, camera=camera, agreement=agreement, closeness=np.ones(len(windows)))


def _on_edges(start: Calibration, steps: Sequence[tuple[float, int]], used: np.ndarray) -> Calibration:
    """Fits to the sights that are `used`. What the keypoints said is the prior."""
    camera, rig = start.camera, start.rig
    for step, tries in steps:
        found, owners, step = [], [], max(step * rig.length * camera.pixels_per_metre, 0.5)
        for sight in start.sights:
            points, tangents, links = rig.outline(sight.poses, camera.position, _LINE_POINTS)
            shown = camera.in_view(points)
            owners.append(links[shown])
            pixels, moves, by_point = camera.project_with_jacobians(points[shown])
            found.append(
                EdgeCandidates.search(sight.image, pixels, (by_point @ tangents[shown, :, None])[..., 0], moves, step)
            )
        edges, before = EdgeCandidates.concatenate([*compress(found, used)]), camera.posterior
        camera = replace(camera, posterior=align_to_edges(edges, before.mean, camera.prior, _EDGE_WORTH, tries))
    near = [each.edge_scores(camera.posterior.mean - before.mean) for each in found]
    every, links = (np.concatenate([*compress(each, used)]) for each in (near, owners))
    by_link = {rig.body.names[link]: every[links == link] for link in rig.large_links}
    return replace(start, camera=camera, closeness=np.array([e.sum() / max(len(e), 1) for e in near]), by_link=by_link)


def misplaced(calibrations: Sequence[Calibration]) -> list[str]:
    """The large links that are well in view and yet far less on edges than the rest, as when a joint value is wrong."""
    points = defaultdict[str, list[float]](list)
    for each in calibrations:
        for name, closeness in each.by_link.items():
            points[name] += closeness.tolist()
    every = np.concatenate([[], *points.values()])
    shown = {name: np.mean(own) for name, own in points.items() if len(own) > _WELL_IN_VIEW * len(every)}
    return [name for name, closeness in shown.items() if closeness < _MISPLACED * every.mean()]
