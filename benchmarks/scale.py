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


def seconds(*arguments: object) -> float:
    """Of a new Python process, imports included."""
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began


def stand_in(real: Path, out: Path, n: int) -> None:
    receipt = Receipt.parse(min(os.listdir(real / "receipts")))
    for folder in (*SPLITS, "receipts"):
        (out / folder).mkdir(parents=True)
    (out / "manifest.json").write_text(json.dumps(json.loads((real / "manifest.json").read_text()) | {"n": n}))
    for shard in range(n // 1000):
        os.link(real / receipt.name, out / replace(receipt, shard=shard, stop=1000 * (shard + 1)).name)
        for split in SPLITS:
            os.link(real / tar_name(split, 0), out / tar_name(split, shard))


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, opening = Path(scratch), {}
        seconds(*RENDER, "--n", 1, "--out", folder / "warm")
        one, two = (seconds(*RENDER, "--n", 6000, "--workers", count, "--out", folder / str(count)) for count in (1, 2))
        print(f"6,000 images: {one:.1f} s with one worker, {two:.1f} s with two: {one / two:.2f}x")
        for n in (600_000, 30_000_000):
            out = folder / str(n)
            stand_in(folder / "1", out, n)
            opening[n] = seconds("-c", f"import synthgen; synthgen.Dataset({str(out)!r})[-1]")
            status = seconds("-m", "synthgen", "status", out)
            resume = seconds(*RENDER, "--n", n + 1, "--out", out)
            print(
                f"{n:>10,} samples: open and read one {opening[n]:.2f} s, status {status:.2f} s, add one {resume:.1f} s"
            )
    sys.exit(opening[600_000] >= 1 or one / two < 1.8)


if __name__ == "__main__":
    main()
