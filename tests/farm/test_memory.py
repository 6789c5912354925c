"""Workers are counted by the memory that they take."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import world_of

import synthgen
from synthgen import resources
from synthgen.dataset.store import open_store
from synthgen.farm.local import Pool
from synthgen.farm.request import RenderRequest
from synthgen.farm.stream import stream
from synthgen.passes.registry import PASSES
from synthgen.render import traced
from synthgen.sampling.sampler import sample


def request_for(side, folder, **options):
    spec = synthgen.load_spec("coarse", {"image.width": side, "image.height": side, "textures.count": 4})
    return RenderRequest(spec, open_store(folder), 1, **options)


def worker_count(side, folder, **options):
    return len(request_for(side, folder, **options).workload.placement().slots)


@pytest.mark.slow
def test_the_estimate_covers_a_real_workers_peak_and_is_not_twice_it(tmp_path):
    request = request_for(2048, tmp_path, passes=PASSES, device="cpu")
    with Pool(1, "cpu", 120, threads=1) as pool:
        job = request.load_job()
        list(stream(pool, job, range(1)))
        status = Path(f"/proc/{pool.workers[0].process.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10
    assert 1 << 30 < peak < request.workload.worker_bytes(job.world) < 2 * peak


@pytest.mark.parametrize(("variable", "megabytes"), [("SLURM_MEM_PER_NODE", "4096"), ("SLURM_MEM_PER_CPU", "512")])
def test_large_images_get_fewer_workers_within_slurms_memory(tmp_path, monkeypatch, variable, megabytes):
    if resources.memory() < 4 << 30 or resources.cores() < 2:
        pytest.skip("needs two cores and 4 GB")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    monkeypatch.setenv(variable, megabytes)
    assert 2 <= worker_count(224, tmp_path) <= 4
    assert worker_count(4096, tmp_path, passes="mask,depth") == 1
    assert worker_count(4096, tmp_path, workers=3) == 3


@pytest.mark.slow
def test_passes_cast_in_bands_are_those_cast_at_once(monkeypatch):
    world = world_of("coarse-robust", {"image.width": 161, "image.height": 120})
    scenes = sample(world, 1, range(1))
    names = ("mask", "depth", "normals", "coords")
    whole = traced.trace_buffers(world, scenes, 0, 0, names)
    monkeypatch.setattr(traced, "_BAND_PIXELS", 161 * 7)
    banded = traced.trace_buffers(world, scenes, 0, 0, names)
    for name in names:
        np.testing.assert_allclose(banded[name], whole[name], atol=1e-6)
