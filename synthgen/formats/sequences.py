"""A sequence of a jointed object's test images, with the true pose of each part, whichever format it came from."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.formats.challenge import Info, object_of

_CHALLENGE_PART_ORDER = {"Cabinet": ["door", "base", "drawer"]}  # Where the challenge does not count from the root.

# `image` is (H, W, 3) RGB, `depth` is (H, W) in metres, and `K` is (3, 3). Our datasets also give `distortion`.
FrameImages = dict[str, Any]


@dataclass(frozen=True, eq=False)
class SequenceFrame:
    """One RGB-D image of a sequence, and its truth."""

    frame: int  # Its number in the sequence.
    infos: list[Info]  # The true pose of each part.
    pictures: Callable[[], FrameImages]  # Loads the images.
    joints: dict[str, float] = field(default_factory=dict)  # The true joint values, which only our datasets have.


@dataclass(frozen=True, eq=False)
class PoseSequence:
    """The frames of one object, and the models of its parts."""

    name: str  # Such as Laptop_Seq_1.
    vertices: list[np.ndarray]  # (n, 3) for each part, in metres, in the frame that its poses refer to.
    shots: list[SequenceFrame]
    parts: list[str]  # Their names, in the order of their numbers.

    @property
    def object(self) -> str:
        """The object's name, such as Laptop."""
        return object_of(self.name)


def challenge_title(name: str) -> str:
    """Return an object's name as the challenge writes it: with a capital, and only letters, digits and underscores."""
    capitalized = name[:1].upper() + name[1:]
    return re.sub(r"\W", "_", capitalized)


def order_parts(title: str, parts: Iterable[str]) -> list[str]:
    """Return the names of an object's parts in the order of the challenge's numbers.

    `parts` count from the root, and that order stays unless the challenge is known to count this object otherwise.
    """
    names = list(parts)
    challenge_order = _CHALLENGE_PART_ORDER.get(title, [])
    if sorted(challenge_order) == sorted(names):
        return challenge_order
    return names
