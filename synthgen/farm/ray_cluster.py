"""Runs a dataset's shards as Ray tasks. The nodes need synthgen, but none of the user's files."""

import contextlib
import functools
import os
import pickle
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from synthgen.dataset.layout import SPLITS, Receipt, draft_label, tar_name
from synthgen.dataset.writer import publish_shard
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job, libraries, versions
from synthgen.farm.local import MAX_CONSECUTIVE_FAILURES
from synthgen.farm.ray_node import JobBundle, NodeResult, ShardAssignment, run_task
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import DatasetClaimer, Outcome, finish_run, image_progress_bar, prepare_store
from synthgen.files import cache_folder

_MAX_RETRIES = 10  # For a task whose node is lost. That is rarely the task's fault, so the limit is generous.
_TASKS_PER_CORE = 2  # One runs while one waits, so that no core idles and an autoscaler sees demand.
_POLL_INTERVAL_S = 0.5  # How often the cluster's size is read again while no task finishes.
_GIB = 2**30


@dataclass(frozen=True)
class Ray:
    """A Ray cluster to render on. Pass it to `render_dataset` as `on`."""

    address: str | None = None  # By default it is RAY_ADDRESS, a cluster that runs here, or else a new local one.
    gpus: float = 0  # For each worker. With 1, each has a GPU of its own.

    def run(self, request: RenderRequest) -> Outcome:
        """Render the shards that the dataset lacks, one task for each, and wait for them."""
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise InputError("--on ray needs Ray: pip install ray") from error
        layout = request.layout
        job = request.load_job()
        done_shards = prepare_store(request, job)
        if len(done_shards) == layout.shards:
            return Outcome(rendered=0, missing=finish_run(request, {}))

        with _connect(self.address):
            if self.gpus > ray.cluster_resources().get("GPU", 0):
                raise InputError(f"--gpus {self.gpus:g}: this Ray cluster has no node with that many GPUs.")
            failures = self._render_shards(request, job, done_shards)
        rendered = layout.n * layout.views - layout.images(done_shards)
        return Outcome(rendered=rendered, missing=finish_run(request, failures))

    def _render_shards(self, request: RenderRequest, job: Job, done_shards: set[int]) -> dict[int, str]:
        """Claim the dataset for the first node's device, and render the other shards. Return why any failed."""
        import ray

        layout = request.layout
        store = request.store
        bundle = _upload_job(job)
        as_remote = ray.remote(
            num_cpus=1,
            num_gpus=self.gpus,
            memory=self._memory_to_reserve(request.worker_bytes(job.world)),
            max_retries=_MAX_RETRIES,
            max_calls=0,  # This keeps a process, and its Blender, from one task to the next, even with a GPU.
        )
        submit = functools.partial(as_remote(run_task).remote, bundle, request.timeout_s)

        with image_progress_bar(layout.images(done_shards), layout.n * layout.views, request.progress) as bar:
            claimer = DatasetClaimer(request, job, bar, f"{_cluster_cores():g} cores of a Ray cluster")
            first_device = _fetch_result(submit(None)).device
            claimer.on_device(first_device)
            with store.explain_errors("write to"), store.draft("manifest") as marker:
                queue = deque(
                    ShardAssignment(store, layout, shard, expected_device=first_device, marker_path=str(marker.name))
                    for shard in range(layout.shards)
                    if shard not in done_shards
                )
                return _run_queue(request, queue, submit, claimer, bar)

    def _memory_to_reserve(self, needed_bytes: int) -> int:
        """Return the bytes to reserve for a task. Ray would wait for ever for more than any node has."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        usable_nodes = [node for node in nodes if node.get("CPU", 0) >= 1 and node.get("GPU", 0) >= self.gpus]
        max_bytes = int(max((node.get("memory", 0) for node in usable_nodes), default=needed_bytes))
        if max_bytes < needed_bytes:
            message = (
                f"A worker may need {needed_bytes / _GIB:.1f} GB, and Ray's largest node has {max_bytes / _GIB:.1f} GB."
            )
            warnings.warn(message, stacklevel=2)
        return min(needed_bytes, max_bytes)


@contextlib.contextmanager
def _connect(address: str | None) -> Iterator[None]:
    """Join the cluster for the length of the block. A connection that the caller has made is used, and left open."""
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address, logging_level="error", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join Ray: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _cluster_cores() -> float:
    import ray

    return ray.cluster_resources().get("CPU", 0)


def _upload_job(job: Job) -> JobBundle:
    """Put the job and its cached pictures into Ray's object store."""
    import ray

    world = job.world
    picture_names = world.textures.names + world.backgrounds.names + world.panoramas.names
    pictures = {name: (cache_folder() / name).read_bytes() for name in picture_names}
    return JobBundle(
        job_id=uuid.uuid4().hex,
        versions=versions() | libraries(),
        pictures_ref=ray.put(pictures),
        pickled_job_ref=ray.put(pickle.dumps(job)),
    )


def _run_queue(
    request: RenderRequest,
    queue: deque[ShardAssignment],
    submit: Callable[[ShardAssignment], Any],
    claimer: DatasetClaimer,
    bar: tqdm,
) -> dict[int, str]:
    """Keep the cluster busy until the queue is empty or too many shards fail in a row. Return why any failed."""
    import ray

    running: dict[Any, int] = {}  # The shard of each task, by the reference to its result.
    failures: dict[int, str] = {}
    consecutive_failures = 0
    try:
        while (queue or running) and consecutive_failures < MAX_CONSECUTIVE_FAILURES:
            # The extra task keeps one waiting even while the cluster has no cores.
            max_running = request.workers or _TASKS_PER_CORE * int(_cluster_cores()) + 1
            while queue and len(running) < max_running:
                assignment = queue.popleft()
                running[submit(assignment)] = assignment.shard

            finished, _ = ray.wait(list(running), timeout=_POLL_INTERVAL_S)
            for reference in finished:
                shard = running.pop(reference)
                result = _fetch_result(reference)
                claimer.on_device(result.device)
                if result.files:
                    _store_returned_shard(request, result.files)
                if result.failures:
                    failures |= result.failures
                    consecutive_failures += 1
                else:
                    consecutive_failures = 0
                    bar.update(request.layout.images([shard]))
    finally:
        for reference in running:
            ray.cancel(reference, force=True)
    return failures


def _fetch_result(reference: Any) -> NodeResult:
    """Wait for a task and return its result. Raise the error that it returned, if it did."""
    import ray

    try:
        result = ray.get(reference)
    except ray.exceptions.RayError as error:
        raise RenderError(f"Ray could not run a task: {error}") from error
    if isinstance(result, SynthgenError):
        raise result
    return result


def _store_returned_shard(request: RenderRequest, files: dict[str, bytes]) -> None:
    """Store the files of a shard from a node that cannot see the dataset's folder."""
    parsed_names = (Receipt.parse(os.path.basename(name)) for name in files)
    receipt = next(parsed for parsed in parsed_names if parsed is not None)
    with contextlib.ExitStack() as stack:
        drafts = {}
        for split in SPLITS:
            archive = files.get(tar_name(split, receipt.shard))
            if archive:
                drafts[split] = stack.enter_context(request.store.draft(draft_label(receipt.shard, receipt.stop)))
                drafts[split].write(archive)
        publish_shard(request.store, request.layout, receipt, drafts, files[receipt.name])
