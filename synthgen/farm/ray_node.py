"""What runs on a Ray node: one task at a time, in a Blender worker that is kept between tasks."""

import contextlib
import functools
import os
import pickle
import socket
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import orjson

from synthgen.dataset.layout import MANIFEST, Receipt
from synthgen.dataset.store import RemoteStore, Store
from synthgen.errors import InputError, SynthgenError
from synthgen.farm.gpus import Gpus
from synthgen.farm.job import Job, libraries, versions
from synthgen.farm.local import Pool
from synthgen.farm.placement import Machine, place_workers
from synthgen.farm.scheduler import MAX_ATTEMPTS, attempts_used_up
from synthgen.farm.self_test import check_gpu_once
from synthgen.farm.tasks import Piece, ShardTask
from synthgen.farm.worker import WorkerLost
from synthgen.files import cached_file
from synthgen.render.frame import Device
from synthgen.resources import MIN_WORKER_BYTES
from synthgen.sampling.shape_library import MODEL_WINDOW, StoredShape


@dataclass(frozen=True)
class JobBundle:
    """A job on its way to the nodes. Its large pieces are Ray object references, which each node fetches once."""

    job_id: str
    timeout_s: float
    versions: dict[str, str]  # Of synthgen and its libraries, on the machine that submits.
    pickled_job_ref: Any  # The job is pickled, so that a node of another version can refuse it before loading it.
    pictures_ref: Any  # The bytes of each picture, by its name in the cache.


@dataclass(frozen=True)
class Assignment:
    """One task for a node."""

    task: ShardTask
    expected_device: Device  # That of the job's first node.
    marker_path: str  # A file that a node sees only if it shares the dataset's disk.


@dataclass(frozen=True)
class NodeResult:
    """What a Ray task returns."""

    device: Device
    gpus: Gpus  # Those that Ray gave the task, before its worker took any of their memory.
    answer: Receipt | Piece | None = None  # The worker's.
    failure: str = ""  # Why there is no answer.
    files: dict[str, bytes] = field(default_factory=dict)  # The shard's files, if the node could not store them.


@dataclass(frozen=True)
class _LoadedJob:
    job: Job
    pool: Pool
    gpus: Gpus


# The job that this process ran last, by its id and the GPUs that Ray gave it. It has at most one entry.
_loaded_jobs: dict[tuple[str, ...], _LoadedJob] = {}


def run_task(
    bundle: JobBundle, assignment: Assignment | None, *piece_contents: bytes
) -> tuple[NodeResult | SynthgenError, bytes]:
    """Run a task on the contents of its pieces, or without an assignment only report this node's device.

    The second result is the content of the piece that was rendered, if one was. It stays in Ray's object store until a
    task joins it. An error is returned, since Ray would wrap a raised one.
    """
    import ray

    try:
        key = (bundle.job_id, *map(str, ray.get_gpu_ids()))
        if key not in _loaded_jobs:
            for old_key in list(_loaded_jobs):
                _loaded_jobs.pop(old_key).pool.close()
            _loaded_jobs[key] = _load_job(bundle)
        loaded = _loaded_jobs[key]
        if assignment is None:
            return NodeResult(loaded.pool.device, loaded.gpus), b""
        return _run_assignment(loaded, assignment, piece_contents)
    except SynthgenError as error:
        return type(error)(f"On the node {socket.gethostname()}: {error}"), b""


def _load_job(bundle: JobBundle) -> _LoadedJob:
    """Fetch the job and its pictures, and start a worker for it."""
    import ray

    installed = versions() | libraries()
    if bundle.versions != installed:
        raise InputError(f"it has {installed}, and the command has {bundle.versions}. Install the same on all.")
    job = pickle.loads(ray.get(bundle.pickled_job_ref))
    for entry in job.world.shapes.entries:
        if isinstance(entry, StoredShape) and not os.path.exists(entry.file):
            raise InputError(
                f"it cannot see {entry.file}. A folder of more than {MODEL_WINDOW} meshes is not sent to the nodes, "
                "so put it where all of them can read it."
            )
    for name, data in ray.get(bundle.pictures_ref).items():
        cached_file(name, functools.partial(bytes, data))

    machine = Machine.here(job.device)
    placement = place_workers(machine, job.engine, job.device, MIN_WORKER_BYTES, workers=1)
    pool = Pool(1, placement, bundle.timeout_s, threads=1)
    try:
        check_gpu_once(pool.load_job(pool.workers[0], job), job.engine, placement.slots[0])
    except BaseException:
        pool.close()
        raise
    return _LoadedJob(job, pool, machine.gpus)


def _run_assignment(
    loaded: _LoadedJob, assignment: Assignment, piece_contents: tuple[bytes, ...]
) -> tuple[NodeResult, bytes]:
    """Run the task. A shard goes into the dataset if this node can reach that, and otherwise into the result."""
    task = assignment.task
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        can_reach_store = isinstance(task.store, RemoteStore) or os.path.exists(assignment.marker_path)
        if not can_reach_store:
            (folder / MANIFEST).write_bytes(orjson.dumps(loaded.job.manifest(task.layout)))
            task = replace(task, store=Store(str(folder)))
        piece_files = [stack.enter_context(tempfile.TemporaryFile()) for _ in task.piece_starts]
        for file, content in zip(piece_files, piece_contents, strict=False):  # A piece that is to be rendered has none.
            file.write(content)
            file.flush()

        result = _try_task(loaded, task, piece_files, assignment.expected_device)
        if isinstance(result.answer, Piece):
            piece_files[0].seek(0)
            return result, piece_files[0].read()
        if result.failure:
            return result, b""
        paths = folder.glob("[!.]*/*")  # These are the archives and the receipt. Drafts are in a hidden folder.
        return replace(result, files={str(path.relative_to(folder)): path.read_bytes() for path in paths}), b""


def _try_task(loaded: _LoadedJob, task: ShardTask, piece_files: Sequence[IO[bytes]], expected: Device) -> NodeResult:
    """Give the worker a task, and replace it if it is lost."""
    pool = loaded.pool
    for _ in range(MAX_ATTEMPTS):
        worker = pool.workers[0]
        try:
            device = pool.device if worker.ready else pool.load_job(worker, loaded.job)
            if device.kind != expected.kind or device.blender != expected.blender:
                raise InputError(f"it renders with {device}, and the job's first node with {expected}.")
            worker.send(task, piece_files)
            return NodeResult(device, loaded.gpus, answer=worker.receive())
        except WorkerLost as error:
            failure = attempts_used_up(error)
            pool.replace(worker)
    return NodeResult(pool.device, loaded.gpus, failure=failure)
