"""`synthgen doctor`."""

import platform
import time

import click

import synthgen
from synthgen.cli.options import device_option
from synthgen.render.engines import PATIENCE

_WARM_UP, _TIMED = 200, 200


@click.command()
@device_option
def doctor(device: str) -> None:
    """Say whether this machine can render, on what, and how fast."""
    from synthgen import resources
    from synthgen.farm.job import make_job
    from synthgen.farm.local import Pool
    from synthgen.farm.stream import stream
    from synthgen.files import cache_folder
    from synthgen.spec.load import load_spec

    workers = resources.default_workers()
    click.echo(f"synthgen  {synthgen.__version__} on Python {platform.python_version()}")
    click.echo(f"machine   {resources.cores()} core(s), {resources.memory() / 2**30:.1f} GiB: {workers} worker(s)")
    click.echo(f"cache     {cache_folder()}")
    spec = load_spec("fine")
    with Pool(1, device, PATIENCE["raster"], threads=1) as pool:
        job = make_job(spec, 0, (), "raster", device)
        times = [time.perf_counter() for _ in stream(pool, job, range(_WARM_UP + _TIMED))]
    rate = _TIMED / (times[-1] - times[_WARM_UP - 1])
    click.echo(f"Blender   {pool.device.blender}")
    click.echo(f"device    {pool.device.kind.upper()}: {pool.device.name}")
    click.echo(f"speed     {rate:.0f} images a second in one worker")
    click.echo(f"This machine can render. All of `fine` would take about {spec.n / rate / workers / 60:.0f} minutes.")
