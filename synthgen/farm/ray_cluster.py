"""Runs a dataset's shards as Ray tasks. The nodes need synthgen, but none of the user's files."""

import contextlib
import os
import pickle
import uuid
import warnings
from collections import deque
from dataclasses import dataclass
from typing import Any

from synthgen.dataset.layout import SPLITS, Receipt, draft_label, tar_name
from synthgen.dataset.writer import publish_shard
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm import ray_node
from synthgen.farm.job import Job, libraries, versions
from synthgen.farm.local import HOPELESS
from synthgen.farm.request import RenderRequest
from synthgen.farm.run import Admission, Outcome, conclude, image_bar, inspect_store
from synthgen.files import cache_folder

_RETRIES = 10  # of a task whose node is lost


@dataclass(frozen=True)
class Ray:
    address: str | None = None  # by default RAY_ADDRESS, a cluster running here, or else a new local one
    gpus: float = 0  # for each worker; 1 gives each its own

    def run(self, order: RenderRequest) -> Outcome:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise InputError("--on ray needs Ray: pip install ray") from error
        job = order.job()
        done = inspect_store(order, job)
        if len(done) == order.layout.shards:
            return Outcome(0, conclude(order, {}))
        ours = not ray.is_initialized()
        try:
            if ours:
                ray.init(self.address, logging_level="error", log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(f"Cannot join Ray: {error}") from error
        try:
            if self.gpus > ray.cluster_resources().get("GPU", 0):
                raise InputError(f"--gpus {self.gpus:g}: this Ray cluster has no node with that many GPUs.")
            pictures = job.world.textures.names + job.world.backgrounds.names + job.world.panoramas.names
            files = ray.put({name: (cache_folder() / name).read_bytes() for name in pictures})
            failures = self._spread(
                order,
                job,
                done,
                ray_node.Parcel(uuid.uuid4().hex, versions() | libraries(), ray.put(pickle.dumps(job)), files),
            )
        finally:
            if ours:
                ray.shutdown()
        return Outcome(order.layout.n * order.layout.views - order.layout.images(done), conclude(order, failures))

    def _memory(self, needed: int) -> int:
        """The bytes to reserve for a task. Ray would wait for ever for more than any node has."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        usable = [node for node in nodes if node.get("CPU", 0) >= 1 and node.get("GPU", 0) >= self.gpus]
        largest = int(max((node.get("memory", 0) for node in usable), default=needed))
        if largest < needed:
            message = f"A worker may need {needed / 2**30:.1f} GB, and Ray's largest node has {largest / 2**30:.1f} GB."
            warnings.warn(message, stacklevel=2)
        return min(needed, largest)

    def _spread(self, order: RenderRequest, job: Job, done: set[int], parcel: ray_node.Parcel) -> dict[int, str]:
        import ray

        layout, store = order.layout, order.store
        # max_calls=0 keeps a process, and its Blender, from one task to the next even with a GPU.
        needs = {"num_cpus": 1, "num_gpus": self.gpus, "memory": self._memory(order.worker_bytes(job.world))}
        task = ray.remote(**needs, max_retries=_RETRIES, max_calls=0)(ray_node.serve)
        queue = deque(shard for shard in range(layout.shards) if shard not in done)
        running: dict[Any, int] = {}
        failures, in_a_row = dict[int, str](), 0

        def result(reference: Any) -> Any:
            try:
                answer = ray.get(reference)
            except ray.exceptions.RayError as error:
                raise RenderError(f"Ray could not run a task: {error}") from error
            if isinstance(answer, SynthgenError):
                raise answer
            return answer

        with image_bar(layout.images(done), layout.n * layout.views, order.progress) as bar:
            admit = Admission(order, job, bar, f"{ray.cluster_resources().get('CPU', 0):g} cores of a Ray cluster")
            first = result(task.remote(parcel, order.patience, None)).device
            admit(first)
            with store.explain_errors("write to"), store.draft("manifest") as marker:
                try:
                    while (queue or running) and in_a_row < HOPELESS:
                        slots = order.workers or 2 * int(ray.cluster_resources().get("CPU", 0)) + 1
                        while queue and len(running) < slots:
                            work = ray_node.Work(store, layout, queue.popleft(), first, str(marker.name))
                            running[task.remote(parcel, order.patience, work)] = work.shard
                        for reference in ray.wait(list(running), timeout=0.5)[0]:
                            shard, answer = running.pop(reference), result(reference)
                            admit(answer.device)
                            if answer.files:
                                _publish(order, answer.files)
                            failures |= answer.failures
                            in_a_row = in_a_row + 1 if answer.failures else 0
                            bar.update(0 if answer.failures else layout.images([shard]))
                finally:
                    for reference in running:
                        ray.cancel(reference, force=True)
        return failures


def _publish(order: RenderRequest, files: dict[str, bytes]) -> None:
    """A shard from a node that cannot see the dataset's folder."""
    receipt = next(found for name in files if (found := Receipt.parse(name.rpartition("/")[2])))
    with contextlib.ExitStack() as stack:
        drafts = {}
        for split in SPLITS:
            if data := files.get(tar_name(split, receipt.shard)):
                drafts[split] = stack.enter_context(order.store.draft(draft_label(receipt.shard, receipt.stop)))
                drafts[split].write(data)
        publish_shard(order.store, order.layout, receipt, drafts, files[receipt.name])
