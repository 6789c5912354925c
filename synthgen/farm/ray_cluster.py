"""Runs a dataset's shards as Ray tasks. The nodes need synthgen, but none of the user's files."""

import contextlib
import functools
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from synthgen.dataset.layout import SPLITS, Receipt, draft_label, tar_name
from synthgen.dataset.writer import publish_shard
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job, libraries, versions
from synthgen.farm.pace import WORKER_START_S
from synthgen.farm.placement import workers_on
from synthgen.farm.ray_node import Assignment, JobBundle, NodeResult, run_task
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import DatasetClaimer, Outcome, finish_run, image_progress_bar, prepare_store
from synthgen.farm.shard_queue import ShardQueue
from synthgen.farm.tasks import JoinPieces, RenderPiece, ShardTask
from synthgen.files import cache_folder

_MAX_RETRIES = 10  # For a task whose node is lost. That is rarely the task's fault, so the limit is generous.
_TASKS_PER_WORKER = 2  # One runs while one waits, so that no core idles and an autoscaler sees demand.
_POLL_INTERVAL_S = 0.5  # How often the cluster's size is read again while no task finishes.
_MIN_GPU_SHARE = 0.01
_GIB = 2**30


@dataclass(frozen=True)
class Ray:
    """A Ray cluster to render on. Pass it to `render_dataset` as `on`."""

    address: str | None = None  # By default it is RAY_ADDRESS, a cluster that runs here, or else a new local one.
    gpus: float = 0  # For each worker. With 0, the workers share whatever GPUs the cluster has.

    def run(self, request: RenderRequest) -> Outcome:
        """Render the shards that the dataset lacks, and wait for them."""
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
        workload = request.workload
        worker_bytes = workload.worker_bytes(job.world)
        gpus = self.gpus or default_gpus(job.device, ray.cluster_resources())
        if not gpus:
            job = replace(job, device="cpu")  # Otherwise every core's worker would draw on a GPU that is not ours.
        bundle = _upload_job(job, request.timeout_s)
        as_remote = ray.remote(
            num_cpus=1,
            num_gpus=gpus,
            memory=_memory_to_reserve(worker_bytes, gpus),
            num_returns=2,
            max_retries=_MAX_RETRIES,
            max_calls=0,  # This keeps a process, and its Blender, from one task to the next, even with a GPU.
        )
        remote_task = as_remote(run_task)

        with image_progress_bar(layout.images(done_shards), layout.n * layout.views, request.progress) as bar:
            claimer = DatasetClaimer(request, job, bar, f"{_cluster_workers(0)} cores of a Ray cluster")
            first_reference, _ = remote_task.remote(bundle, None)
            first = _fetch_result(first_reference)
            claimer.on_device(first.device)
            if gpus and not self.gpus:
                gpus = gpu_share(first, job.engine, worker_bytes)
            submit = functools.partial(remote_task.options(num_gpus=gpus).remote, bundle)

            pending_shards = [shard for shard in range(layout.shards) if shard not in done_shards]
            # A task may have to start a worker, so a piece must be worth that.
            queue = ShardQueue(store, layout, pending_shards, workload.pace, WORKER_START_S)
            with store.explain_errors("write to"), store.draft("manifest") as marker:

                def submit_task(task: ShardTask, piece_references: list[Any]) -> list[Any]:
                    return submit(Assignment(task, first.device, str(marker.name)), *piece_references)

                _run_queue(request, queue, gpus, submit_task, claimer, bar)
        return queue.failures


def default_gpus(device: str, cluster_resources: Mapping[str, float]) -> float:
    """Return the GPUs to reserve for a job's first task, if the user has not said: one, if the cluster has any."""
    has_gpus = cluster_resources.get("GPU", 0) >= 1
    if device == "gpu" and not has_gpus:
        raise InputError("--device gpu: this Ray cluster has no GPU.")
    return 1 if has_gpus and device != "cpu" else 0


def gpu_share(first: NodeResult, engine: str, worker_bytes: int) -> float:
    """Return the share of a GPU to reserve for each task, from what the job's first task found on its own."""
    if first.device.kind != "gpu":
        return _MIN_GPU_SHARE  # Blender cannot use this GPU, so only the cores limit the tasks.
    room = [workers_on(gpu, engine, worker_bytes) for gpu in first.gpus.given]
    return max(1 / max([*room, 1]), _MIN_GPU_SHARE)


def _memory_to_reserve(needed_bytes: int, gpus: float) -> int:
    """Return the bytes to reserve for a task. Ray would wait for ever for more than any node has."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    usable_nodes = [node for node in nodes if node.get("CPU", 0) >= 1 and node.get("GPU", 0) >= gpus]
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


def _cluster_workers(gpus: float) -> int:
    """Return how many tasks the cluster can run at once, if each takes this many GPUs."""
    import ray

    resources = ray.cluster_resources()
    cores = resources.get("CPU", 0)
    return int(min(cores, resources.get("GPU", 0) / gpus) if gpus else cores)


def _upload_job(job: Job, timeout_s: float) -> JobBundle:
    """Put the job and its cached pictures into Ray's object store."""
    import ray

    world = job.world
    picture_names = world.textures.files + world.backgrounds.names + world.panoramas.names
    pictures = {name: (cache_folder() / name).read_bytes() for name in picture_names}
    return JobBundle(
        job_id=uuid.uuid4().hex,
        timeout_s=timeout_s,
        versions=versions() | libraries(),
        pictures_ref=ray.put(pictures),
        pickled_job_ref=ray.put(pickle.dumps(job)),
    )


def _run_queue(
    request: RenderRequest,
    queue: ShardQueue,
    gpus: float,
    submit: Callable[[ShardTask, list[Any]], list[Any]],
    claimer: DatasetClaimer,
    bar: tqdm,
) -> None:
    """Keep the cluster busy until the queue is empty or hopeless."""
    import ray

    running: dict[Any, ShardTask] = {}  # By the reference to its result.
    piece_references: dict[int, Any] = {}  # To each piece's content, by its first scene.
    done_images = bar.n
    try:
        while (queue or running) and not queue.is_hopeless:
            workers = request.workers or max(_cluster_workers(gpus), 1)
            max_running = request.workers or _TASKS_PER_WORKER * workers
            while queue and len(running) < max_running:
                # Running tasks report no progress, so they count as half done.
                task = queue.take(workers, sum(len(other.scenes) for other in running.values()) // 2)
                is_join = isinstance(task, JoinPieces)
                inputs = [piece_references.pop(start) for start in task.piece_starts] if is_join else []
                reference, piece_reference = submit(task, inputs)
                running[reference] = task
                if isinstance(task, RenderPiece):
                    piece_references[task.scenes.start] = piece_reference

            finished, _ = ray.wait(list(running), timeout=_POLL_INTERVAL_S)
            for reference in finished:
                task = running.pop(reference)
                result = _fetch_result(reference)
                claimer.on_device(result.device)
                if result.files:
                    _store_returned_shard(request, result.files)
                if result.failure:
                    queue.give_up(task, result.failure)
                else:
                    queue.finish(task, result.answer)
                bar.update(done_images + queue.finished_images - bar.n)
    finally:
        for reference in running:
            ray.cancel(reference, force=True)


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
