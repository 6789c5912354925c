"""The paper's procedure: what each network is shown of a photograph, and how the answers are put together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from synthgen.fitting.crops import Crop, crop_image
from synthgen.fitting.tolerances import COARSE, TOOL, Tolerance
from synthgen.geometry.planar import ORIGIN, UNKNOWN, Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.unverified import judge_unverified
from synthgen.methods.three_step.verdict import EvidenceView, Verdict, judge_coarse, judge_fine

_CLOSE_UP_BELOW_TIP = 0.07  # Of the close-up's height. Its centre is then about where the fine preset aims.
_OFF_CENTRE_WEIGHT = 0.5  # A window at the side of a wide photograph must be twice as confident as the central one.
_MAX_IGNORED_MARGIN = 0.1  # Of a window's side. A photograph that is only this much longer gets no further windows.


class BeliefNetwork(Protocol):
    """What the steps need of a `Model`, without importing torch."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the images that it takes, in pixels."""

    def __call__(self, images: Sequence[np.ndarray]) -> list[Belief]:
        """Return a belief for each (height, width, 3) uint8 image."""


class Window(NamedTuple):
    """A rectangle of a photograph, in pixels. It may reach beyond the photograph."""

    left: int
    top: int
    width: int
    height: int

    def crop(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Return this part of an image, resized to (width, height). What lies beyond the image repeats its edge."""
        return crop_image(image, Crop.of_box(*self, size), "area")


@dataclass(frozen=True, eq=False)
class View:
    """What a network made of one window of one photograph."""

    image: np.ndarray  # the whole photograph, (H, W, 3) uint8
    window: Window
    belief: Belief
    frame: Pose = ORIGIN  # the one that the belief is in: the base's, or for a close-up the tool's
    tip: tuple[float, float] | None = None  # the tool's pixel in the photograph, which an overview does not have


@dataclass(frozen=True, eq=False)
class Estimate:
    """The object's pose in the base frame, in metres and radians.

    `confidence` is the probability of being within the step's tolerance: 60 mm on each axis for `coarse`, and 5 mm
    and 2 degrees for `fine`. If there is no answer, `why_not` says why, the pose is NaN and the confidence is 0.
    """

    x: float
    y: float
    theta: float
    confidence: float
    step: str
    views: tuple[View, ...] = field(default=(), repr=False)
    belief: Belief | None = field(default=None, repr=False)  # the views' beliefs, fused
    frame: Pose = field(default=ORIGIN, repr=False)  # the one that `belief` is in
    why_not: str = ""
    candidates: tuple[Pose, ...] = ()  # every object that was seen, with the answer first
    warnings: list[str] = field(default_factory=list)

    @property
    def found(self) -> bool:
        """Whether there is an answer."""
        return not self.why_not

    @property
    def pose(self) -> Pose:
        """The x, y and theta together."""
        return Pose(self.x, self.y, self.theta)


def predict_overview(network: BeliefNetwork, image: np.ndarray, tolerance: Tolerance = COARSE) -> View:
    """Run a network on a whole (H, W, 3) photograph.

    If its aspect ratio differs from that of the network's images, the network runs on several windows of it. The view
    that is returned is the one most likely to be within `tolerance`.
    """
    windows = _covering_windows(image, network.size)
    beliefs = network([window.crop(image, network.size) for window in windows])
    best = 0
    if len(windows) > 1:
        confidences = np.array([belief.chance_within(tolerance.distance) for belief in beliefs])
        confidences *= [expit(belief.evidence.reference_log_odds) if belief.evidence else 1 for belief in beliefs]
        confidences[1:] *= _OFF_CENTRE_WEIGHT
        best = int(confidences.argmax())
    return View(image, windows[best], beliefs[best])


def find_tip(network: BeliefNetwork, image: np.ndarray) -> View:
    """Run the tool's network on a whole photograph, and return its view with the `tip` filled in."""
    view = predict_overview(network, image, TOOL)
    window = view.window
    shares = view.belief.best()  # of the window's width and height
    u = window.left + shares.x * window.width - 0.5
    v = window.top + shares.y * window.height - 0.5
    return replace(view, tip=(u, v))


def predict_close_up(network: BeliefNetwork, tip_view: View, zoom: float, tool: Pose) -> View:
    """Run the fine network on a crop around the tip that `find_tip` found, `zoom` times smaller than that view.

    `tool` is the tool's pose in the base frame. The authors move a close-up to lie inside the photograph. Ours stays
    centred, as all of training's are.
    """
    shorter_side = min(tip_view.window.width, tip_view.window.height) / zoom
    size = np.round(shorter_side * np.array(network.size) / min(network.size)).clip(1)
    centre = np.array(tip_view.tip) + 0.5 + [0, _CLOSE_UP_BELOW_TIP * size[1]]
    left, top = np.round(centre - size / 2).astype(int).tolist()
    width, height = size.astype(int).tolist()
    window = Window(left, top, width, height)
    (belief,) = network([window.crop(tip_view.image, network.size)])
    return View(tip_view.image, window, belief, frame=tool, tip=tip_view.tip)


def fuse(views: Sequence[View], step: str | None = None, *, present: bool = False) -> Estimate:
    """Return the estimate from the summed log-probabilities of the close-ups, or of the overviews if there are none.

    They are summed in the last one's frame. `step` is `coarse`, `tool` or `fine`, and sets the tolerance that the
    confidence refers to. By default it is `fine` if there are close-ups, and otherwise `coarse`. With `present`, the
    most probable pose is returned even if it is no answer.
    """
    overviews = [view for view in views if view.tip is None]
    close_ups = [view for view in views if view.tip is not None]
    if not step:
        step = "fine" if close_ups else "coarse"
    fused_views = close_ups or overviews
    frame = fused_views[-1].frame
    beliefs = [view.belief.change_frame(view.frame, frame) for view in fused_views]
    belief = Belief.fuse(beliefs)

    pose = belief.best()
    if frame != ORIGIN:  # Composing with the origin would lose a known x where y is NaN.
        pose = frame.compose(pose)
    has_angle = len(belief.angle) > 0  # The tool's network gives only a place.
    if has_angle:
        pose = pose.wrapped(belief.bins.period)

    context = overviews if close_ups else []
    verified = _with_evidence(fused_views, beliefs)
    verified_context = _with_evidence(context, [view.belief for view in context])
    if step == "tool":
        verdict = Verdict(belief.chance_within(TOOL.distance, TOOL.angle))
    elif len(verified) + len(verified_context) < len(views):
        verdict = judge_unverified(pose, beliefs, [view.belief for view in context], step)
    elif step == "coarse":
        verdict = judge_coarse(pose, verified)
    else:
        verdict = judge_fine(pose, frame, verified, verified_context)

    why_not = verdict.why_not
    warnings = list(verdict.warnings)
    if why_not and present:
        warnings.append(f"This pose is only a guess: {why_not}.")
        why_not = ""
    return Estimate(
        *(UNKNOWN if why_not else pose),
        confidence=verdict.confidence,
        step=step,
        views=tuple(views),
        belief=belief,
        frame=frame,
        why_not=why_not,
        candidates=verdict.candidates,
        warnings=warnings,
    )


def _with_evidence(views: Sequence[View], beliefs: Sequence[Belief]) -> list[EvidenceView]:
    """Return those views whose network has a verifier, each with its belief from `beliefs`."""
    pairs = zip(views, beliefs, strict=True)
    return [EvidenceView(belief, view.belief.evidence, view.frame) for view, belief in pairs if view.belief.evidence]


def _covering_windows(image: np.ndarray, network_size: tuple[int, int]) -> list[Window]:
    """Return the largest windows of the network's shape, overlapping along the photograph. The central one is first."""
    image_height, image_width = image.shape[:2]
    network_width, network_height = network_size
    scale = min(image_width / network_width, image_height / network_height)
    width, height = round(scale * network_width), round(scale * network_height)
    margin = np.array([image_width - width, image_height - height])

    # Each window is shifted by a share of the margin, and overlaps its neighbour by about half or more.
    windows_each_way = math.ceil(max(margin / [width, height]) - _MAX_IGNORED_MARGIN)
    shares = np.linspace(0, 1, 2 * windows_each_way + 1).tolist() if windows_each_way else [0.5]
    windows = []
    for share in sorted(shares, key=lambda share: abs(share - 0.5)):
        left, top = np.round(share * margin).astype(int).tolist()
        windows.append(Window(left, top, width, height))
    return windows
