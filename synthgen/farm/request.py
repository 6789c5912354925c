"""A request for a dataset, or for a share of its shards. It is small, and can be sent to another machine."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from synthgen.dataset.layout import MAX_SHARDS, Layout
from synthgen.dataset.manifest import FORMAT_VERSION
from synthgen.dataset.store import Store
from synthgen.errors import InputError
from synthgen.farm.job import Job, make_job
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.render.memory import peak_bytes
from synthgen.resources import default_workers
from synthgen.sampling.world import World
from synthgen.spec.model import MAX_SCENES, Spec


@dataclass(frozen=True)
class RenderRequest:
    spec: Spec
    store: Store
    n: int
    shard_size: int = 1000
    seed: int = 0
    passes: str | Iterable[str] = ()
    engine: str = "raster"
    device: str = "auto"
    workers: int | None = None
    part: tuple[int, int] = (0, 1)
    timeout: float | None = None
    progress: bool = True
    again: frozenset[int] = frozenset()  # shards to render even though they seem to be done
    format_version: int = FORMAT_VERSION  # that of the dataset, where the order adds to an older one

    def __post_init__(self) -> None:
        if not 1 <= self.n <= MAX_SCENES:
            raise InputError(f"--n must be between 1 and {MAX_SCENES:,}, not {self.n}.")
        if self.shard_size < (least := -(-self.n // MAX_SHARDS)):
            raise InputError(f"--shard-size must be at least {least} for {self.n:,} scenes, not {self.shard_size}.")
        if not 0 <= self.part[0] < self.part[1]:
            raise InputError(f"--part {self.part[0]}/{self.part[1]}: parts count from 0, so I must be below N.")

    @property
    def layout(self) -> Layout:
        return Layout(self.n, self.shard_size, self.spec.views, self.spec.validation_every)

    @property
    def shards(self) -> range:
        return range(self.part[0], self.layout.shards, self.part[1])

    @property
    def patience(self) -> float:
        return self.timeout or FRAME_TIMEOUT_S.get(self.engine, 0)

    @property
    def worker_count(self) -> int:
        """How many workers to start on this machine, before the spec's files are loaded."""
        return self.workers_for(None)

    def workers_for(self, world: World | None) -> int:
        return self.workers or default_workers(self.engine, self.device, worker_bytes=self.worker_bytes(world))

    def worker_bytes(self, world: World | None = None) -> int:
        return peak_bytes(self.spec, self.passes, self.engine, world)

    def share(self, part: int, parts: int) -> "RenderRequest":
        return replace(self, part=(part, parts))

    def job(self) -> Job:
        job = make_job(self.spec, self.seed, self.passes, self.engine, self.device)
        world = replace(job.world, strict_randomizers=self.format_version > 1)
        return replace(job, world=world, format_version=self.format_version)
