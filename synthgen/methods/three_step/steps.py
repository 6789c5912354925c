"""The paper's procedure: what each network is shown of a photograph, and how the answers are put together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from synthgen.fitting.crops import Crop, crop_image
from synthgen.fitting.tolerances import COARSE, GRASP, TOOL, Tolerance
from synthgen.geometry.planar import ORIGIN, Pose
from synthgen.methods.three_step.belief import Belief

_CLOSE_UP_BELOW_TIP = 0.07  # of the close-up's height, which is about where the fine preset aims
_OFF_CENTRE = 0.5  # a window at the side of a wide photograph must be twice as sure as the one in the middle


class Network(Protocol):
    @property
    def size(self) -> tuple[int, int]: ...

    def __call__(self, images: Sequence[np.ndarray]) -> list[Belief]: ...


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def of(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """What lies beyond the image repeats its edge."""
        return crop_image(image, Crop.of_box(*self, size), "area")


@dataclass(frozen=True, eq=False)
class View:
    """What a network made of one window of one photograph."""

    image: np.ndarray
    window: Window
    belief: Belief
    frame: Pose = ORIGIN  # that the belief is in: the base's, or for a close-up the tool's
    tip: tuple[float, float] | None = None  # in pixels; only a close-up has one


@dataclass(frozen=True, eq=False)
class Estimate:
    """The object's pose in the base frame, in metres and radians.

    `confidence` is the networks' own chance of being within the step's tolerance: 60 mm on each axis for `coarse`,
    and 5 mm and 2 degrees for `fine`.
    """

    x: float
    y: float
    theta: float
    confidence: float
    step: str
    views: tuple[View, ...] = field(default=(), repr=False)
    belief: Belief | None = field(default=None, repr=False)
    frame: Pose = field(default=ORIGIN, repr=False)  # the belief's

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.theta)


def overview(network: Network, image: np.ndarray, tolerance: Tolerance = COARSE) -> View:
    """A photograph of another shape than the network's images is tried in several windows, and the surest is kept."""
    (height, width), (wide, high) = image.shape[:2], network.size
    scale = min(width / wide, height / high)
    size = np.array([round(scale * wide), round(scale * high)])
    spare = [width, height] - size
    reach = math.ceil(max(spare / size) - 0.1)
    shares = sorted(np.linspace(0, 1, 2 * reach + 1) if reach else [0.5], key=lambda share: abs(share - 0.5))
    windows = [Window(*np.round(share * spare).astype(int).tolist(), *size.tolist()) for share in shares]
    beliefs = network([window.of(image, network.size) for window in windows])
    best = 0
    if reach:
        chances = np.array([belief.chance_within(tolerance.distance) for belief in beliefs])
        best = int(np.argmax(chances * ([1] + [_OFF_CENTRE] * 2 * reach)))
    return View(image, windows[best], beliefs[best])


def find_tip(network: Network, image: np.ndarray) -> View:
    view = overview(network, image, TOOL)
    (left, top, width, height), place = view.window, view.belief.best()
    return replace(view, tip=(left + place.x * width - 0.5, top + place.y * height - 0.5))


def close_up(network: Network, found: View, zoom: float, tool: Pose) -> View:
    """Of the tip that was `found`, `zoom` times smaller than that view.

    The authors move a close-up to lie inside the photograph. Ours stays centred, as all of training's are.
    """
    size = np.round(min(found.window[2:]) / zoom * np.array(network.size) / min(network.size)).clip(1)
    centre = np.array(found.tip) + 0.5 + [0, _CLOSE_UP_BELOW_TIP * size[1]]
    window = Window(*np.r_[np.round(centre - size / 2), size].astype(int).tolist())
    return View(found.image, window, network([window.of(found.image, network.size)])[0], tool, found.tip)


def fuse(views: Sequence[View], step: str | None = None) -> Estimate:
    """Sums log-probabilities over the close-ups, in the last one's frame, or without any over the overviews.

    `step` says which network's views they are, where that is not plain from them.
    """
    wide, close = [view for view in views if view.tip is None], [view for view in views if view.tip is not None]
    used = close or wide
    frame = used[-1].frame
    belief = Belief.fused([view.belief.moved(view.frame, frame) for view in used])
    best = belief.best()
    pose = best if frame == ORIGIN else frame.then(best)
    if len(belief.angle):
        pose = pose.wrapped(belief.bins.period)
    step = step or ("fine" if close else "coarse")
    distance, angle = {"coarse": COARSE._replace(angle=np.inf), "tool": TOOL, "fine": GRASP}[step]
    confidence = belief.chance_within(distance, angle)
    if close and wide:  # a close-up shows some likeliest place even where the object is not in it
        confidence *= Belief.fused([view.belief for view in wide]).chance_within(2 * COARSE.distance, of=pose)
    return Estimate(*pose, confidence, step, tuple(views), belief, frame)
