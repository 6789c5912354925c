"""A pool of worker processes on this machine, which is no larger than its job can use."""

import pickle
import resource
from typing import Self

from synthgen.farm.job import Job
from synthgen.farm.pace import Pace
from synthgen.farm.placement import Placement
from synthgen.farm.worker import Worker
from synthgen.render.frame import Device
from synthgen.resources import cores

_OPEN_FILES_PER_WORKER = 16  # Its pipes, its log and its counters, and the pieces of shards that it has rendered.
_OTHER_OPEN_FILES = 256


class Pool:
    """Worker processes on this machine. Use it in a `with` block, which ends them."""

    device: Device  # What the last worker that became ready renders on.

    def __init__(self, count: int, device: str | Placement, timeout_s: float, threads: int | None = None) -> None:
        """Start `count` workers at once, so that they import Blender while the job is prepared.

        Given a placement, they take its slots, and the pool may grow to fill those. They share the cores unless
        `threads` is given. One that gives no heartbeat for `timeout_s` counts as hung.
        """
        self._placement = Placement(device, ({},) * count, count) if isinstance(device, str) else device
        self._timeout_s = timeout_s
        self._threads = threads
        self._job: Job | None = None
        self._pickled_job = b""
        self.workers: list[Worker] = []
        _allow_open_files(self._placement.max_cpu_workers * _OPEN_FILES_PER_WORKER + _OTHER_OPEN_FILES)
        self._start_workers(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def max_workers(self) -> int:
        """How many workers the pool may grow to."""
        return len(self._placement.slots)

    def close(self) -> None:
        """End all workers."""
        for worker in self.workers:
            worker.process.kill()  # They all free their memory at the same time.
        for worker in self.workers:
            worker.close()

    def resize(self, count: int, placement: Placement) -> None:
        """Have `count` workers in the slots of another placement. Only a loaded job shows how many fit in memory."""
        self._placement = placement
        while len(self.workers) > min(count, self.max_workers):
            self.workers.pop().close()
        for index, worker in enumerate(self.workers):
            if worker.variables != placement.slots[index]:
                self.replace(worker)
        self._start_workers(count)

    def grow(self, pace: Pace, scene_count: int) -> list[Worker]:
        """Start further workers if the remaining scenes have turned out slow enough for that, and return them."""
        running = len(self.workers)
        # The others go on while a new worker starts, so it takes twice the work to pay for it.
        self._start_workers(pace.workers_worth_starting(scene_count // 2))
        return self.workers[running:]

    def replace(self, worker: Worker) -> Worker:
        """End a worker, and return a new one that has its place and its GPU."""
        index = self.workers.index(worker)
        worker.close()
        self.workers[index] = self._start_worker(index, len(self.workers))
        return self.workers[index]

    def send_job(self, worker: Worker, job: Job) -> None:
        """Send a new worker the job, without waiting. It answers with its `Device`, which is for `record_device`."""
        if job is not self._job:
            self._job = job
            self._pickled_job = pickle.dumps(job)
        worker.send_job(self._pickled_job)

    def record_device(self, device: Device) -> None:
        """Note a worker's device. If that is the processor, the GPUs no longer limit the number of workers."""
        self.device = device
        placement = self._placement
        if device.kind == "cpu":
            further_slots = placement.slots[-1:] * (placement.max_cpu_workers - self.max_workers)
            self._placement = Placement(placement.device, placement.slots + further_slots, placement.max_cpu_workers)

    def load_job(self, worker: Worker, job: Job) -> Device:
        """Send a new worker the job, and return its device once it is ready for tasks."""
        self.send_job(worker, job)
        self.record_device(worker.receive())
        return self.device

    def _start_workers(self, count: int) -> None:
        count = min(count, self.max_workers)
        for index in range(len(self.workers), count):
            self.workers.append(self._start_worker(index, count))

    def _start_worker(self, index: int, worker_count: int) -> Worker:
        threads = self._threads or max(cores() // worker_count, 1)
        return Worker(self._placement.device, threads, self._timeout_s, self._placement.slots[index])


def _allow_open_files(count: int) -> None:
    """Raise this process's limit on open files, whose default of 1,024 is too low for a hundred workers."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard_limit), hard_limit))
