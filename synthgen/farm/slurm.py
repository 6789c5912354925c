"""Runs the parts of a dataset as a Slurm job array, through submitit."""

import contextlib
import math
import shutil
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthgen.dataset.survey import survey
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import Outcome, finish_run, image_progress_bar, prepare_store, render_locally
from synthgen.farm.slurm_commands import cancel_array, submission_environment, unfinished_task_states

_DEFAULT_TASK_S = 200  # A few minutes, so that start-up is a small part of a task.
_DEFAULT_MAX_TASKS = 500  # A site's limit on an array is often 1000.
_MAX_REQUEUES = 1000  # In effect there is no limit, since the next constant stops a task that gets nowhere.
_MAX_RUNS_WITHOUT_PROGRESS = 3  # In a row. One such run may only have been pre-empted early.
_TIMEOUT_NOTICE_S = 10  # A task is signalled this long before its time ends, so that it can requeue itself.

_GIB = 2**30
_PARENT_PROCESS_BYTES = _GIB  # For the process that starts a task's workers.
_MEMORY_OPTIONS = {"mem", "mem-per-cpu", "mem-per-gpu"}  # sbatch takes only one of them.

# A short job is followed closely, and a long one spares the controller and the storage.
_MIN_POLL_INTERVAL_S = 1
_MAX_POLL_INTERVAL_S = 30
_POLL_BACKOFF_S = 60  # The interval grows by a second in each this many seconds of waiting.

_ERROR_PREFIX = "Error: "  # A task's error is found in its log by this.
_MAX_QUOTED_CHARACTERS = 1500  # Of that error: about one screen.


@dataclass(frozen=True)
class Slurm:
    """A Slurm cluster to render on. Pass it to `render_dataset` as `on`."""

    partition: str | None = None
    minutes: int = 60  # A task that runs out of time is requeued, and goes on from its last shard.
    cpus: int = 4  # For each task.
    gpus: int = 0  # For each task.
    tasks: int | None = None  # The size of the array. By default it follows the amount of work.
    logs: Path = Path("slurm-logs")  # It must be shared with the nodes.
    extra: Mapping[str, Any] = field(default_factory=dict)  # Further sbatch options, such as `account`.
    wait: bool = True  # If it is false, `run` returns as soon as the array is submitted.

    def run(self, request: RenderRequest) -> Outcome:
        """Submit a job array for the shards that the dataset lacks, and wait for it unless `wait` is false."""
        _require_slurm()
        layout = request.layout
        job = request.load_job()
        options = self._sbatch_options(request, job)
        cpus = int(options.get("cpus-per-task", self.cpus))
        done_shards = prepare_store(request, job)
        if len(done_shards) == layout.shards:
            return Outcome(rendered=0, missing=finish_run(request, {}))

        parts = self._split_into_parts(request, done_shards, cpus)
        with request.store.explain_errors("write to"), request.store.draft("manifest"):
            pass  # It is better to learn now than after the queue that the store cannot be written to.
        tasks = self._submit(parts, options, cpus)
        array_id = tasks[0].job_id.partition("_")[0]
        print(f"Submitted Slurm job {array_id} with {len(tasks)} task(s). Its logs go to {self.logs}.", file=sys.stderr)
        if not self.wait:
            return Outcome(rendered=0, missing=layout.shards - len(done_shards))

        done_images = layout.images(done_shards)
        try:
            _wait_for_array(array_id, request, done_images)
        except (KeyboardInterrupt, SystemExit):
            cancel_array(array_id)
            raise
        try:
            missing = finish_run(request, {})
        except RenderError as error:
            raise RenderError(f"{error}\nSee {self.logs}. {_first_logged_error(tasks)}") from None
        return Outcome(rendered=layout.n * layout.views - done_images, missing=missing)

    def _sbatch_options(self, request: RenderRequest, job: Job) -> dict[str, Any]:
        """Return sbatch's options by their long names. Those in `extra` replace ours, and any that conflict."""
        options = {key.replace("_", "-"): value for key, value in self.extra.items()}
        if self.partition:
            options.setdefault("partition", self.partition)
        if self.gpus:
            options.setdefault("gres", f"gpu:{self.gpus}")
        if "cpus-per-gpu" in options:
            cpus = _positive_integer(options, "cpus-per-gpu") * max(self.gpus, 1)
        else:
            options.setdefault("cpus-per-task", self.cpus)
            cpus = _positive_integer(options, "cpus-per-task")
        if _MEMORY_OPTIONS.isdisjoint(options):
            # In Cycles, one worker keeps a GPU busy.
            is_bound_by_gpus = request.engine == "cycles" and request.device != "cpu" and self.gpus > 0
            workers = request.workers or (min(cpus, self.gpus) if is_bound_by_gpus else cpus)
            needed_bytes = workers * request.workload.worker_bytes(job.world) + _PARENT_PROCESS_BYTES
            options["mem"] = f"{math.ceil(needed_bytes / _GIB)}G"
        return {"requeue": True} | options

    def _split_into_parts(self, request: RenderRequest, done_shards: set[int], cpus: int) -> list[RenderRequest]:
        """Return one request for each task of the array. Parts whose shards are all done are left out."""
        shard_count = request.layout.shards
        pending_shards = [shard for shard in range(shard_count) if shard not in done_shards]
        scenes_per_task = request.workload.pace.scenes_in(_DEFAULT_TASK_S * cpus)
        pending_scenes = len(pending_shards) * request.shard_size
        default_count = min(math.ceil(pending_scenes / scenes_per_task), _DEFAULT_MAX_TASKS)
        part_count = min(self.tasks or default_count, shard_count)
        pending_parts = sorted({shard % part_count for shard in pending_shards})
        return [request.with_part(part_index, part_count) for part_index in pending_parts]

    def _submit(self, parts: list[RenderRequest], options: dict[str, Any], cpus: int) -> list[Any]:
        """Submit the job array, and return submitit's handle on each of its tasks."""
        import submitit

        executor = submitit.SlurmExecutor(self.logs.absolute(), max_num_timeout=_MAX_REQUEUES)
        executor.update_parameters(
            job_name="synthgen",
            time=self.minutes,
            array_parallelism=len(parts),
            signal_delay_s=_TIMEOUT_NOTICE_S,
            additional_parameters=options,
            # In Slurm 22.05 to 23.02, srun does not inherit this from sbatch, and gives the task one core.
            srun_args=[f"--cpus-per-task={cpus}"] if "cpus-per-task" in options else [],
        )
        try:
            with submission_environment(options):
                return executor.map_array(_ArrayTask(), parts)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from error


class _ArrayTask:
    """One task of the array. Having `checkpoint` makes submitit requeue it when it is pre-empted or timed out."""

    def __init__(self) -> None:
        # These are pickled with the task, from one run to the next.
        self._done_count = 0
        self._runs_without_progress = 0

    def __call__(self, request: RenderRequest) -> None:
        try:
            render_locally(request)
        except SynthgenError as error:
            sys.exit(f"{_ERROR_PREFIX}{error}")

    def checkpoint(self, request: RenderRequest) -> Any:
        """Return the call to requeue, or None to give up because run after run finishes no shard."""
        import submitit

        done_shards = survey(request.store, request.layout).done
        done_count = sum(shard in done_shards for shard in request.shards)
        if done_count > self._done_count:
            self._runs_without_progress = 0
        else:
            self._runs_without_progress += 1
        self._done_count = done_count
        if self._runs_without_progress >= _MAX_RUNS_WITHOUT_PROGRESS:
            message = "no shard fits in a task's time. Raise --time, or lower --shard-size."
            print(f"{_ERROR_PREFIX}{message}", file=sys.stderr)
            return None
        return submitit.helpers.DelayedSubmission(self, request)


def _require_slurm() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError as error:
        raise InputError("--on slurm needs submitit: pip install submitit") from error
    if not shutil.which("sbatch"):
        raise InputError("--on slurm: there is no sbatch here. Run it on a login node of the cluster.")


def _positive_integer(options: Mapping[str, Any], key: str) -> int:
    value = options[key]
    if not str(value).isdecimal() or int(value) == 0:
        raise InputError(f"--sbatch {key}={value}: expected a whole number, 1 or more.")
    return int(value)


def _wait_for_array(array_id: str, request: RenderRequest, done_images: int) -> None:
    """Show the tasks' states and the dataset's progress, until no task is left in the queue."""
    layout = request.layout
    start_time = time.monotonic()
    with image_progress_bar(done_images, layout.n * layout.views, request.progress) as bar:
        while states := unfinished_task_states(array_id):
            summary = ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
            bar.set_postfix_str(summary, refresh=False)
            with contextlib.suppress(SynthgenError):  # A passing fault of the storage is no reason to stop.
                done_shards = survey(request.store, layout).done
                bar.update(layout.images(done_shards) - bar.n)
            waited_s = time.monotonic() - start_time
            time.sleep(min(_MIN_POLL_INTERVAL_S + waited_s / _POLL_BACKOFF_S, _MAX_POLL_INTERVAL_S))


def _first_logged_error(tasks: list[Any]) -> str:
    """Return the last error of the first task that logged one, or an empty string."""
    for task in tasks:
        log = task.paths.stderr
        if not log.exists():
            continue
        text = log.read_text()
        if _ERROR_PREFIX in text:
            start = text.rindex(_ERROR_PREFIX)
            return text[start : start + _MAX_QUOTED_CHARACTERS]
    return ""
