"""`synthgen doctor`."""

import platform

import click

import synthgen
from synthgen.cli.options import device_option


@click.command()
@device_option
def doctor(device: str) -> None:
    """Say whether this machine can render, on what, and how fast."""
    from synthgen.farm.doctor import describe_machine, measure_render_speed

    machine = describe_machine()
    memory_gib = machine.memory_bytes / 2**30
    click.echo(f"synthgen  {synthgen.__version__} on Python {platform.python_version()}")
    click.echo(f"machine   {machine.cores} core(s), {memory_gib:.1f} GiB: {machine.workers} worker(s)")
    click.echo(f"cache     {machine.cache}")

    speed = measure_render_speed(device)
    click.echo(f"Blender   {speed.blender_version}")
    click.echo(f"device    {speed.device_kind.upper()}: {speed.device_name}")
    click.echo(f"speed     {speed.images_per_second:.0f} images a second in one worker")
    click.echo(f"This machine can render. All of `fine` would take about {speed.preset_minutes:.0f} minutes.")
