"""Runs the parts of a dataset as a Slurm job array, through submitit."""

import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthgen.dataset.survey import survey
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.order import Order
from synthgen.farm.run import Outcome, conclude, image_bar, inspect_store, run_here

_SHARDS_PER_CORE = 25  # in a task, by default: a few minutes, so that start-up is a small part of it
_MOST_TASKS = 500  # by default; a site's limit on an array is often 1000
_REQUEUES = 1000
_FRUITLESS = 3  # runs in a row that finish no shard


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

    def run(self, order: Order) -> Outcome:
        try:
            import submitit
        except ImportError as error:
            raise InputError("--on slurm needs submitit: pip install submitit") from error
        if not shutil.which("sbatch"):
            raise InputError("--on slurm: there is no sbatch here. Run it on a login node of the cluster.")
        layout, store = order.layout, order.store
        done = inspect_store(order, order.job())
        if len(done) == layout.shards:
            return Outcome(0, conclude(order, {}))
        wanted = min(-(-(layout.shards - len(done)) // (_SHARDS_PER_CORE * self.cpus)), _MOST_TASKS)
        count = min(self.tasks or wanted, layout.shards)
        parts = sorted({shard % count for shard in range(layout.shards) if shard not in done})
        with store.explained("write to"), store.draft("manifest"):
            pass  # better to learn it now than after the queue
        memory = {} if any(key.startswith("mem") for key in self.extra) else {"mem": f"{self.cpus + 1}G"}
        executor = submitit.SlurmExecutor(self.logs.absolute(), max_num_timeout=_REQUEUES)
        executor.update_parameters(
            job_name="synthgen",
            partition=self.partition,
            time=self.minutes,
            cpus_per_task=self.cpus,
            gres=f"gpu:{self.gpus}" if self.gpus else None,
            array_parallelism=len(parts),
            signal_delay_s=10,
            additional_parameters={"requeue": True, **memory, **self.extra},
        )
        try:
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
            subprocess.run(["scancel", "--signal=KILL", "--full", array], check=False, capture_output=True)
            subprocess.run(["scancel", array], check=False, capture_output=True)
            raise
        try:
            return Outcome(layout.n * layout.views - before, conclude(order, {}))
        except RenderError as error:
            logs = [job.paths.stderr for job in jobs if job.paths.stderr.exists()]
            said = [text[text.rindex("Error: ") :] for log in logs if "Error: " in (text := log.read_text())]
            raise RenderError(f"{error}\nSee {self.logs}. {said[0][:1500] if said else ''}") from None


def _states(array: str) -> list[str]:
    """Of the array's unfinished tasks. squeue is asked, since sacct fails where there is no accounting."""
    result = subprocess.run(["squeue", "-hr", "-j", array, "-o", "%T"], capture_output=True, text=True, check=False)
    if result.returncode and "Invalid job id" not in result.stderr:
        return ["unknown"]  # a busy controller times out now and then
    return result.stdout.lower().split()


class _Part:
    """One task of the array. Having `checkpoint` makes submitit requeue it when it is pre-empted or timed out."""

    _done = _fruitless = 0  # pickled with it, from one run to the next

    def __call__(self, order: Order) -> None:
        try:
            run_here(order)
        except SynthgenError as error:
            sys.exit(f"Error: {error}")

    def checkpoint(self, order: Order) -> Any:
        import submitit

        done = len(survey(order.store, order.layout).done.keys() & order.shards)
        self._done, self._fruitless = done, 0 if done > self._done else self._fruitless + 1
        if self._fruitless >= _FRUITLESS:
            print("Error: no shard fits in a task's time. Raise --time, or lower --shard-size.", file=sys.stderr)
            return None
        return submitit.helpers.DelayedSubmission(self, order)
