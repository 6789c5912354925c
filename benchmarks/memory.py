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

MAX_WORKER_MB = 1000
MAX_GROWTH = 1.05  # From the first fifth of the job to the last.


@click.command(help=__doc__)
@click.option("--task", default="fine")
@click.option("--workers")
@click.option("--robot", default="irb120")
@click.option("--n", default=100_000)
@click.option("--out", help="A new folder to keep the dataset in.")
def main(task: str, workers: str | None, robot: str, n: int, out: str | None) -> None:
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as folder:
        command = ["-m", "synthgen", "render", "--task", task, "--robot", robot, "--n", str(n), "--out", folder]
        if workers:
            command += ["--workers", workers]
        job = psutil.Popen([sys.executable, *command], stderr=subprocess.DEVNULL)
        started = time.monotonic()
        sizes_mb = _watch_largest_worker(job)
        seconds = time.monotonic() - started
        stored_bytes = sum(file.stat().st_size for file in Path(folder).rglob("*.tar"))
    count = len(sizes_mb)
    fifths = [max(sizes_mb[i * count // 5 : (i + 1) * count // 5]) for i in range(5)]
    print(f"{n:,} images, {n / seconds:.0f} a second, {stored_bytes / n / 1000:.1f} kB each")
    print("The largest worker in each fifth of the job, MB:", *(f"{size:.0f}" for size in fifths))
    sys.exit(job.returncode or max(fifths) >= MAX_WORKER_MB or fifths[-1] > MAX_GROWTH * fifths[0])


def _watch_largest_worker(job: psutil.Popen) -> list[float]:
    """Return the resident megabytes of the job's largest worker, once a second until the job ends."""
    sizes_mb = []
    while job.poll() is None:
        with contextlib.suppress(psutil.Error, ValueError):  # A worker has just ended, or there is none yet.
            sizes_mb.append(max(worker.memory_info().rss for worker in job.children()) / 1e6)
        time.sleep(1)
    return sizes_mb


if __name__ == "__main__":
    main()
