"""What a worker can be asked to do, and the counters through which it is watched."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.dataset.layout import Layout
from synthgen.dataset.store import Store


@dataclass(frozen=True)
class WriteShard:
    store: Store
    layout: Layout
    shard: int

    @property
    def scenes(self) -> Sequence[int]:
        return self.layout.scenes(self.shard)


@dataclass(frozen=True)
class SendSamples:
    scenes: Sequence[int]
    blend: str = ""  # where to save the last view as a .blend file


Task = WriteShard | SendSamples

# Indices into the counters. They lie in shared memory, so they are still there after a crash.
BEATS, FRAMES, SCENE = range(3)
COUNTER_BYTES = 24
STORING = -2  # in place of a scene, while a finished shard is stored


def counters(descriptor: int) -> np.ndarray:
    """Signs of life, frames finished in this task, and the scene in hand (-1 while a batch is sampled)."""
    return np.frombuffer(mmap.mmap(descriptor, COUNTER_BYTES), np.int64)
