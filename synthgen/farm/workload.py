"""Sizes a pool of workers for a job: by what this machine can hold, and by how much work there is."""

from collections.abc import Iterable
from functools import cached_property

from synthgen.farm.job import Job
from synthgen.farm.local import Pool
from synthgen.farm.pace import Pace
from synthgen.farm.placement import Machine, Placement, place_workers
from synthgen.render.memory import peak_bytes
from synthgen.sampling.world import World
from synthgen.spec.model import Spec


class Workload:
    """A job's needs. `workers` is the user's choice of their number, if there is one."""

    def __init__(self, spec: Spec, passes: str | Iterable[str], engine: str, device: str, workers: int | None) -> None:
        self.pace = Pace(spec, engine)
        self._spec = spec
        self._passes = passes
        self._engine = engine
        self._device = device
        self._workers = workers

    def worker_bytes(self, world: World | None = None) -> int:
        """Return an estimate of one worker's peak memory. Without `world`, its meshes and textures are left out."""
        return peak_bytes(self._spec, self._passes, self._engine, world)

    def placement(self, world: World | None = None) -> Placement:
        """Return the slots that this machine has for the job's workers."""
        return place_workers(self._machine, self._engine, self._device, self.worker_bytes(world), self._workers)

    def start_pool(self, scene_count: int, timeout_s: float) -> Pool:
        """Start the workers that this many scenes are worth, before the job's files are loaded."""
        return Pool(self._worker_count(scene_count), self.placement(), timeout_s)

    def prepare_pool(self, pool: Pool, scene_count: int, job: Job) -> None:
        """Correct a pool's size for the loaded job, and run the job's pilot while the workers set up their engines."""
        from synthgen.sampling.sampler import run_pilot  # It is slow to import, and the workers are to start first.

        pool.resize(self._worker_count(scene_count), self.placement(job.world))
        for worker in pool.workers:
            pool.send_job(worker, job)
        run_pilot(job.world)

    @cached_property
    def _machine(self) -> Machine:
        """It is described once, since the job's own workers soon take some of the GPUs' free memory."""
        return Machine.here(self._device)

    def _worker_count(self, scene_count: int) -> int:
        if self._workers:
            return min(self._workers, scene_count)
        return self.pace.workers_worth_starting(scene_count)
