"""What test_clusters.py runs inside a loopback cluster: python cluster_scenarios.py NAME FOLDER."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
from helpers import COMMAND, SMALL, refuse, start, wait_for

# A randomizer that writes down what Slurm gave the process that runs it.
_RECORDER = """
import json, os, pathlib, subprocess

def see(*arguments):
    step = os.environ["SLURM_JOB_ID"] + "." + os.environ["SLURM_STEP_ID"]
    shown = subprocess.check_output(["scontrol", "show", "step", step], text=True)
    given = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_", "CUDA_"))}
    pathlib.Path(__file__).with_suffix(".json").write_text(json.dumps(given | {"step": shown}))
"""


def job(folder):
    shards = ["--n", 1500, "--shard-size", 50]
    return ["render", *SMALL, *shards, "--robot", folder / "robot/irb120.urdf", "--textures", folder / "photos"]


def workers(variable):
    """This cluster's workers, known by a variable that they inherit."""
    ours = [p for p in psutil.process_iter(["cmdline", "environ"]) if p.info["cmdline"] and p.info["environ"]]
    ours = [p for p in ours if p.info["environ"].get(variable) == os.environ[variable]]
    return [p for p in ours if "synthgen.farm.worker_main" in p.info["cmdline"]]


def slurm(folder):
    """An urgent job pre-empts both tasks halfway."""
    out, options = folder / "out", ["--on", "slurm", "--cpus", 1, "--time", 10, "--logs", folder / "logs"]
    assert "Slurm refused" in refuse(*job(folder), *options, "--out", out, "--partition", "absent")
    process = start(*job(folder), *options, "--out", out, "--partition", "spare", "--tasks", 2)
    wait_for(lambda: len(list(out.glob("receipts/*"))) >= 3 or process.poll() is not None)
    for worker in workers("SLURM_CONF"):  # or they may finish in the seconds that Slurm takes to pre-empt them
        worker.suspend()
    subprocess.run(["srun", "--partition=urgent", "--cpus-per-task=2", "--mem=10", "true"], check=True)
    assert len(list(out.glob("receipts/*"))) < 30, "the pre-emption came too late"
    assert process.wait(200) == 0, process.stderr.read()
    assert "Restarts=1" in subprocess.check_output(["scontrol", "show", "job"], text=True)


def slurm_inside_a_job(folder):
    """A job of one CPU, whose memory is given by the CPU, submits a task of two."""
    (folder / "seen.py").write_text(_RECORDER)
    arguments = ["render", *SMALL, "--n", 2, "--out", folder / "nested", "--set", f"randomizers={folder}/seen.py:see"]
    arguments += ["--on", "slurm", "--logs", folder / "logs", "--sbatch", "cpus-per-task=2", "--partition", "spare"]
    outer = ["srun", "--cpus-per-task=1", "--mem-per-cpu=100", "--cpu-bind=none"]
    settings = {"SBATCH_PARTITION": "absent", "SBATCH_ACCOUNT": "lab", "CUDA_VISIBLE_DEVICES": "7"}
    subprocess.run([*outer, *COMMAND, *map(str, arguments), "--detach"], env=os.environ | settings, check=True)
    wait_for(lambda: not subprocess.check_output(["squeue", "-h"]))
    assert list((folder / "nested").glob("receipts/*")), [log.read_text() for log in folder.glob("logs/*.err")]

    seen = json.loads((folder / "seen.json").read_text())
    assert "CPUs=2 " in seen["step"], seen["step"]
    assert seen["SLURM_MEM_PER_NODE"] == "3072"
    assert seen["SLURM_JOB_ACCOUNT"] == "lab"
    assert not {"SLURM_MEM_PER_CPU", "CUDA_VISIBLE_DEVICES"} & seen.keys()


def ray(folder):
    """The second node sees none of the user's files, renders some shards, and is then lost."""
    out, node = folder / "out", psutil.Process(int(os.environ["SECOND_NODE"]))
    process = start(*job(folder), "--out", out, "--on", "ray")

    def finished(count):
        return len(list(out.glob("receipts/*"))) >= count or process.poll() is not None

    def workers_on_the_head():
        return [p for p in workers("RAY_TMPDIR") if node not in p.parents()]

    wait_for(lambda: finished(1))
    paused = wait_for(workers_on_the_head)  # or the head may do it all before the second node has started Blender
    for worker in paused:
        worker.suspend()
    goal = len(list(out.glob("receipts/*"))) + 3
    wait_for(lambda: finished(goal))
    assert process.poll() is None, process.stderr.read()
    assert not list(Path(f"/proc/{node.pid}/root{folder}").iterdir())
    for victim in [node, *node.children(recursive=True)]:
        victim.kill()
    for worker in paused:
        worker.resume()
    assert process.wait(200) == 0, process.stderr.read()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
