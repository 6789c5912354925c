"""Renders samples into memory, without writing a dataset."""

import math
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

# How many scenes a worker renders ahead of the reader. More keep it busy, but delay the first sample.
_MAX_CHUNK_SCENES = {"raster": 200, "cycles": 4}
# One worker is started for each this many scenes. For fewer, starting Blender again costs more than it saves.
_SCENES_PER_WORKER = {"raster": 50, "cycles": 4}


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
    _check_scene_indices(indices)
    passes = passes if isinstance(passes, str) else tuple(passes)

    def max_workers(world: World | None) -> int:
        return workers or default_workers(engine, device, worker_bytes=peak_bytes(spec, passes, engine, world))

    # The workers start before `make_job` refuses an unknown engine, so these look-ups must not fail.
    useful_workers = math.ceil(len(indices) / _SCENES_PER_WORKER.get(engine, 1))
    timeout_s = FRAME_TIMEOUT_S.get(engine, 0)
    with Pool(min(max_workers(None), useful_workers), device, timeout_s) as pool:
        job = make_job(spec, seed, passes, engine, device, few_images=quick_start)
        pool.shrink(max_workers(job.world))
        yield from stream(pool, job, indices)


def stream(pool: Pool, job: Job, indices: Sequence[int]) -> Iterator[Sample]:
    """Yield the samples of the scenes `indices`, in order. The pool's workers must not have been sent a job yet.

    The workers take chunks of scenes in turn, and are read in the same order.
    """
    even_share = math.ceil(len(indices) / max(len(pool.workers), 1))
    chunk_size = min(_MAX_CHUNK_SCENES[job.engine], max(even_share, 1))
    chunk_starts = range(0, len(indices), chunk_size)
    chunks = (indices[start : start + chunk_size] for start in chunk_starts)

    busy_workers = deque(pool.workers[: len(chunk_starts)])
    for worker in busy_workers:
        worker.send_job(job)
    for worker in busy_workers:
        pool.device = worker.receive()
        worker.send(SendSamples(next(chunks)))

    while busy_workers:
        worker = busy_workers.popleft()
        is_last = False
        while not is_last:
            encoded_samples, is_last = worker.receive()
            if is_last:
                # The worker gets its next chunk first, so that it renders while the caller uses these samples.
                next_chunk = next(chunks, None)
                if next_chunk is not None:
                    worker.send(SendSamples(next_chunk))
                    busy_workers.append(worker)
            yield from map(decode, encoded_samples)


def save_blend(spec: Spec, scene: int, path: Path, seed: int = 0, device: str = "auto") -> None:
    """Save a scene as Cycles has it, seen from its last view, to open in Blender."""
    _check_scene_indices([scene])
    check_output(path)
    with Pool(1, device, FRAME_TIMEOUT_S["cycles"]) as pool, tempfile.TemporaryDirectory() as folder:
        worker = pool.workers[0]
        worker.send_job(make_job(spec, seed, (), "cycles", device))
        pool.device = worker.receive()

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
