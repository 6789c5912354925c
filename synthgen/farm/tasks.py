"""The tasks that a worker can be given, and the shared counters through which its parent watches it."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.dataset.layout import Layout
from synthgen.dataset.pieces import PieceIndex
from synthgen.dataset.store import Store
from synthgen.farm.sampling_notes import SamplingNotes


@dataclass(frozen=True)
class WriteShard:
    """Render one shard and store it. The worker answers with the shard's receipt."""

    store: Store
    layout: Layout
    shard: int

    @property
    def scenes(self) -> range:
        """The indices of the scenes to render."""
        return self.layout.scenes(self.shard)

    @property
    def piece_starts(self) -> list[int]:
        """The first scene of each piece whose open file is sent after the task."""
        return []


@dataclass(frozen=True)
class RenderPiece:
    """Render some consecutive scenes of a shard into a file. The worker answers with a `Piece`."""

    store: Store
    layout: Layout
    shard: int
    scenes: range

    @property
    def piece_starts(self) -> list[int]:
        """See `WriteShard`."""
        return [self.scenes.start]


@dataclass(frozen=True)
class Piece:
    """What the file of a rendered piece holds."""

    scenes: range
    index: PieceIndex
    notes: SamplingNotes


@dataclass(frozen=True)
class JoinPieces:
    """Store a shard from the files of all its pieces. The worker answers with the shard's receipt."""

    store: Store
    layout: Layout
    shard: int
    pieces: tuple[Piece, ...]  # in order
    scenes: range = range(0)  # It renders none.

    @property
    def piece_starts(self) -> list[int]:
        """See `WriteShard`."""
        return [piece.scenes.start for piece in self.pieces]


@dataclass(frozen=True)
class SendSamples:
    """Render some scenes and send them back. The worker answers with one or more `(encoded samples, is_last)`."""

    scenes: Sequence[int]
    blend_path: str = ""  # If it is given, the last view is also saved there as a .blend file.


ShardTask = WriteShard | RenderPiece | JoinPieces
Task = ShardTask | SendSamples

# Indices into a worker's counters. They lie in shared memory, so the parent can still read them after a crash.
HEARTBEATS = 0  # It rises whenever the worker makes progress.
FINISHED_FRAMES = 1  # In the current task.
CURRENT_SCENE = 2  # A scene's index, or one of the two values below.
TASK_MICROSECONDS = 3  # From the start of the current task to its latest heartbeat.
COUNTER_BYTES = 4 * np.dtype(np.int64).itemsize

NO_SCENE = -1  # The worker is between batches, or is sampling one.
STORING_SHARD = -2  # The worker is storing a finished shard.


def map_counters(descriptor: int) -> np.ndarray:
    """Map an open file of `COUNTER_BYTES` into memory, and return it as a worker's counters: (4,) int64."""
    return np.frombuffer(mmap.mmap(descriptor, COUNTER_BYTES), np.int64)
