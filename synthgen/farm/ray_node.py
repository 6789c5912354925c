"""What runs on a Ray node: one shard at a time, in a Blender worker that is kept between tasks."""

import functools
import os
import pickle
import socket
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from synthgen.dataset.layout import MANIFEST, Layout
from synthgen.dataset.store import RemoteStore, Store
from synthgen.errors import InputError, SynthgenError
from synthgen.farm.job import Job, libraries, versions
from synthgen.farm.local import Pool
from synthgen.farm.tasks import WriteShard
from synthgen.files import cached_file
from synthgen.render.frame import Device


@dataclass(frozen=True)
class JobBundle:
    """A job on its way to the nodes. Its large pieces are Ray object references, which each node fetches once."""

    job_id: str
    versions: dict[str, str]  # Of synthgen and its libraries, on the machine that submits.
    pickled_job_ref: Any  # The job is pickled, so that a node of another version can refuse it before loading it.
    pictures_ref: Any  # The bytes of each picture, by its name in the cache.


@dataclass(frozen=True)
class ShardAssignment:
    """One shard for a node to render."""

    store: Store
    layout: Layout
    shard: int
    expected_device: Device  # That of the job's first node.
    marker_path: str  # A file that a node sees only if it shares the dataset's disk.


@dataclass(frozen=True)
class NodeResult:
    """What a Ray task returns."""

    device: Device
    failures: dict[int, str] = field(default_factory=dict)  # Why the shard failed, by its number, if it did.
    files: dict[str, bytes] = field(default_factory=dict)  # The shard's files, if the node could not store them.


# The job that this process ran last, and its worker, by the job's id. It has at most one entry.
_loaded_jobs: dict[str, tuple[Job, Pool]] = {}


def run_task(bundle: JobBundle, timeout_s: float, assignment: ShardAssignment | None) -> NodeResult | SynthgenError:
    """Render a shard, or without an assignment only report this node's device.

    An error is returned, since Ray would wrap a raised one.
    """
    try:
        if bundle.job_id not in _loaded_jobs:
            _load_job(bundle, timeout_s)
        job, pool = _loaded_jobs[bundle.job_id]
        if assignment is None:
            return NodeResult(pool.device)
        return _render_shard(job, pool, assignment)
    except SynthgenError as error:
        return type(error)(f"On the node {socket.gethostname()}: {error}")


def _load_job(bundle: JobBundle, timeout_s: float) -> None:
    """Fetch the job and its pictures, and start a worker for it in place of the last job's."""
    import ray

    installed = versions() | libraries()
    if bundle.versions != installed:
        raise InputError(f"it has {installed}, and the command has {bundle.versions}. Install the same on all.")
    job = pickle.loads(ray.get(bundle.pickled_job_ref))
    for name, data in ray.get(bundle.pictures_ref).items():
        cached_file(name, functools.partial(bytes, data))

    for old_job_id in list(_loaded_jobs):
        _, old_pool = _loaded_jobs.pop(old_job_id)
        old_pool.close()

    pool = Pool(1, job.device, timeout_s, threads=1)
    try:
        worker = pool.workers[0]
        worker.send_job(job)
        pool.device = worker.receive()
    except BaseException:
        pool.close()
        raise
    _loaded_jobs[bundle.job_id] = (job, pool)


def _render_shard(job: Job, pool: Pool, assignment: ShardAssignment) -> NodeResult:
    """Render the shard into the dataset if this node can reach that, and otherwise into the result."""

    def check_device(device: Device) -> None:
        expected = assignment.expected_device
        if device.kind != expected.kind or device.blender != expected.blender:
            raise InputError(f"it renders with {device}, and the job's first node with {expected}.")

    def write_shard(store: Store) -> dict[int, str]:
        task = WriteShard(store, assignment.layout, assignment.shard)
        return pool.write_shards(job, [task], on_device=check_device, on_progress=lambda frames: None)

    check_device(pool.device)
    if isinstance(assignment.store, RemoteStore) or os.path.exists(assignment.marker_path):
        return NodeResult(pool.device, failures=write_shard(assignment.store))

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, MANIFEST).write_bytes(orjson.dumps(job.manifest(assignment.layout)))
        failures = write_shard(Store(folder))
        if failures:
            return NodeResult(pool.device, failures=failures)
        paths = Path(folder).glob("[!.]*/*")  # These are the archives and the receipt. Drafts are in a hidden folder.
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        return NodeResult(pool.device, files=files)
