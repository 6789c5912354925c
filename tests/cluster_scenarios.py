"""What test_clusters.py runs inside a loopback cluster: python cluster_scenarios.py FOLDER NAME...."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import psutil
from helpers import COMMAND, ROOT, SMALL, SMALL_JOB, contents, invoke, start, wait_for

from synthgen.farm.pace import Pace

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
    """Return the arguments of a job that needs the user's own files, and lasts long enough to be interrupted."""
    shards = ["--n", 1500, "--shard-size", 50]
    return ["render", *SMALL, *shards, "--robot", folder / "robot/irb120.urdf", "--textures", folder / "photos"]


def count_receipts(dataset):
    return len(list(dataset.glob("receipts/*")))


def find_workers(variable):
    """Return this cluster's workers, which are known by a variable that they inherit."""
    workers = []
    for process in psutil.process_iter(["cmdline", "environ"]):
        command_line = process.info["cmdline"] or []
        environment = process.info["environ"] or {}
        if "synthgen.farm.worker_main" in command_line and environment.get(variable) == os.environ[variable]:
            workers.append(process)
    return workers


def queued_jobs():
    """Return the name and the state of each job that Slurm has not finished."""
    return subprocess.check_output(["squeue", "-hr", "-o", "%j %T"], text=True).splitlines()


def slurm(folder):
    """An urgent job pre-empts both tasks halfway."""
    out = folder / "out"
    options = ["--on", "slurm", "--cpus", 1, "--time", 10, "--logs", folder / "logs"]
    assert "Slurm refused" in invoke(*job(folder), *options, "--out", out, "--partition", "absent", status=2)
    process = start(*job(folder), *options, "--out", out, "--partition", "spare", "--tasks", 2)
    wait_for(lambda: count_receipts(out) >= 3 or process.poll() is not None)
    for worker in find_workers("SLURM_CONF"):  # or they may finish in the seconds that Slurm takes to pre-empt them
        worker.suspend()
    subprocess.run(["srun", "--partition=urgent", "--cpus-per-task=2", "--mem=10", "true"], check=True)
    assert count_receipts(out) < 30, "the pre-emption came too late"
    assert process.wait(200) == 0, process.stderr.read()
    assert "Restarts=1" in subprocess.check_output(["scontrol", "show", "job"], text=True)


def slurm_detached(folder):
    """`--detach` returns while the job waits in the queue, and `status` follows it from there to its end."""
    out = folder / "detached"
    # Another job takes both cores, so that ours cannot start until that one is cancelled.
    blocker = ["sbatch", "--parsable", "--cpus-per-task=2", "--mem=10", "--output=/dev/null", "--wrap=sleep 200"]
    blocker_id = subprocess.check_output(blocker, text=True).strip()
    wait_for(lambda: queued_jobs() == ["wrap RUNNING"])

    output = invoke(*SMALL_JOB, "--out", out, "--on", "slurm", "--cpus", 1, "--logs", folder / "logs", "--detach")
    assert "Submitted Slurm job" in output
    assert "still lacks 6 shard(s)" in output
    assert "synthgen PENDING" in queued_jobs()
    assert "no job has begun it yet" in invoke("status", out, status=2)

    # The running job would be half done only for a moment. One shard from this machine gives that state for good.
    invoke(*SMALL_JOB, "--out", out, "--part", "0/6")
    assert invoke("status", out, status=1).startswith("1 of 6 shards")
    assert "synthgen PENDING" in queued_jobs()

    subprocess.run(["scancel", blocker_id], check=True)
    wait_for(lambda: not queued_jobs())
    assert invoke("status", out).startswith("6 of 6 shards, 110 of 110 images")


def slurm_inside_a_job(folder):
    """A job of one CPU, whose memory is given by the CPU, submits a task of two."""
    (folder / "seen.py").write_text(_RECORDER)
    arguments = ["render", *SMALL, "--n", 2, "--out", folder / "nested", "--set", f"randomizers={folder}/seen.py:see"]
    arguments += ["--on", "slurm", "--logs", folder / "logs", "--sbatch", "cpus-per-task=2", "--partition", "spare"]
    outer = ["srun", "--cpus-per-task=1", "--mem-per-cpu=100", "--cpu-bind=none"]
    settings = {"SBATCH_PARTITION": "absent", "SBATCH_ACCOUNT": "lab", "CUDA_VISIBLE_DEVICES": "7"}
    subprocess.run([*outer, *COMMAND, *map(str, arguments), "--detach"], env=os.environ | settings, check=True)
    wait_for(lambda: not queued_jobs())
    assert list((folder / "nested").glob("receipts/*")), [log.read_text() for log in folder.glob("logs/*.err")]

    seen = json.loads((folder / "seen.json").read_text())
    assert "CPUs=2 " in seen["step"], seen["step"]
    assert seen["SLURM_MEM_PER_NODE"] == "3072"
    assert seen["SLURM_JOB_ACCOUNT"] == "lab"
    assert not {"SLURM_MEM_PER_CPU", "CUDA_VISIBLE_DEVICES"} & seen.keys()


def in_pieces_without_a_robot(folder):
    """One shard of bins comes out as on one machine. Ray cuts it into single scenes."""
    parts = shutil.copytree(ROOT / "assets/parts", folder / "parts", dirs_exist_ok=True)
    job = ["render", "--task", "bin", "--objects", min(parts.iterdir()), "--n", 3, *SMALL[2:]]
    invoke(*job, "--out", folder / "bins", "--workers", 1)
    farm = ["--on", "ray"] if "RAY_ADDRESS" in os.environ else ["--on", "slurm", "--cpus", 1, "--logs", folder / "logs"]
    with mock.patch.object(Pace, "scenes_in", return_value=1):
        invoke(*job, "--out", folder / "cut", *farm)
    assert contents(folder / "cut") == contents(folder / "bins")


def ray(folder):
    """The second node sees none of the user's files, renders some shards, and is then lost."""
    out = folder / "out"
    node = psutil.Process(int(os.environ["SECOND_NODE"]))
    process = start(*job(folder), "--out", out, "--on", "ray")

    def finished(count):
        return count_receipts(out) >= count or process.poll() is not None

    def workers_on_the_head():
        return [worker for worker in find_workers("RAY_TMPDIR") if node not in worker.parents()]

    wait_for(lambda: finished(1))
    paused = wait_for(workers_on_the_head)  # or the head may do it all before the second node has started Blender
    for worker in paused:
        worker.suspend()
    goal = count_receipts(out) + 3
    wait_for(lambda: finished(goal))
    assert process.poll() is None, process.stderr.read()
    assert not list(Path(f"/proc/{node.pid}/root{folder}").iterdir())
    for victim in [node, *node.children(recursive=True)]:
        victim.kill()
    for worker in paused:
        worker.resume()
    assert process.wait(200) == 0, process.stderr.read()


if __name__ == "__main__":
    for scenario in sys.argv[2:]:
        globals()[scenario](Path(sys.argv[1]))
