"""Times opening, planning and resuming on stand-in datasets, and two workers against one.

A stand-in's shards are links to one real shard. Exits with 1 if 600,000 samples take a second to open, or two
workers give less than 1.8 times one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from synthgen.dataset.layout import SPLITS, Receipt, tar_name

RENDER = ["-m", "synthgen", "render", "--task", "fine"]
REAL_IMAGES = 6000
SHARD_SIZE = 1000  # The default of `synthgen render`.
STAND_IN_SIZES = (600_000, 30_000_000)
MAX_OPEN_SECONDS = 1  # For the first stand-in.
MIN_SPEED_UP = 1.8  # Of two workers over one.


def time_python(*arguments: object) -> float:
    """Return the seconds that a new Python process takes, imports included."""
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def make_stand_in(real: Path, out: Path, n: int) -> None:
    """Make a dataset of `n` scenes whose shards are all hard links to the first shard of `real`."""
    receipt = Receipt.parse(min(os.listdir(real / "receipts")))
    if receipt is None:
        raise click.ClickException(f"The first file in {real / 'receipts'} is not a receipt.")
    for folder in (*SPLITS, "receipts"):
        (out / folder).mkdir(parents=True)
    manifest = json.loads((real / "manifest.json").read_text())
    (out / "manifest.json").write_text(json.dumps(manifest | {"n": n}))
    for shard in range(n // SHARD_SIZE):
        shard_receipt = replace(receipt, shard=shard, stop=SHARD_SIZE * (shard + 1))
        os.link(real / receipt.name, out / shard_receipt.name)
        for split in SPLITS:
            os.link(real / tar_name(split, 0), out / tar_name(split, shard))


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_python(*RENDER, "--n", 1, "--out", folder / "warm")  # fills the cache of meshes and textures
        one_worker = time_python(*RENDER, "--n", REAL_IMAGES, "--workers", 1, "--out", folder / "1")
        two_workers = time_python(*RENDER, "--n", REAL_IMAGES, "--workers", 2, "--out", folder / "2")
        speed_up = one_worker / two_workers
        print(f"{REAL_IMAGES:,} images: {one_worker:.1f} s with one worker,", end=" ")
        print(f"{two_workers:.1f} s with two: {speed_up:.2f}x")

        open_seconds = []
        for n in STAND_IN_SIZES:
            out = folder / str(n)
            make_stand_in(folder / "1", out, n)
            open_seconds.append(time_python("-c", f"import synthgen; synthgen.Dataset({str(out)!r})[-1]"))
            status = time_python("-m", "synthgen", "status", out)
            resume = time_python(*RENDER, "--n", n + 1, "--out", out)
            print(f"{n:>10,} samples: open and read one {open_seconds[-1]:.2f} s,", end=" ")
            print(f"status {status:.2f} s, add one {resume:.1f} s")
    sys.exit(open_seconds[0] >= MAX_OPEN_SECONDS or speed_up < MIN_SPEED_UP)


if __name__ == "__main__":
    main()
