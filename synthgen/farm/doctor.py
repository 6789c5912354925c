"""Finds out whether this machine can render, on what, and how fast."""

from dataclasses import dataclass
from pathlib import Path

from synthgen.farm.job import make_job
from synthgen.farm.local import Pool
from synthgen.farm.placement import Machine, place_workers
from synthgen.farm.tasks import SendSamples
from synthgen.farm.workload import Workload
from synthgen.files import cache_folder
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.resources import MIN_WORKER_BYTES
from synthgen.spec.load import load_spec

_WARM_UP_IMAGES = 50  # These are not timed, since the first images also pay for starting the worker.
_TIMED_IMAGES = 200  # More would give a steadier figure, and a longer wait for it.


@dataclass(frozen=True)
class MachineSummary:
    """What this process may use."""

    cores: int
    memory_bytes: int
    workers: int  # How many `render` starts by default.
    cache: Path
    gpu_free_bytes: tuple[int, ...] = ()  # For each GPU that it was given.


@dataclass(frozen=True)
class RenderSpeed:
    """How the raster engine renders the preset `fine` here."""

    blender_version: str
    device_kind: str  # `cpu` or `gpu`.
    device_name: str
    images_per_second: float  # In one worker.
    preset_minutes: float  # An estimate for all of the preset, with the default number of workers.


def describe_machine(device: str = "auto") -> MachineSummary:
    """Return the machine's resources. It does not start Blender, so it also works where rendering fails."""
    machine = Machine.here(device)
    return MachineSummary(
        cores=machine.cores,
        memory_bytes=machine.memory_bytes,
        workers=len(place_workers(machine, "raster", device, MIN_WORKER_BYTES).slots),
        cache=cache_folder(),
        gpu_free_bytes=tuple(gpu.free_bytes for gpu in machine.gpus.given),
    )


def measure_render_speed(device: str = "auto") -> RenderSpeed:
    """Render a few hundred images in one worker, as `synthgen doctor` does. Raise if this machine cannot render."""
    workers = describe_machine(device).workers
    spec = load_spec("fine")
    placement = Workload(spec, (), "raster", device, workers=1).placement()
    with Pool(1, placement, FRAME_TIMEOUT_S["raster"], threads=1) as pool:
        worker = pool.workers[0]
        pool.load_job(worker, make_job(spec, 0, (), "raster", device))
        for scenes in (range(_WARM_UP_IMAGES), range(_TIMED_IMAGES)):
            worker.send(SendSamples(scenes))
            worker.receive()
        images_per_second = _TIMED_IMAGES / worker.task_seconds
    return RenderSpeed(
        blender_version=pool.device.blender,
        device_kind=pool.device.kind,
        device_name=pool.device.name,
        images_per_second=images_per_second,
        preset_minutes=spec.n / images_per_second / workers / 60,
    )
