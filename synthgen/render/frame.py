"""What an engine gives back, and what every engine must offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from synthgen.sampling.scene import Cameras, Scene


@dataclass
class Frame:
    """One view of one scene. The engine reuses the arrays as soon as the sink has returned."""

    row: int  # of the scene in its batch
    view: int
    camera: Cameras  # of this one view
    image: np.ndarray  # (H, W, 3 or 4) uint8 sRGB. A fourth channel means nothing.
    buffers: dict[str, np.ndarray]  # the geometry buffers, which synthgen/passes/interface.py describes


@dataclass(frozen=True)
class Device:
    """What an engine renders on."""

    kind: str  # "cpu" or "gpu"
    name: str
    blender: str  # its version


Sink = Callable[[Frame], None]


class Engine(Protocol):
    """An engine owns the loop, since Blender lends its GPU context only for the length of one call."""

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        """Call `scenes` once the device is known, and pass every view of its batches to `sink`, in order."""
