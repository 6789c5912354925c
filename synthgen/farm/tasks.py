"""The tasks that a worker can be given, and the shared counters through which its parent watches it."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.dataset.layout import Layout
from synthgen.dataset.store import Store


@dataclass(frozen=True)
class WriteShard:
    """Render one shard and store it. The worker answers with the shard's receipt."""

    store: Store
    layout: Layout
    shard: int

    @property
    def scenes(self) -> Sequence[int]:
        """The indices of the shard's scenes."""
        return self.layout.scenes(self.shard)


@dataclass(frozen=True)
class SendSamples:
    """Render some scenes and send them back. The worker answers with one or more `(encoded samples, is_last)`."""

    scenes: Sequence[int]
    blend_path: str = ""  # If it is given, the last view is also saved there as a .blend file.


Task = WriteShard | SendSamples

# Indices into a worker's counters. They lie in shared memory, so the parent can still read them after a crash.
HEARTBEATS = 0  # It rises whenever the worker makes progress.
FINISHED_FRAMES = 1  # In the current task.
CURRENT_SCENE = 2  # A scene's index, or one of the two values below.
COUNTER_BYTES = 3 * np.dtype(np.int64).itemsize

NO_SCENE = -1  # The worker is between batches, or is sampling one.
STORING_SHARD = -2  # The worker is storing a finished shard.


def map_counters(descriptor: int) -> np.ndarray:
    """Map an open file of `COUNTER_BYTES` into memory, and return it as a worker's counters: (3,) int64."""
    return np.frombuffer(mmap.mmap(descriptor, COUNTER_BYTES), np.int64)
