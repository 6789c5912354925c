"""Decides how many workers a machine can hold, and which GPU each one gets."""

import itertools
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from synthgen import resources
from synthgen.errors import InputError
from synthgen.farm.gpus import Gpu, Gpus, find_gpus
from synthgen.render import egl

_USABLE_GPU_SHARE = 0.9  # Of its free memory. The rest is for the driver, a desktop, and the self-test.


@dataclass(frozen=True)
class Machine:
    """What this process may use."""

    cores: int
    memory_bytes: int
    gpus: Gpus = field(default_factory=Gpus)

    @classmethod
    def here(cls, device: str = "auto", root: Path = Path("/")) -> Self:
        """Describe the machine whose dev/, proc/ and sys/ are in `root`. For `cpu`, its GPUs are not looked for."""
        gpus = Gpus() if device == "cpu" else find_gpus(root)
        return cls(resources.cores(root), resources.memory(root), gpus)


@dataclass(frozen=True)
class Placement:
    """Where a job's workers run."""

    device: str  # What they ask Blender for: `auto`, `cpu` or `gpu`.
    slots: tuple[dict[str, str], ...]  # For each worker that may run, the environment variables that select its GPU.
    max_cpu_workers: int  # How many may run if Blender turns out not to use the GPUs.


def place_workers(
    machine: Machine, engine: str, device: str, worker_bytes: int, workers: int | None = None
) -> Placement:
    """Return a slot for each worker that adds speed and fits in memory, and at least one; or for `workers` of them.

    `worker_bytes` is what one takes on a processor. That includes all that it would keep on a GPU.
    """
    if workers is not None and workers < 0:
        raise InputError(f"Expected one worker or more, not {workers}.")
    max_workers = workers or max(min(machine.cores, machine.memory_bytes // worker_bytes), 1)
    gpus = machine.gpus.given
    if device == "gpu" and machine.gpus.count and not gpus:
        raise InputError("--device gpu: CUDA_VISIBLE_DEVICES, or a variable of its kind, hides this machine's GPUs.")
    must_choose = engine == "raster" and machine.gpus.count > 1 and bool(gpus) and device != "cpu"
    if must_choose and not egl.can_choose_device():
        must_choose = False
        gpus = _gpus_without_choice(machine.gpus, device)
    if device == "cpu" or not gpus:
        # OpenGL ignores the variables that hide a GPU, so it has to be kept away from them.
        return Placement("cpu" if machine.gpus.count else device, ({},) * max_workers, max_workers)

    chosen = _take_turns(gpus, engine, worker_bytes, max_workers)
    if workers:
        chosen = list(itertools.islice(itertools.cycle(chosen), workers))
    slots = []
    for gpu in chosen:
        slots.append(gpu.variables | (egl.variables_for(gpu.render_node) if must_choose else {}))
    return Placement(device, tuple(slots), max_workers)


def workers_on(gpu: Gpu, engine: str, worker_bytes: int) -> int:
    """Return how many workers a GPU has room for. In Cycles one keeps it busy."""
    fit_in_memory = int(gpu.free_bytes * _USABLE_GPU_SHARE / worker_bytes)
    return min(fit_in_memory, 1) if engine == "cycles" else fit_in_memory


def _gpus_without_choice(gpus: Gpus, device: str) -> tuple[Gpu, ...]:
    """Return the GPUs to plan for if all raster workers will land on one, and nobody can say on which."""
    problem = "This build of Blender cannot be told which GPU to draw on"
    if not gpus.some_withheld:
        warnings.warn(f"{problem}, so the raster engine uses only one.", stacklevel=1)
        return (min(gpus.given, key=lambda gpu: gpu.free_bytes),)
    if device == "gpu":
        raise InputError(f"--device gpu: {problem}. Run in a container or a job that can open only its own.")
    warnings.warn(f"{problem}, and some here are not this job's. So it draws on the CPU.", stacklevel=1)
    return ()


def _take_turns(gpus: tuple[Gpu, ...], engine: str, worker_bytes: int, max_workers: int) -> list[Gpu]:
    """Return a GPU for each worker, going round those that still have room. If none has, the emptiest gets one."""
    chosen = []
    for turn in range(max_workers):
        chosen += [gpu for gpu in gpus if turn < workers_on(gpu, engine, worker_bytes)]
    return chosen[:max_workers] or [max(gpus, key=lambda gpu: gpu.free_bytes)]
