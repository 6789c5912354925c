"""Images a second for the whole command under heavier settings. Exits with 1 if one costs more than it may."""

import sys
import tempfile
from pathlib import Path

import click
from render import time_commands
from steps import markdown

from synthgen.resources import cores

PASSES = ["--passes", "mask,depth"]
LARGE = ["--set", "image={width: 1920, height: 1080}"]
MIN_SHARE_OF_BASELINE = 0.5
# Each workload's options, its images for each core, and the baseline whose rate it is compared with.
WORKLOADS = {
    "`fine`": (["--task", "fine"], 2000, None),
    "`fine`, with mask and depth": (["--task", "fine", *PASSES], 2000, "`fine`"),
    "`fine-robust`": (["--task", "fine-robust"], 2000, "`fine`"),
    "`fine-robust`, with mask and depth": (["--task", "fine-robust", *PASSES], 1000, "`fine-robust`"),
    "`coarse`": (["--task", "coarse"], 2000, None),
    "`coarse-robust`": (["--task", "coarse-robust"], 2000, "`coarse`"),
    "`fine`, with 1,000 textures": (["--task", "fine", "--set", "textures.count=1000"], 2000, "`fine`"),
    "`fine`, at 1920 x 1080": (["--task", "fine", *LARGE], 100, None),
    "`laptop`, with its four passes": (["--task", "laptop"], 150, None),
}


@click.command(help=__doc__)
@click.option("--robot", default="irb120")
def main(robot: str) -> None:
    rates: dict[str, float] = {}
    rows = {}
    targets_met = True
    for name, (options, images_per_core, baseline) in WORKLOADS.items():
        rates[name] = _measure_rate(options, robot, images_per_core)
        comparison = ""
        if baseline:
            share = rates[name] / rates[baseline]
            comparison = f"{share:.0%} of {baseline}"
            targets_met &= share >= MIN_SHARE_OF_BASELINE
        rows[name] = [f"{rates[name]:.0f}", comparison]
    print(markdown(["images a second", ""], rows))
    sys.exit(not targets_met)


def _measure_rate(options: list[str], robot: str, images_per_core: int) -> float:
    """Return the images a second of `synthgen render` with these options."""
    command = ["-m", "synthgen", "render", *options]
    if "laptop" not in options:  # That task has its own model in the robot's place.
        command += ["--robot", robot]
    count = images_per_core * cores()
    shard_size = min(images_per_core, 1000)
    with tempfile.TemporaryDirectory() as folder:
        time_commands([[*command, "--n", 1, "--out", Path(folder, "warm")]])  # fills the cache of meshes and textures
        seconds = time_commands([[*command, "--n", count, "--shard-size", shard_size, "--out", Path(folder, "timed")]])
    return count / seconds


if __name__ == "__main__":
    main()
