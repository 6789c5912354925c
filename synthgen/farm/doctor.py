"""Finds out whether this machine can render, on what, and how fast."""

import time
from dataclasses import dataclass
from pathlib import Path

from synthgen import resources
from synthgen.farm.job import make_job
from synthgen.farm.local import Pool
from synthgen.farm.stream import stream
from synthgen.files import cache_folder
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.spec.load import load_spec

_WARM_UP_IMAGES = 200  # These are not timed, since the first images also pay for starting the worker.
_TIMED_IMAGES = 200  # More would give a steadier figure, and a longer wait for it.


@dataclass(frozen=True)
class MachineSummary:
    """What this process may use."""

    cores: int
    memory_bytes: int
    workers: int  # How many `render` starts by default.
    cache: Path


@dataclass(frozen=True)
class RenderSpeed:
    """How the raster engine renders the preset `fine` here."""

    blender_version: str
    device_kind: str  # `cpu` or `gpu`.
    device_name: str
    images_per_second: float  # In one worker.
    preset_minutes: float  # An estimate for all of the preset, with the default number of workers.


def describe_machine() -> MachineSummary:
    """Return the machine's resources. It does not start Blender, so it also works where rendering fails."""
    return MachineSummary(
        cores=resources.cores(),
        memory_bytes=resources.memory(),
        workers=resources.default_workers(),
        cache=cache_folder(),
    )


def measure_render_speed(device: str = "auto") -> RenderSpeed:
    """Render a few hundred images in one worker, as `synthgen doctor` does. Raise if this machine cannot render."""
    workers = resources.default_workers()
    spec = load_spec("fine")
    with Pool(1, device, FRAME_TIMEOUT_S["raster"], threads=1) as pool:
        job = make_job(spec, 0, (), "raster", device)
        arrival_times = [time.perf_counter() for _ in stream(pool, job, range(_WARM_UP_IMAGES + _TIMED_IMAGES))]
    images_per_second = _TIMED_IMAGES / (arrival_times[-1] - arrival_times[_WARM_UP_IMAGES - 1])
    return RenderSpeed(
        blender_version=pool.device.blender,
        device_kind=pool.device.kind,
        device_name=pool.device.name,
        images_per_second=images_per_second,
        preset_minutes=spec.n / images_per_second / workers / 60,
    )
