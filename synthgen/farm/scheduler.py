"""Hands a queue of shards to a pool's workers, and replaces the workers that crash or hang."""

import contextlib
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import IO

from synthgen.dataset.layout import draft_label
from synthgen.farm.job import Job
from synthgen.farm.local import Pool
from synthgen.farm.pace import Pace
from synthgen.farm.self_test import check_gpu_once
from synthgen.farm.shard_queue import ShardQueue
from synthgen.farm.tasks import JoinPieces, ShardTask
from synthgen.farm.worker import Worker, WorkerLost
from synthgen.render.frame import Device

# How often a task, or the start of a worker, is tried. A stray kill passes, but a scene that crashes Blender does so
# every time.
MAX_ATTEMPTS = 3
MIN_PIECE_S = 0.25  # Sampling a batch of scenes takes about 0.03 s, however few they are.
_POLL_INTERVAL_S = 0.2  # How often progress is reported, and workers are checked for a hang.


def attempts_used_up(error: WorkerLost) -> str:
    """Return why a shard is given up, after `error` ended the last attempt at one of its tasks."""
    return f"{MAX_ATTEMPTS} workers were lost on it. {error}"


class Scheduler:
    """`on_device` is called with each new worker's device before it gets a task, and may raise to stop the job."""

    def __init__(
        self, pool: Pool, job: Job, queue: ShardQueue, pace: Pace, on_device: Callable[[Device], None]
    ) -> None:
        self._pool = pool
        self._job = job
        self._queue = queue
        self._pace = pace
        self._on_device = on_device
        self._starting: list[Worker] = []
        self._running: dict[Worker, ShardTask] = {}
        self._piece_files = _PieceFiles()
        self._failed_attempts: Counter[tuple[int, range]] = Counter()  # By the task's shard and scenes.
        self._consecutive_failed_starts = 0

    def run(self, on_progress: Callable[[int], object]) -> None:
        """Work until the queue is empty or hopeless. `on_progress` gets the number of frames finished so far."""
        with contextlib.closing(self._piece_files):
            for worker in self._pool.workers:
                self._assign_work(worker)
            while (self._queue or self._running) and not self._queue.is_hopeless:
                self._poll_workers()
                on_progress(self._queue.finished_images + sum(worker.finished_frames for worker in self._running))
                for worker in self._pool.grow(self._pace, self._queue.uncut_scenes):
                    self._assign_work(worker)

    def _assign_work(self, worker: Worker) -> None:
        """Give the job to a worker that is new, or the next task to one that is ready, if there is a task."""
        if not self._queue:
            return
        if not worker.ready:
            self._starting.append(worker)
            self._pool.send_job(worker, self._job)
            return
        views = self._job.world.spec.views
        running_scenes = sum(len(task.scenes) - other.finished_frames // views for other, task in self._running.items())
        # While the pool can still grow, some work is kept back in case the scenes are slower than they were thought.
        workers = min(2 * len(self._pool.workers), self._pool.max_workers)
        task = self._queue.take(workers, running_scenes)
        self._running[worker] = task
        worker.send(task, self._piece_files.open(task))

    def _poll_workers(self) -> None:
        """Wait briefly for messages, and deal with each worker that has answered, crashed or hung."""
        busy_workers = [*self._starting, *self._running]
        readable = wait([worker.connection for worker in busy_workers], timeout=_POLL_INTERVAL_S)
        for worker in busy_workers:
            try:
                if worker.connection not in readable:
                    worker.raise_if_hung()
                    continue
                answer = worker.receive()
            except WorkerLost as error:
                worker.kill()  # One that hung is still running.
                self._record_loss(worker, error)
                if self._queue:
                    self._assign_work(self._pool.replace(worker))
                continue
            self._record_answer(worker, answer)
            self._assign_work(worker)

    def _record_answer(self, worker: Worker, answer: object) -> None:
        if isinstance(answer, Device):
            self._starting.remove(worker)
            self._consecutive_failed_starts = 0
            self._pool.record_device(answer)
            check_gpu_once(answer, self._job.engine, worker.variables)
            self._on_device(answer)
            return
        task = self._running.pop(worker)
        self._queue.finish(task, answer)
        if isinstance(task, JoinPieces):
            self._piece_files.remove(task.shard)
        else:
            self._pace.record(len(task.scenes), worker.task_seconds)

    def _record_loss(self, worker: Worker, error: WorkerLost) -> None:
        """Queue a lost worker's task again, or give up its shard. Raise if workers keep failing to start."""
        if worker in self._starting:
            self._starting.remove(worker)
            self._consecutive_failed_starts += 1
            if self._consecutive_failed_starts >= MAX_ATTEMPTS:
                raise error
            return
        task = self._running.pop(worker)
        self._failed_attempts[task.shard, task.scenes] += 1
        if self._failed_attempts[task.shard, task.scenes] < MAX_ATTEMPTS:
            self._queue.retry(task)
        else:
            self._queue.give_up(task, attempts_used_up(error))


class _PieceFiles:
    """The files that hold pieces of shards. They are drafts of the store, so a later run removes any that are left."""

    def __init__(self) -> None:
        self._files: dict[int, dict[int, IO[bytes]]] = {}  # By shard, and then by the piece's first scene.
        self._stacks: dict[int, contextlib.ExitStack] = {}  # By shard.

    def open(self, task: ShardTask) -> list[IO[bytes]]:
        """Return the files that a task writes or reads, and create those that are new."""
        for start in task.piece_starts:
            files = self._files.setdefault(task.shard, {})
            if start not in files:
                stack = self._stacks.setdefault(task.shard, contextlib.ExitStack())
                label = draft_label(task.shard, task.layout.scenes(task.shard).stop)
                with task.store.explain_errors("write to"):
                    files[start] = stack.enter_context(task.store.draft(label))
        return [self._files[task.shard][start] for start in task.piece_starts]

    def remove(self, shard: int) -> None:
        """Delete a shard's files."""
        del self._files[shard]
        self._stacks.pop(shard).close()

    def close(self) -> None:
        """Delete all files."""
        for shard in list(self._stacks):
            self.remove(shard)
