"""Workers follow the cores and the memory that the process was given, and the amount of work."""

import os
from pathlib import Path

import pytest

from synthgen import load_spec
from synthgen.farm.pace import Pace
from synthgen.farm.placement import Machine, place_workers


def default_workers(root):
    return len(place_workers(Machine.here("cpu", root), "raster", "cpu", 1 << 30).slots)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/cpu.max": "50000 100000",
            "sys/fs/cgroup/cpu.max": "max 1",
        },
        {"proc/self/cgroup": "0::/job", "sys/fs/cgroup/job/memory.max": "1500000000"},
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/job",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_workers_follow_the_cgroups_limits(tmp_path, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))
    assert default_workers(tmp_path) > 1
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert default_workers(tmp_path) == 1


def test_workers_follow_the_affinity_mask(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {5})
    assert default_workers(Path("/")) == 1


def test_only_workers_that_pay_for_their_start_are_started():
    def worth_starting(task, engine, scenes):
        return Pace(load_spec(task), engine).workers_worth_starting(scenes)

    assert worth_starting("fine", "raster", 0) == 0
    assert worth_starting("fine", "raster", 100) == 1  # They take half a second.
    assert worth_starting("fine", "raster", 1000) >= 4
    assert worth_starting("lab", "cycles", 3) == 3
