"""A request for a dataset, or for a part of its shards. It is small, and can be sent to another machine."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from synthgen.dataset.layout import MAX_SHARDS, Layout
from synthgen.dataset.manifest import FORMAT_VERSION
from synthgen.dataset.store import Store
from synthgen.errors import InputError
from synthgen.farm.job import Job, make_job
from synthgen.farm.workload import Workload
from synthgen.render.engines import FRAME_TIMEOUT_S
from synthgen.spec.model import MAX_SCENES, Spec


@dataclass(frozen=True)
class RenderRequest:
    """The arguments of `render_dataset`, which describes them. Unlike a `Job`, it holds no meshes or textures."""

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
    shards_to_repair: frozenset[int] = frozenset()  # These are rendered even if they seem to be done.
    format_version: int = FORMAT_VERSION  # A request that adds to an older dataset has that dataset's.

    def __post_init__(self) -> None:
        if not 1 <= self.n <= MAX_SCENES:
            raise InputError(f"--n must be between 1 and {MAX_SCENES:,}, not {self.n}.")
        min_shard_size = math.ceil(self.n / MAX_SHARDS)
        if self.shard_size < min_shard_size:
            raise InputError(
                f"--shard-size must be at least {min_shard_size} for {self.n:,} scenes, not {self.shard_size}."
            )
        part_index, part_count = self.part
        if not 0 <= part_index < part_count:
            raise InputError(f"--part {part_index}/{part_count}: parts count from 0, so I must be below N.")

    @property
    def layout(self) -> Layout:
        """How the whole dataset is divided into shards and splits."""
        return Layout(self.n, self.shard_size, self.spec.views, self.spec.validation_every)

    @property
    def shards(self) -> range:
        """The numbers of the shards in this request's part."""
        part_index, part_count = self.part
        return range(part_index, self.layout.shards, part_count)

    @property
    def timeout_s(self) -> float:
        """How long a worker may go without a heartbeat: the user's choice, or else the engine's default."""
        return self.timeout or FRAME_TIMEOUT_S.get(self.engine, 0)  # `make_job` refuses an unknown engine.

    @property
    def workload(self) -> Workload:
        """What decides the number of workers."""
        return Workload(self.spec, self.passes, self.engine, self.device, self.workers)

    def with_part(self, part_index: int, part_count: int) -> "RenderRequest":
        """Return the same request for every `part_count`-th shard, beginning with shard `part_index`."""
        return replace(self, part=(part_index, part_count))

    def load_job(self, pilot: bool = True) -> Job:
        """Load the spec's files, and return the job that the workers need. `make_job` explains `pilot`."""
        options = (self.seed, self.passes, self.engine, self.device)
        return make_job(self.spec, *options, format_version=self.format_version, pilot=pilot)
