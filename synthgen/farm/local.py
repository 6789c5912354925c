"""Renders shards in worker processes on this machine, and replaces the workers that crash or hang."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from multiprocessing.connection import wait
from typing import Self

from synthgen.errors import InputError
from synthgen.farm.job import Job
from synthgen.farm.tasks import WriteShard
from synthgen.farm.worker import Worker, WorkerLost
from synthgen.render.frame import Device
from synthgen.resources import cores, gpus

# How often a shard, or the start of a worker, is tried. A stray kill passes, but a scene that crashes Blender does so
# every time.
MAX_ATTEMPTS = 3
# A job stops once this many shards in a row have used up their attempts, since the others would probably fail too.
MAX_CONSECUTIVE_FAILURES = 4
_POLL_INTERVAL_S = 0.2  # How often progress is reported, and workers are checked for a hang.


class Pool:
    """Worker processes on this machine. Use it in a `with` block, which ends them."""

    device: Device  # A caller that sends the workers their job itself stores their answer here.

    def __init__(self, count: int, device: str, timeout_s: float, threads: int | None = None) -> None:
        """Start `count` workers at once, so that they import Blender while the job is prepared.

        They share the cores unless `threads` is given, and take the GPUs in turn. One that gives no heartbeat for
        `timeout_s` counts as hung.
        """
        if count < 0:
            raise InputError(f"Expected one worker or more, not {count}.")
        self._gpus = gpus()
        self._initial_count = count
        self._requested_device = device
        self._timeout_s = timeout_s
        self._threads = threads
        self.workers = [self._start_worker(index) for index in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End all workers."""
        for worker in self.workers:
            worker.close()

    def shrink(self, count: int) -> None:
        """End all but `count` workers. Only a job whose files are loaded shows how many of them fit in memory."""
        while len(self.workers) > count:
            self.workers.pop().close()

    def replace(self, worker: Worker) -> Worker:
        """End a worker, and return a new one that has its place and its GPU."""
        index = self.workers.index(worker)
        worker.close()
        self.workers[index] = self._start_worker(index)
        return self.workers[index]

    def write_shards(
        self,
        job: Job,
        tasks: Iterable[WriteShard],
        on_device: Callable[[Device], None],
        on_progress: Callable[[int], object],
    ) -> dict[int, str]:
        """Render and store the shards. Return why each one that could not be rendered failed, by its number.

        `on_device` is called with each new worker's device before it gets a task, and may raise to stop the job.
        `on_progress` is called with the number of frames that are finished so far.
        """
        return _ShardScheduler(self, job, tasks, on_device).run(on_progress)

    def _start_worker(self, index: int) -> Worker:
        variables = {}
        if self._gpus:
            variables["CUDA_VISIBLE_DEVICES"] = self._gpus[index % len(self._gpus)]
        threads = self._threads or max(cores() // self._initial_count, 1)
        return Worker(self._requested_device, threads, self._timeout_s, variables)


class _ShardScheduler:
    """Hands a queue of shards to a pool's workers, and retries those whose worker is lost."""

    def __init__(self, pool: Pool, job: Job, tasks: Iterable[WriteShard], on_device: Callable[[Device], None]) -> None:
        self._pool = pool
        self._job = job
        self._on_device = on_device
        self._queue = deque(tasks)
        self._busy: dict[Worker, WriteShard | None] = {}  # A worker that is still starting has None.
        self._failed_attempts: Counter[int] = Counter()  # By shard.
        self._failures: dict[int, str] = {}  # The shards that have used up their attempts, and why.
        self._consecutive_failures = 0
        self._consecutive_failed_starts = 0
        self._stored_frames = 0

    def run(self, on_progress: Callable[[int], object]) -> dict[int, str]:
        """Work until the queue is empty or too many shards fail in a row, and return the failures."""
        for worker in self._pool.workers[: len(self._queue)]:
            died_while_idle = worker.ready and worker.process.poll() is not None
            self._assign_work(self._pool.replace(worker) if died_while_idle else worker)
        while self._busy and self._consecutive_failures < MAX_CONSECUTIVE_FAILURES:
            self._poll_workers()
            unstored_frames = sum(worker.finished_frames for worker, task in self._busy.items() if task is not None)
            on_progress(self._stored_frames + unstored_frames)
        return self._failures

    def _assign_work(self, worker: Worker) -> None:
        """Give the next shard to a worker that is ready, or the job to one that is new."""
        if worker.ready:
            task = self._queue.popleft()
            self._busy[worker] = task
            worker.send(task)
        else:
            self._busy[worker] = None
            worker.send_job(self._job)

    def _poll_workers(self) -> None:
        """Wait briefly for messages, and deal with each worker that has answered, crashed or hung."""
        readable = wait([worker.connection for worker in self._busy], timeout=_POLL_INTERVAL_S)
        for worker, task in list(self._busy.items()):
            try:
                if worker.connection not in readable:
                    worker.raise_if_hung()
                    continue
                message = worker.receive()
            except WorkerLost as error:
                self._record_loss(task, error)
                self._replace_or_retire(worker)
                continue

            if task is None:
                self._consecutive_failed_starts = 0
                self._on_device(message)
            else:
                self._consecutive_failures = 0
                self._stored_frames += len(task.scenes) * task.layout.views
            if self._queue:
                self._assign_work(worker)
            else:
                del self._busy[worker]

    def _record_loss(self, task: WriteShard | None, error: WorkerLost) -> None:
        """Queue a lost worker's shard again, or give up on it. Raise if workers keep failing to start."""
        if task is None:
            self._consecutive_failed_starts += 1
            if self._consecutive_failed_starts >= MAX_ATTEMPTS:
                raise error
            return
        self._failed_attempts[task.shard] += 1
        if self._failed_attempts[task.shard] < MAX_ATTEMPTS:
            self._queue.appendleft(task)
        else:
            self._failures[task.shard] = f"{MAX_ATTEMPTS} workers were lost on it. {error}"
            self._consecutive_failures += 1

    def _replace_or_retire(self, lost_worker: Worker) -> None:
        del self._busy[lost_worker]
        if self._queue:
            self._assign_work(self._pool.replace(lost_worker))
        else:
            lost_worker.kill()  # One that hung is still running.
