"""Runs the parts of a dataset as a Slurm job array, through submitit."""

import contextlib
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthgen.dataset.survey import survey
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import Outcome, conclude, image_bar, inspect_store, run_here
from synthgen.resources import useful_workers

_SHARDS_PER_CORE = 25  # in a task, by default: a few minutes, so that start-up is a small part of it
_MOST_TASKS = 500  # by default; a site's limit on an array is often 1000
_REQUEUES = 1000
_FRUITLESS = 3  # runs in a row that finish no shard
_MEMORY_OPTIONS = {"mem", "mem-per-cpu", "mem-per-gpu"}  # sbatch takes only one of them
_PARENT_BYTES = 1 << 30  # for the process that starts a task's workers
# These name the GPUs of the machine that submits.
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
# These say how to reach the cluster.
_CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# Sites and users give these options a default in the environment, as SBATCH_ACCOUNT and so on.
_DEFAULTED_OPTIONS = ("account", "clusters", "constraint", "partition", "qos", "reservation", "wckey")


@dataclass(frozen=True)
class Slurm:
    partition: str | None = None
    minutes: int = 60  # a task that runs out of time is requeued, and goes on from its last shard
    cpus: int = 4
    gpus: int = 0
    tasks: int | None = None
    logs: Path = Path("slurm-logs")  # must be shared with the nodes
    extra: Mapping[str, Any] = field(default_factory=dict)  # further sbatch options, such as account
    wait: bool = True

    def run(self, order: RenderRequest) -> Outcome:
        try:
            import submitit
        except ImportError as error:
            raise InputError("--on slurm needs submitit: pip install submitit") from error
        if not shutil.which("sbatch"):
            raise InputError("--on slurm: there is no sbatch here. Run it on a login node of the cluster.")
        layout, store = order.layout, order.store
        job = order.job()
        options = self._sbatch_options(order, job)
        cpus = int(options.get("cpus-per-task", self.cpus))
        done = inspect_store(order, job)
        if len(done) == layout.shards:
            return Outcome(0, conclude(order, {}))
        wanted = min(-(-(layout.shards - len(done)) // (_SHARDS_PER_CORE * cpus)), _MOST_TASKS)
        count = min(self.tasks or wanted, layout.shards)
        parts = sorted({shard % count for shard in range(layout.shards) if shard not in done})
        with store.explain_errors("write to"), store.draft("manifest"):
            pass  # better to learn it now than after the queue
        executor = submitit.SlurmExecutor(self.logs.absolute(), max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="synthgen",
            time=self.minutes,
            array_parallelism=len(parts),
            signal_delay_s=10,
            additional_parameters=options,
            # In Slurm 22.05 to 23.02, srun does not inherit this from sbatch, and gives the task one core.
            srun_args=[f"--cpus-per-task={cpus}"] if "cpus-per-task" in options else [],
        )
        try:
            with _submission_environment(options):
                jobs = executor.map_array(_Part(), [order.share(part, count) for part in parts])
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from error
        array = jobs[0].job_id.partition("_")[0]
        print(f"Submitted Slurm job {array} with {len(jobs)} task(s). Its logs go to {self.logs}.", file=sys.stderr)
        if not self.wait:
            return Outcome(0, layout.shards - len(done))
        before, began = layout.images(done), time.monotonic()
        try:
            with image_bar(before, layout.n * layout.views, order.progress) as bar:
                while states := _states(array):
                    bar.set_postfix_str(", ".join(f"{states.count(s)} {s}" for s in sorted(set(states))), False)
                    with contextlib.suppress(SynthgenError):  # a hiccup of the storage is no reason to stop
                        bar.update(layout.images(survey(store, layout).done) - bar.n)
                    time.sleep(min(1 + (time.monotonic() - began) / 60, 30))
        except (KeyboardInterrupt, SystemExit):
            _call("scancel", "--signal=KILL", "--full", array)
            _call("scancel", array)
            raise
        try:
            return Outcome(layout.n * layout.views - before, conclude(order, {}))
        except RenderError as error:
            logs = [task.paths.stderr for task in jobs if task.paths.stderr.exists()]
            said = [text[text.rindex("Error: ") :] for log in logs if "Error: " in (text := log.read_text())]
            raise RenderError(f"{error}\nSee {self.logs}. {said[0][:1500] if said else ''}") from None

    def _sbatch_options(self, order: RenderRequest, job: Job) -> dict[str, Any]:
        """By sbatch's long names. Those in `extra` replace ours, and any of ours that they would conflict with."""
        options = {key.replace("_", "-"): value for key, value in self.extra.items()}
        if self.partition:
            options.setdefault("partition", self.partition)
        if self.gpus:
            options.setdefault("gres", f"gpu:{self.gpus}")
        if "cpus-per-gpu" in options:
            cpus = _count(options, "cpus-per-gpu") * max(self.gpus, 1)
        else:
            options.setdefault("cpus-per-task", self.cpus)
            cpus = _count(options, "cpus-per-task")
        if not options.keys() & _MEMORY_OPTIONS:
            workers = order.workers or useful_workers(order.engine, order.device, cpus, self.gpus)
            needed = workers * order.worker_bytes(job.world) + _PARENT_BYTES
            options["mem"] = f"{math.ceil(needed / 2**30)}G"
        return {"requeue": True} | options


def _count(options: Mapping[str, Any], key: str) -> int:
    if not str(options[key]).isdecimal() or not int(options[key]):
        raise InputError(f"--sbatch {key}={options[key]}: expected a whole number, 1 or more.")
    return int(options[key])


@contextlib.contextmanager
def _submission_environment(options: Mapping[str, Any]) -> Iterator[None]:
    """Hides the variables of an allocation that we are inside, which the new job would take for its own.

    submitit also hides those that are the site's or the user's settings, so they are put back. A variable overrules
    the batch script, so a default comes back only if its option was not given.
    """
    import submitit

    defaults = [f"SBATCH_{option.upper()}" for option in _DEFAULTED_OPTIONS if option not in options]
    kept = {name: os.environ[name] for name in (*_CLUSTER_VARIABLES, *defaults) if name in os.environ}
    with submitit.helpers.clean_env(extra_names=_GPU_VARIABLES):
        os.environ.update(kept)
        yield


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    """Run squeue or scancel without the user's default filters, which could hide our job or keep it listed."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def _states(array: str) -> list[str]:
    """Of the array's unfinished tasks. squeue is asked, since sacct fails where there is no accounting."""
    result = _call("squeue", "-hr", "-j", array, "-o", "%T")
    if result.returncode and "Invalid job id" not in result.stderr:
        return ["unknown"]  # a busy controller times out now and then
    return result.stdout.lower().split()


class _Part:
    """One task of the array. Having `checkpoint` makes submitit requeue it when it is pre-empted or timed out."""

    _done = _fruitless = 0  # pickled with it, from one run to the next

    def __call__(self, order: RenderRequest) -> None:
        try:
            run_here(order)
        except SynthgenError as error:
            sys.exit(f"Error: {error}")

    def checkpoint(self, order: RenderRequest) -> Any:
        import submitit

        done = len(survey(order.store, order.layout).done.keys() & order.shards)
        self._done, self._fruitless = done, 0 if done > self._done else self._fruitless + 1
        if self._fruitless >= _FRUITLESS:
            print("Error: no shard fits in a task's time. Raise --time, or lower --shard-size.", file=sys.stderr)
            return None
        return submitit.helpers.DelayedSubmission(self, order)
