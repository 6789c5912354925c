"""What runs on a Ray node: one shard at a time, in a Blender worker that is kept between tasks."""

import contextlib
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
from synthgen.files import cached
from synthgen.render.frame import Device


@dataclass(frozen=True)
class Parcel:
    """A job on its way to the nodes. Its large pieces are references, which each node fetches once."""

    name: str
    versions: dict[str, str]
    job: Any  # pickled, so that a node of another version can refuse it before loading it
    files: Any  # the pictures, by their names in the cache


@dataclass(frozen=True)
class Work:
    store: Store
    layout: Layout
    shard: int
    device: Device  # of the job's first node
    marker: str  # a file that a node sees only if it shares the dataset's disk


@dataclass(frozen=True)
class NodeResult:
    device: Device
    failures: dict[int, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)  # the shard, if the node could not store it


_kept: dict[str, tuple[Job, Pool]] = {}


def serve(parcel: Parcel, patience: float, work: Work | None) -> NodeResult | SynthgenError:
    """Without work, only tells the device. An error is returned, since Ray would wrap a raised one."""
    try:
        job, pool = _kept.get(parcel.name) or _unpack(parcel, patience)
        return _render(job, pool, work) if work else NodeResult(pool.device)
    except SynthgenError as error:
        return type(error)(f"On the node {socket.gethostname()}: {error}")


def _unpack(parcel: Parcel, patience: float) -> tuple[Job, Pool]:
    import ray

    if parcel.versions != (installed := versions() | libraries()):
        raise InputError(f"it has {installed}, and the command has {parcel.versions}. Install the same on all.")
    job = pickle.loads(ray.get(parcel.job))
    for name, data in ray.get(parcel.files).items():
        cached(name, functools.partial(bytes, data))
    while _kept:
        _kept.popitem()[1][1].close()
    pool = Pool(1, job.device, patience, threads=1)
    with contextlib.ExitStack() as unless_started:
        unless_started.enter_context(pool).workers[0].start(job)
        pool.device = pool.workers[0].receive()
        unless_started.pop_all()
    _kept[parcel.name] = job, pool
    return job, pool


def _render(job: Job, pool: Pool, work: Work) -> NodeResult:
    def admit(device: Device) -> None:
        if (device.kind, device.blender) != (work.device.kind, work.device.blender):
            raise InputError(f"it renders with {device}, and the job's first node with {work.device}.")

    def run(store: Store) -> dict[int, str]:
        return pool.run(job, [WriteShard(store, work.layout, work.shard)], admit, lambda frames: None)

    admit(pool.device)
    if isinstance(work.store, RemoteStore) or os.path.exists(work.marker):
        return NodeResult(pool.device, run(work.store))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, MANIFEST).write_bytes(orjson.dumps(job.manifest(work.layout)))
        failures = run(Store(folder))
        paths = [] if failures else Path(folder).glob("[!.]*/*")
        return NodeResult(pool.device, failures, {str(path.relative_to(folder)): path.read_bytes() for path in paths})
