"""Images a second for the whole command under heavier settings. Exits with 1 if one costs more than it may."""

import sys
import tempfile
from pathlib import Path

import click
from render import timed
from steps import markdown

from synthgen.resources import cores

PASSES = ["--passes", "mask,depth"]
LARGE = ["--set", "image={width: 1920, height: 1080}"]
# Each one's options, its images for each core, and the workload of whose rate it must keep half.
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
    rates, rows, met = {}, {}, True
    for name, (options, count, base) in WORKLOADS.items():
        command = ["-m", "synthgen", "render", *options, *["--robot", robot] * ("laptop" not in options), "--n"]
        with tempfile.TemporaryDirectory() as folder:
            timed([[*command, 1, "--out", Path(folder, "warm")]])  # fills the cache of meshes and textures
            job = [*command, count * cores(), "--shard-size", min(count, 1000), "--out", Path(folder, "timed")]
            rates[name] = count * cores() / timed([job])
        rows[name] = [f"{rates[name]:.0f}", f"{rates[name] / rates[base]:.0%} of {base}" if base else ""]
        met &= not base or rates[name] >= rates[base] / 2
    print(markdown(["images a second", ""], rows))
    sys.exit(not met)


if __name__ == "__main__":
    main()
