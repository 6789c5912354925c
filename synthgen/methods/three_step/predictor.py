"""Asks a network about images, and makes beliefs of its outputs. It does not import PyTorch."""

from collections.abc import Sequence

import numpy as np

from synthgen.errors import InputError
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.methods.three_step.evidence import Evidence, Sighting
from synthgen.methods.three_step.verifier import Verifier
from synthgen.training.inference import Outputs, RunGraph

GRAPH = "bins"
_HEADS = ("x", "y", "xy", "theta")
# In sides of a window. The regressor often moves several candidates onto one thing, and then they are this close.
_SAME_THING_DISTANCE = 0.4


class Predictor:
    """One trained network. Call it with images of its size to get a `Belief` about each."""

    def __init__(self, card: ThreeStepCard, run: RunGraph) -> None:
        self.card = card
        self._run = run

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the images that it takes, in pixels."""
        return self.card.width, self.card.height

    def __call__(self, images: Sequence[np.ndarray]) -> list[Belief]:
        """Return a belief for each (height, width, 3) uint8 RGB image."""
        for image in images:
            self._check_image(np.asarray(image))
        if not len(images):
            return []
        card = self.card
        outputs = self._run(GRAPH, np.stack(images))
        beliefs = []
        for index in range(len(images)):
            own = {name: values[index] for name, values in outputs.items()}
            heads = {name: own[name] for name in _HEADS if name in own}
            evidence = _evidence(own, card.verifier, card) if card.verifier else None
            beliefs.append(Belief.of(card.bins, heads, evidence))
        return beliefs

    def _check_image(self, image: np.ndarray) -> None:
        shape = (self.card.height, self.card.width, 3)
        if image.shape != shape or image.dtype != np.uint8:
            raise InputError(
                f"This network takes uint8 images of shape {shape}, not {image.dtype} {image.shape}. "
                "synthgen.Locator takes photographs of any size."
            )


def _evidence(outputs: Outputs, verifier: Verifier, card: ThreeStepCard) -> Evidence:
    """Return one image's evidence, from its share of `Detections.summary`."""
    period = card.bins.period
    log_odds = verifier.subject.log_odds(outputs["subject_features"])
    azimuth = float(outputs["azimuth"])
    elevation = float(outputs["elevation"])
    sightings = []
    for index in _distinct_candidates(outputs["windows"], log_odds):
        x, y = outputs["places"][index].tolist()
        pose = Pose(x, y, float(outputs["headings"][index]))
        in_view_frame = Sighting(pose, np.diag(outputs["scales"][index] ** 2), float(log_odds[index]))
        sightings.append(in_view_frame.in_parent_frame(Pose(0, 0, azimuth), period))
    level_part = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)])
    line_of_sight = np.append(level_part, -np.sin(elevation))
    reference_log_odds = float(verifier.reference.log_odds(outputs["reference_features"])[0])
    is_of_cell = card.nominal_view is not None
    return Evidence(reference_log_odds, line_of_sight, tuple(sightings), period, verifier.angle_exponent, is_of_cell)


def _distinct_candidates(windows: np.ndarray, log_odds: np.ndarray) -> list[int]:
    """Return the indices of one image's (k, 3) windows that are left by non-maximum suppression."""
    kept: list[int] = []
    for index in np.argsort(-log_odds).tolist():
        distances = np.linalg.norm(windows[kept, :2] - windows[index, :2], axis=1) / np.exp(windows[kept, 2])
        if (distances > _SAME_THING_DISTANCE).all():
            kept.append(index)
    return kept
