"""A jointed object's test images with their true poses."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.formats.challenge import Info, object_of

_CHALLENGES_ORDER = {"Cabinet": ["door", "base", "drawer"]}
Pictures = dict[str, Any]  # `image`, `depth`, `K` and perhaps `distortion`


@dataclass(frozen=True, eq=False)
class SequenceFrame:
    frame: int
    infos: list[Info]  # one for each part
    pictures: Callable[[], Pictures]
    joints: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    vertices: list[np.ndarray]  # of each part's model, in the frame that its poses are of
    shots: list[SequenceFrame]
    parts: list[str]

    @property
    def object(self) -> str:
        return object_of(self.name)


def title_of(name: str) -> str:
    """An object's name as the challenge writes it."""
    return re.sub(r"\W", "_", name[:1].upper() + name[1:])


def in_order(title: str, parts: Iterable[str]) -> list[str]:
    """Parts count from the root, except where the challenge is known to count otherwise."""
    names = [*parts]
    return order if sorted(order := _CHALLENGES_ORDER.get(title, [])) == sorted(names) else names
