"""What an engine gives back, and what every engine must offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from synthgen.sampling.scene import Scene


@dataclass
class Frame:
    """One view of one scene. The arrays are the sink's only until it returns."""

    row: int  # of the scene in its batch
    view: int
    image: np.ndarray  # (H, W, 3 or 4) uint8 sRGB; a fourth channel means nothing
    # mask (H, W) ids; depth (H, W) metres, 0 for nothing; normals (H, W, 3) in the camera's frame;
    # coords (H, W, 3) from 0 to 1 across each part's bounds
    passes: dict[str, np.ndarray]


@dataclass(frozen=True)
class Device:
    kind: str  # "cpu" or "gpu"
    name: str
    blender: str


Sink = Callable[[Frame], None]


class Engine(Protocol):
    """An engine owns the loop, since Blender lends its GPU context only for the length of one call."""

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        """Call `scenes` once the device is known, and pass every view of its batches to `sink`, in order."""
