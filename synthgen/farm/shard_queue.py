"""Cuts shards into tasks, so that all workers finish at about the same time.

A worker gets a whole shard for as long as that is no more than its share of the remaining work. After that, shards are
cut into ever smaller pieces, and a last task joins each shard's pieces into the bytes that one worker would write.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

from synthgen.dataset.layout import Layout
from synthgen.dataset.store import Store
from synthgen.farm.pace import Pace
from synthgen.farm.tasks import JoinPieces, Piece, RenderPiece, ShardTask, WriteShard

# A piece is this much of a worker's share. The rest is kept back, to even out workers that turn out faster or slower.
_PIECE_SHARE = 0.7
# A job stops once this many shards in a row have failed, since the others would probably fail too.
_MAX_CONSECUTIVE_FAILURES = 4


class ShardQueue:
    """The work that is left of some shards. No piece is cut that would take much less than `min_piece_s`."""

    def __init__(self, store: Store, layout: Layout, shards: Iterable[int], pace: Pace, min_piece_s: float) -> None:
        self.failures: dict[int, str] = {}  # Why each shard that was given up failed.
        self.finished_images = 0
        self._store = store
        self._layout = layout
        self._pace = pace
        self._min_piece_s = min_piece_s
        self._uncut = deque((shard, layout.scenes(shard)) for shard in shards)  # The scenes that no task has yet.
        self.uncut_scenes = sum(len(scenes) for _, scenes in self._uncut)
        self._urgent: deque[ShardTask] = deque()  # Joins and second attempts.
        self._pieces: defaultdict[int, list[Piece]] = defaultdict(list)  # Those that are rendered, by shard.
        self._consecutive_failures = 0

    def __bool__(self) -> bool:
        """Return whether there is a task to take now. Tasks that are running may lead to more."""
        return bool(self._urgent or self._uncut)

    @property
    def is_hopeless(self) -> bool:
        """Whether so many shards in a row have failed that the job should stop."""
        return self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES

    def take(self, workers: int, running_scenes: int) -> ShardTask:
        """Return the next task for one of this many workers, whose running tasks have `running_scenes` left."""
        if self._urgent:
            return self._urgent.popleft()
        shard, scenes = self._uncut.popleft()
        share = (self.uncut_scenes + running_scenes) / workers
        min_count = self._pace.scenes_in(self._min_piece_s)
        count = max(math.floor(share * _PIECE_SHARE), min_count)
        if len(scenes) > max(share, count + min_count // 2):
            self._uncut.appendleft((shard, scenes[count:]))
            scenes = scenes[:count]
        self.uncut_scenes -= len(scenes)
        if scenes == self._layout.scenes(shard):
            return WriteShard(self._store, self._layout, shard)
        return RenderPiece(self._store, self._layout, shard, scenes)

    def finish(self, task: ShardTask, answer: object) -> None:
        """Record a worker's answer to a task. After a shard's last piece, joining them is the next task."""
        if task.shard in self.failures:
            return
        self.finished_images += len(task.scenes) * self._layout.views
        if not isinstance(answer, Piece):
            self._consecutive_failures = 0
            return
        pieces = self._pieces[task.shard]
        pieces.append(answer)
        if sum(len(piece.scenes) for piece in pieces) == len(self._layout.scenes(task.shard)):
            in_order = sorted(self._pieces.pop(task.shard), key=lambda piece: piece.scenes.start)
            self._urgent.append(JoinPieces(self._store, self._layout, task.shard, tuple(in_order)))

    def retry(self, task: ShardTask) -> None:
        """Make a task that failed the next one."""
        if task.shard not in self.failures:
            self._urgent.appendleft(task)

    def give_up(self, task: ShardTask, reason: str) -> None:
        """Record why a task's shard cannot be rendered, and drop the rest of that shard."""
        if task.shard in self.failures:
            return
        self.failures[task.shard] = reason
        self._consecutive_failures += 1
        self._pieces.pop(task.shard, None)
        self._urgent = deque(other for other in self._urgent if other.shard != task.shard)
        if self._uncut and self._uncut[0][0] == task.shard:
            _, scenes = self._uncut.popleft()
            self.uncut_scenes -= len(scenes)
