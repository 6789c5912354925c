"""`synthgen doctor`."""

import platform

import click

import synthgen
from synthgen.cli.options import device_option


@click.command()
@device_option
def doctor(device: str) -> None:
    """Say whether this machine can render, on what and how fast, and check a GPU's images against the CPU's."""
    from synthgen.farm.doctor import describe_machine, measure_render_speed
    from synthgen.farm.self_test import self_test

    machine = describe_machine(device)
    memory_gib = machine.memory_bytes / 2**30
    click.echo(f"synthgen  {synthgen.__version__} on Python {platform.python_version()}")
    click.echo(f"machine   {machine.cores} core(s), {memory_gib:.1f} GiB: {machine.workers} worker(s)")
    for free_bytes in machine.gpu_free_bytes:
        click.echo(f"GPU       {free_bytes / 2**30:.1f} GiB free")
    click.echo(f"cache     {machine.cache}")

    speed = measure_render_speed(device)
    click.echo(f"Blender   {speed.blender_version}")
    click.echo(f"device    {speed.device_kind.upper()}: {speed.device_name}")
    click.echo(f"speed     {speed.images_per_second:.0f} images a second in one worker")
    for name, comparison in self_test(device, has_gpu=speed.device_kind == "gpu"):
        click.echo(f"self-test {name}: {comparison.summary}")
    click.echo(f"This machine can render. All of `fine` would take about {speed.preset_minutes:.0f} minutes.")
