"""Samples in memory, without a dataset."""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from synthgen.dataset.sample import Sample, decode
from synthgen.errors import InputError
from synthgen.farm.job import Job, make_job
from synthgen.farm.local import Pool
from synthgen.farm.tasks import SendSamples
from synthgen.files import write_atomically
from synthgen.outputs import check_output
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.render.memory import peak_bytes
from synthgen.resources import default_workers
from synthgen.sampling.world import World
from synthgen.spec.model import MAX_SCENES, Spec

_CHUNK = {"raster": 200, "cycles": 4}  # scenes that a worker renders ahead
_WORTH_A_WORKER = {"raster": 50, "cycles": 4}


def generate(
    spec: Spec,
    scenes: int | Sequence[int],
    *,
    seed: int = 0,
    passes: str | Iterable[str] = (),
    engine: str = "raster",
    device: str = "auto",
    workers: int | None = None,
) -> Iterator[Sample]:
    """The samples of the first `scenes` scenes, or of those indices, in order and as a dataset would hold them."""
    indices = range(scenes) if isinstance(scenes, int | np.integer) else scenes
    _check(indices)
    passes = passes if isinstance(passes, str) else tuple(passes)

    def fitting(world: World | None) -> int:
        return workers or default_workers(engine, device, worker_bytes=peak_bytes(spec, passes, engine, world))

    count = min(fitting(None), -(-len(indices) // _WORTH_A_WORKER.get(engine, 1)))
    with Pool(count, device, FRAME_TIMEOUT_S.get(engine, 0)) as pool:
        job = make_job(spec, seed, passes, engine, device)
        pool.shrink(fitting(job.world))
        yield from stream(pool, job, indices)


def _check(indices: Sequence[int]) -> None:
    for index in [*indices[:1], *indices[-1:]] if isinstance(indices, range) else indices:
        if not 0 <= index < MAX_SCENES:
            raise InputError(f"Scenes count from 0 to {MAX_SCENES - 1:,}, so there is no scene {index}.")


def stream(pool: Pool, job: Job, indices: Sequence[int]) -> Iterator[Sample]:
    step = min(_CHUNK[job.engine], max(-(-len(indices) // max(len(pool.workers), 1)), 1))
    chunks = (indices[first : first + step] for first in range(0, len(indices), step))
    busy = deque(pool.workers[: -(-len(indices) // step)])
    for worker in busy:
        worker.start(job)
    for worker, chunk in zip(busy, chunks, strict=False):
        pool.device = worker.receive()
        worker.send(SendSamples(chunk))
    while busy:
        worker = busy.popleft()
        last = False
        while not last:
            samples, last = worker.receive()
            if last and len(following := next(chunks, ())):
                worker.send(SendSamples(following))
                busy.append(worker)
            yield from map(decode, samples)


def save_blend(spec: Spec, scene: int, path: Path, seed: int = 0, device: str = "auto") -> None:
    """Save a scene as Cycles has it, seen from its last view, to open in Blender."""
    _check([scene])
    check_output(path)
    with Pool(1, device, FRAME_TIMEOUT_S["cycles"]) as pool, tempfile.TemporaryDirectory() as folder:
        (worker,), draft = pool.workers, Path(folder, "scene.blend")
        worker.start(make_job(spec, seed, (), "cycles", device))
        worker.receive()
        worker.send(SendSamples([scene], str(draft)))
        while not worker.receive()[1]:
            pass
        write_atomically(path, draft.read_bytes())
