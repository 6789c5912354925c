"""The cores, memory and GPUs that this process was given, which may be less than the machine has."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

LEAST_WORKER_BYTES = 1 << 30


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
    if given := _slurm_cpus():
        counts.append(given)
    return min(counts)


def _slurm_cpus() -> int:
    """Those of this task, or 0 outside Slurm."""
    return int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or 0)


def memory(root: Path = Path("/")) -> int:
    """Bytes: the least of the machine's, any cgroup limit and Slurm's allocation."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in ("memory.max", "memory.limit_in_bytes"):
        sizes += [int(limit) for (limit,) in _limits("memory", file, root=root) if limit.isdigit()]
    for unit, count in (("NODE", 1), ("CPU", _slurm_cpus()), ("GPU", len(gpus()))):
        if megabytes := int(os.environ.get(f"SLURM_MEM_PER_{unit}") or 0) * count:
            sizes.append(megabytes << 20)
    return min(sizes)


def gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    if (given := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name.strip() for name in given.split(",") if name.strip() not in ("", "-1", "NoDevFiles")]
    return [str(i) for i, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


def useful_workers(engine: str, device: str, core_count: int, gpu_count: int) -> int:
    """One for each core. One Cycles worker keeps a GPU busy, so then one for each GPU."""
    if engine == "cycles" and device != "cpu" and gpu_count:
        return min(core_count, gpu_count)
    return core_count


def default_workers(
    engine: str = "raster", device: str = "auto", root: Path = Path("/"), worker_bytes: int = LEAST_WORKER_BYTES
) -> int:
    """As many as are useful here and fit in memory, and at least one."""
    useful = useful_workers(engine, device, cores(root), len(gpus()))
    return max(min(useful, memory(root) // worker_bytes), 1)
