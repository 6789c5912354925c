"""The cores and the memory that this process was given, which may be less than the machine has."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_WORKER_BYTES = 1 << 30


def _limits(controller: str, *files: str, root: Path) -> Iterator[list[str]]:
    """The words in a controller's files, for this process's cgroup and each one above it, v1 or v2."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                for folder in (Path(group), *Path(group).parents):
                    place = root / "sys/fs/cgroup" / controllers / folder.relative_to("/")
                    with contextlib.suppress(OSError):
                        yield " ".join((place / file).read_text() for file in files).split()


def cores(root: Path = Path("/")) -> int:
    """The least of the affinity mask, any cgroup quota and Slurm's allocation."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        quotas = _limits("cpu", *files, root=root)
        counts += [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    if given := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        counts.append(int(given))
    return min(counts)


def memory(root: Path = Path("/")) -> int:
    """Bytes: the least of the machine's, any cgroup limit and Slurm's allocation."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in ("memory.max", "memory.limit_in_bytes"):
        sizes += [int(limit) for (limit,) in _limits("memory", file, root=root) if limit.isdigit()]
    if given := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        sizes.append(given << 20)
    return min(sizes)


def default_workers(root: Path = Path("/")) -> int:
    """One for each core, as far as memory allows."""
    return max(min(cores(root), memory(root) // _WORKER_BYTES), 1)
