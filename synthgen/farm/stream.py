"""Renders samples into memory, without writing a dataset."""

import contextlib
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np

from synthgen.dataset.sample import Members, Sample, decode
from synthgen.errors import InputError
from synthgen.farm.job import Job, make_job
from synthgen.farm.local import Pool
from synthgen.farm.pace import Pace
from synthgen.farm.tasks import SendSamples
from synthgen.farm.worker import Worker
from synthgen.farm.workload import Workload
from synthgen.files import write_atomically
from synthgen.outputs import check_output
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.render.frame import Device
from synthgen.spec.model import MAX_SCENES, Spec

# How long a worker renders before it sends what it has. Longer wastes less on sampling, but delays the first sample.
_CHUNK_S = 1.0
_MIN_CHUNK_S = 0.25
_POLL_INTERVAL_S = 0.5  # How often workers are checked for a hang. A message ends the wait at once.


def generate(
    spec: Spec,
    scenes: int | Sequence[int],
    *,
    seed: int = 0,
    passes: str | Iterable[str] = (),
    engine: str = "raster",
    device: str = "auto",
    workers: int | None = None,
    quick_start: bool = False,
) -> Iterator[Sample]:
    """Yield the samples of the first `scenes` scenes, or of those indices, in order and as a dataset holds them.

    With `quick_start`, heavy meshes that have never been simplified are drawn in full, which is slower for each image.
    Their colours then differ from a dataset's by up to `raster.mesh_error_px`, and their labels do not.
    """
    indices = range(scenes) if isinstance(scenes, int | np.integer) else scenes
    with start_rendering(spec, indices, seed, passes, engine, device, workers, quick_start) as (_, samples):
        yield from samples


@contextlib.contextmanager
def start_rendering(
    spec: Spec,
    indices: Sequence[int],
    seed: int,
    passes: str | Iterable[str],
    engine: str,
    device: str,
    workers: int | None = None,
    quick_start: bool = False,
) -> Iterator[tuple[Job, Iterator[Sample]]]:
    """Yield the job, and the samples that `generate` gives. The workers end with the block."""
    _check_scene_indices(indices)
    passes = passes if isinstance(passes, str) else tuple(passes)

    workload = Workload(spec, passes, engine, device, workers)
    timeout_s = FRAME_TIMEOUT_S.get(engine, 0)  # The workers start before `make_job` refuses an unknown engine.
    with workload.start_pool(len(indices), timeout_s) as pool:
        job = make_job(spec, seed, passes, engine, device, few_images=quick_start, pilot=False)
        workload.prepare_pool(pool, len(indices), job)
        yield job, stream(pool, job, indices)


def stream(pool: Pool, job: Job, indices: Sequence[int]) -> Iterator[Sample]:
    """Yield the samples of the scenes `indices`, in order. The pool's workers must be new."""
    return _SampleStream(pool, job, indices).samples()


@dataclass
class _Chunk:
    """Some consecutive scenes that one worker was given, and those of their samples that wait for the caller."""

    scene_count: int
    samples: deque[Members] = field(default_factory=deque)
    is_rendered: bool = False


class _SampleStream:
    """Gives each free worker the next chunk of scenes, while the caller is no more than a few chunks behind."""

    def __init__(self, pool: Pool, job: Job, indices: Sequence[int]) -> None:
        self._pool = pool
        self._job = job
        self._indices = indices
        self._next_position = 0  # In `indices`, of the first scene that no worker was given.
        self._pace = Pace(job.world.spec, job.engine)
        self._chunks: deque[_Chunk] = deque()  # In order.
        self._starting: list[Worker] = []
        self._idle: list[Worker] = []
        self._running: dict[Worker, _Chunk] = {}

    def samples(self) -> Iterator[Sample]:
        """Yield every sample. Between two of them, workers that have finished get their next chunks."""
        self._start(self._pool.workers)
        while self._chunks or self._scenes_left:
            first = self._chunks[0] if self._chunks else None
            if first and first.samples:
                yield decode(first.samples.popleft())
                self._poll_workers(timeout_s=0)
            elif first and first.is_rendered:
                self._chunks.popleft()
            else:
                self._poll_workers(_POLL_INTERVAL_S)
                self._start(self._pool.grow(self._pace, self._scenes_left))
            self._assign_chunks()

    @property
    def _scenes_left(self) -> int:
        return len(self._indices) - self._next_position

    def _start(self, workers: list[Worker]) -> None:
        for worker in workers:
            self._pool.send_job(worker, self._job)
            self._starting.append(worker)

    def _assign_chunks(self) -> None:
        worker_count = len(self._pool.workers)
        while self._idle and self._scenes_left and len(self._chunks) < 2 * worker_count:
            # Chunks shrink towards the end, so that the workers finish together.
            count = min(self._pace.scenes_in(_CHUNK_S), self._scenes_left // worker_count)
            count = max(count, self._pace.scenes_in(_MIN_CHUNK_S))
            scenes = self._indices[self._next_position : self._next_position + count]
            self._next_position += len(scenes)
            worker = self._idle.pop()
            worker.send(SendSamples(scenes))
            self._running[worker] = _Chunk(len(scenes))
            self._chunks.append(self._running[worker])

    def _poll_workers(self, timeout_s: float) -> None:
        # A worker whose last message still waits for the caller is not read, which bounds the memory.
        workers = [*self._starting, *(worker for worker, chunk in self._running.items() if not chunk.samples)]
        readable = wait([worker.connection for worker in workers], timeout_s)
        for worker in workers:
            if worker.connection in readable:
                self._receive(worker)
            else:
                worker.raise_if_hung()

    def _receive(self, worker: Worker) -> None:
        answer = worker.receive()
        if isinstance(answer, Device):
            self._pool.record_device(answer)
            self._starting.remove(worker)
            self._idle.append(worker)
            return
        chunk = self._running[worker]
        encoded_samples, chunk.is_rendered = answer
        chunk.samples += encoded_samples
        if chunk.is_rendered:
            self._pace.record(chunk.scene_count, worker.task_seconds)
            del self._running[worker]
            self._idle.append(worker)


def save_blend(spec: Spec, scene: int, path: Path, seed: int = 0, device: str = "auto") -> None:
    """Save a scene as Cycles has it, seen from its last view, to open in Blender."""
    _check_scene_indices([scene])
    check_output(path)
    workload = Workload(spec, (), "cycles", device, workers=1)
    with workload.start_pool(1, FRAME_TIMEOUT_S["cycles"]) as pool, tempfile.TemporaryDirectory() as folder:
        worker = pool.workers[0]
        pool.load_job(worker, make_job(spec, seed, (), "cycles", device))

        draft = Path(folder, "scene.blend")
        worker.send(SendSamples([scene], blend_path=str(draft)))
        is_last = False
        while not is_last:
            _, is_last = worker.receive()
        write_atomically(path, draft.read_bytes())


def _check_scene_indices(indices: Sequence[int]) -> None:
    if isinstance(indices, range):  # It may be very long, and only its ends can be out of bounds.
        indices = [*indices[:1], *indices[-1:]]
    for index in indices:
        if not 0 <= index < MAX_SCENES:
            raise InputError(f"Scenes count from 0 to {MAX_SCENES - 1:,}, so there is no scene {index}.")
