"""Workers follow the cores, the memory and the GPUs that the process was given."""

import os
import subprocess
import sys

import psutil
import pytest

from synthgen import resources
from synthgen.farm.local import Pool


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
    assert resources.default_workers(root=tmp_path) > 1
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.default_workers(root=tmp_path) == 1


@pytest.mark.slow
def test_workers_follow_the_affinity_mask_and_get_a_gpu_each(monkeypatch):
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import synthgen.resources as r"
    assert subprocess.check_output([sys.executable, "-c", f"{code}; print(r.default_workers())"]) == b"1\n"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with Pool(2, "auto", 10) as pool:
        environments = [psutil.Process(worker.process.pid).environ() for worker in pool.workers]
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in environments] == ["3", "5"]
