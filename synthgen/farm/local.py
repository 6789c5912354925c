"""Renders shards in worker processes on this machine, and replaces the workers that are lost."""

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

TRIES = 3
HOPELESS = 4  # shards that failed for good, with none finished in between


class Pool:
    device: Device  # known once a worker has started

    def __init__(self, count: int, device: str, patience: float, threads: int | None = None) -> None:
        """The workers start at once, so that they import Blender while the job is prepared."""
        if count < 0:
            raise InputError(f"Expected one worker or more, not {count}.")
        cards = gpus()

        def new(place: int) -> Worker:
            card = {"CUDA_VISIBLE_DEVICES": cards[place % len(cards)]} if cards else {}
            return Worker(device, threads or max(cores() // count, 1), patience, card)

        self._new = new
        self.workers = [new(place) for place in range(count)]

    def shrink(self, count: int) -> None:
        """End all but `count` workers. Only a job whose files are loaded shows how many of them fit in memory."""
        while len(self.workers) > count:
            self.workers.pop().close()

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(
        self,
        job: Job,
        tasks: Iterable[WriteShard],
        admit: Callable[[Device], None],
        progress: Callable[[int], object],
    ) -> dict[int, str]:
        """Returns why each shard that could not be rendered failed.

        `admit` sees each worker's device before it is given work, and `progress` the count of frames so far.
        """
        queue, failures = deque(tasks), dict[int, str]()
        losses: Counter[int] = Counter()  # by shard; -1 for workers that never started
        active: dict[Worker, WriteShard | None] = {}  # None: still starting
        finished = in_a_row = 0

        def employ(worker: Worker) -> None:
            active[worker] = queue.popleft() if worker.ready else None
            if worker.ready:
                worker.send(active[worker])
            else:
                worker.start(job)

        for worker in self.workers[: len(queue)]:
            employ(self._replace(worker) if worker.ready and worker.process.poll() is not None else worker)
        while active and in_a_row < HOPELESS:
            speaking = wait([worker.connection for worker in active], timeout=0.2)
            for worker, task in list(active.items()):
                try:
                    if worker.connection not in speaking:
                        worker.check_pulse()
                        continue
                    message = worker.receive()
                except WorkerLost as loss:
                    shard = task.shard if task else -1
                    losses[shard] += 1
                    if losses[-1] >= TRIES:
                        raise
                    if task and losses[shard] < TRIES:
                        queue.appendleft(task)
                    elif task:
                        failures[shard], in_a_row = f"{TRIES} workers were lost on it. {loss}", in_a_row + 1
                    del active[worker]
                    if queue:
                        employ(self._replace(worker))
                    else:
                        worker.process.kill()
                        worker.process.wait()
                    continue
                if task:
                    finished, in_a_row = finished + len(task.scenes) * task.layout.views, 0
                else:
                    losses[-1] = 0
                    admit(message)
                if queue:
                    employ(worker)
                else:
                    del active[worker]
            progress(finished + sum(worker.frames for worker, task in active.items() if task))
        return failures

    def _replace(self, lost: Worker) -> Worker:
        place = self.workers.index(lost)
        lost.close()
        self.workers[place] = self._new(place)
        return self.workers[place]
