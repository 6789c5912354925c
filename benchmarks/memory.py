"""Follows the memory of `synthgen render`'s workers through a long job.

Exits with 1 if a worker reaches 1 GB, or grows by 5% between the first fifth of the job and the last.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil


@click.command(help=__doc__)
@click.option("--task", default="fine")
@click.option("--workers")
@click.option("--robot", default="irb120")
@click.option("--n", default=100_000)
@click.option("--out", help="A new folder to keep the dataset in.")
def main(task: str, workers: str | None, robot: str, n: int, out: str | None) -> None:
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as folder:
        command = ["-m", "synthgen", "render", "--task", task, "--robot", robot, "--n", str(n), "--out", folder]
        command += ["--workers", workers] if workers else []
        job, began, sizes = psutil.Popen([sys.executable, *command], stderr=subprocess.DEVNULL), time.monotonic(), []
        while job.poll() is None:
            with contextlib.suppress(psutil.Error, ValueError):
                sizes.append(max(worker.memory_info().rss for worker in job.children()) / 1e6)
            time.sleep(1)
        seconds, stored = time.monotonic() - began, sum(f.stat().st_size for f in Path(folder).rglob("*.tar"))
    fifths = [max(sizes[i * len(sizes) // 5 : (i + 1) * len(sizes) // 5]) for i in range(5)]
    print(f"{n:,} images, {n / seconds:.0f} a second, {stored / n / 1000:.1f} kB each")
    print("The largest worker in each fifth of the job, MB:", *(f"{size:.0f}" for size in fifths))
    sys.exit(job.returncode or max(fifths) >= 1000 or fifths[-1] > 1.05 * fifths[0])


if __name__ == "__main__":
    main()
