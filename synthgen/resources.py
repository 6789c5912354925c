"""The cores and the memory that this process was given, which may be less than the machine has."""

import atexit
import contextlib
import gc
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")

MIN_WORKER_BYTES = 1 << 30  # The memory that is set aside for a render worker, however small its images are.
_ALLOCATIONS_PER_COLLECTION = 20_000  # Python's default is 700.
_MEBIBYTE = 1 << 20  # Slurm's unit of memory.


def cores(root: Path = Path("/")) -> int:
    """Return the number of usable cores: the smallest of the affinity mask, any cgroup quota and Slurm's allocation.

    `root` is the folder that holds proc/ and sys/.
    """
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS lacks it.
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroup v2 and v1
        for quota, period in _read_cgroup_files("cpu", files, root):
            if quota.isdigit():  # No quota is written as "max" or -1.
                limits.append(math.ceil(int(quota) / int(period)))
    if slurm_cpus := _slurm_cpus():
        limits.append(slurm_cpus)
    return min(limits)


def collect_garbage_less_often() -> None:
    """Save a fifth of a second in a process of our own, which Python would spend searching its imports for cycles."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def map_in_threads(function: Callable[[Any], Result], items: Iterable[Any], max_threads: int) -> Iterator[Result]:
    """Yield `function` of each item, in order. They are computed on the usable cores, or on `max_threads` of them."""
    with ThreadPoolExecutor(min(cores(), max_threads)) as pool:
        yield from pool.map(function, items)


def memory(root: Path = Path("/")) -> int:
    """Return the usable memory in bytes: the smallest of the machine's, any cgroup limit and Slurm's allocation."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in ("memory.max", "memory.limit_in_bytes"):  # cgroup v2 and v1
        for (limit,) in _read_cgroup_files("memory", [file], root):
            if limit.isdigit():
                limits.append(int(limit))
    allocated = {"NODE": 1, "CPU": _slurm_cpus(), "GPU": int(os.environ.get("SLURM_GPUS_ON_NODE") or 0)}
    for unit, count in allocated.items():
        mebibytes = int(os.environ.get(f"SLURM_MEM_PER_{unit}") or 0) * count
        if mebibytes:
            limits.append(mebibytes * _MEBIBYTE)
    return min(limits)


def _slurm_cpus() -> int:
    """Return the number of CPUs that Slurm gave this task, or 0 outside Slurm."""
    return int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE") or 0)


def _read_cgroup_files(controller: str, files: list[str], root: Path) -> Iterator[list[str]]:
    """Yield the words in a controller's files, once for each cgroup that has all of those files."""
    for folder in _cgroup_folders(controller, root):
        with contextlib.suppress(OSError):
            contents = [(folder / file).read_text() for file in files]
            yield " ".join(contents).split()


def _cgroup_folders(controller: str, root: Path) -> Iterator[Path]:
    """Yield the folder of this process's cgroup and of each one above it, in cgroup v1 or v2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, group = line.split(":", 2)
        is_v2 = not controllers
        if is_v2 or controller in controllers.split(","):
            for ancestor in (Path(group), *Path(group).parents):
                yield root / "sys/fs/cgroup" / controllers / ancestor.relative_to("/")
