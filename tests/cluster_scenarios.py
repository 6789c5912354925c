"""What test_clusters.py runs inside a loopback cluster: python cluster_scenarios.py NAME FOLDER."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
from helpers import SMALL, refuse, start, wait_for


def job(folder):
    shards = ["--n", 3000, "--shard-size", 100]
    return ["render", *SMALL, *shards, "--robot", folder / "robot/irb120.urdf", "--textures", folder / "photos"]


def slurm(folder):
    """An urgent job pre-empts both tasks halfway."""
    out, options = folder / "out", ["--on", "slurm", "--cpus", 1, "--time", 10, "--logs", folder / "logs"]
    assert "Slurm refused" in refuse(*job(folder), *options, "--out", out, "--partition", "absent")
    process = start(*job(folder), *options, "--out", out, "--partition", "spare", "--tasks", 2)
    wait_for(lambda: list(out.glob("receipts/*")) or process.poll() is not None)
    subprocess.run(["srun", "--partition=urgent", "--cpus-per-task=2", "--mem=10", "true"], check=True)
    assert len(list(out.glob("receipts/*"))) < 30, "the pre-emption came too late"
    assert process.wait(200) == 0, process.stderr.read()
    assert "Restarts=1" in subprocess.check_output(["scontrol", "show", "job"], text=True)


def ray(folder):
    """The second node sees none of the user's files, renders some shards, and is then lost."""
    out, node = folder / "out", psutil.Process(int(os.environ["SECOND_NODE"]))
    process, seen = start(*job(folder), "--out", out, "--on", "ray"), set()

    def shards_begun_there():
        for child in node.children(recursive=True):
            try:
                seen.update(
                    Path(file.path).name.partition(".")[0] for file in child.open_files() if ".partial" in file.path
                )
            except psutil.Error:
                continue
        return len(seen) >= 3 or process.poll() is not None

    wait_for(shards_begun_there)
    assert process.poll() is None, process.stderr.read()
    assert not list(Path(f"/proc/{node.pid}/root{folder}").iterdir())
    for victim in [node, *node.children(recursive=True)]:
        victim.kill()
    assert process.wait(200) == 0, process.stderr.read()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
