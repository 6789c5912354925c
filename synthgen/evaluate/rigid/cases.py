"""A test set of rigid objects, whichever format it came in. Lengths are metres."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError
from synthgen.methods.estimators import RigidClass

_DIAMETER_TOLERANCE = 0.05  # A share of the diameter. A scan and a CAD model of one object agree better than this.
_BOUNDS_TOLERANCE = 0.1  # A share of the diameter. In a frame that is off by this much, no pose could count as right.


class Photograph(NamedTuple):
    """All that an estimator is handed of an image."""

    image: np.ndarray  # (H, W, 3) uint8 RGB
    K: np.ndarray
    distortion: np.ndarray | None
    depth: np.ndarray | None  # (H, W), with 0 for a hole


class TrueCopy(NamedTuple):
    """One copy of an object in an image."""

    name: str  # of its class
    camera_from_model: np.ndarray  # (4, 4)
    visible: float  # the share of its silhouette that shows
    is_target: bool  # whether it is to be found. An answer for one that is not is neither counted nor false


@dataclass(frozen=True, eq=False)
class RigidCase:
    """One image of a test set."""

    name: str
    load: Callable[[], Photograph]
    has_depth: bool
    truths: list[TrueCopy]
    counts: dict[str, int] | None = None  # the targets of each class, where the estimator may know them


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """An object's shape, in the frame that the test set's true poses are of."""

    diameter: float
    vertices: np.ndarray  # (n, 3)
    symmetries: np.ndarray  # (s, 4, 4), with the identity
    object_from_model: np.ndarray = field(default_factory=lambda: np.eye(4))  # to the frame that the answers are of


@dataclass(frozen=True, eq=False)
class RigidTestSet:
    """The images of one split, with the classes named as the estimator names them."""

    name: str
    split: str
    cases: list[RigidCase]
    models: dict[str, ScoredModel]  # for each class that both the estimator and the test set have
    has_truth: bool = True


def bounds_error(known: RigidClass, bounds: np.ndarray) -> float:
    """Return how far a class' bounding box is from (2, 3) bounds, on the side where that is farthest."""
    known_bounds = np.array([known.vertices.min(axis=0), known.vertices.max(axis=0)])
    return float(np.abs(known_bounds - bounds).max())


def check_same_object(known: RigidClass, diameter: float, bounds: np.ndarray, where: str) -> None:
    """Raise unless the estimator's class has the diameter and the (2, 3) bounds that it has `where`, in a test set."""
    if abs(known.diameter - diameter) > _DIAMETER_TOLERANCE * diameter:
        raise InputError(
            f"The model's {known.name} is {_millimetres(known.diameter)} across, and {where} is "
            f"{_millimetres(diameter)}. The model was trained on other objects, or on these in a wrong --unit."
        )
    if bounds_error(known, bounds) > _BOUNDS_TOLERANCE * diameter:
        raise InputError(
            f"The bounding boxes of the model's {known.name} and of {where} differ by "
            f"{_millimetres(bounds_error(known, bounds))}. They are different objects, or their files have different "
            "origins or axes. Train on the test set's own meshes."
        )


def _millimetres(metres: float) -> str:
    return f"{round(1000 * metres, 2):,g} mm"
