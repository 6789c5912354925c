"""Renders a dataset, or whatever an earlier run left of it."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from tqdm import tqdm

from synthgen.dataset.manifest import FORMAT_VERSION, Manifest, differences, find_manifest, write_manifest
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import refuse_foreign_files, remove_leftovers, survey
from synthgen.errors import InputError, RenderError
from synthgen.farm.claim import check_fits, claim, spec_to_continue
from synthgen.farm.job import Job
from synthgen.farm.local import Pool
from synthgen.farm.request import RenderRequest
from synthgen.farm.tasks import WriteShard
from synthgen.progress import progress_bar
from synthgen.render.frame import Device
from synthgen.spec.model import Spec
from synthgen.spec.upgrade import is_users_choice


class MixedRenderersWarning(UserWarning):
    """A dataset is continued with other software or on another device, whose shards may differ from the first's."""


@dataclass(frozen=True)
class Outcome:
    rendered: int  # images, by this call
    missing: int  # shards that the dataset still lacks, which are other jobs' to render


class Farm(Protocol):
    def run(self, order: RenderRequest) -> Outcome: ...


def render_dataset(
    spec: Spec,
    out: str | os.PathLike[str],
    n: int | None = None,
    *,
    seed: int = 0,
    passes: str | Iterable[str] = (),
    engine: str = "raster",
    device: str = "auto",
    workers: int | None = None,
    shard_size: int = 1000,
    part: tuple[int, int] = (0, 1),
    on: Farm | None = None,
    timeout: float | None = None,
    progress: bool = True,
) -> Outcome:
    """Do what `synthgen render` does. Raises unless every shard of `part` (I of N, from 0) ends up there.

    `on` is a `synthgen.Slurm` or a `synthgen.Ray`; without it the work is done on this machine.
    """
    if on and part != (0, 1):
        raise InputError("--part is for farms that start their own commands. Slurm and Ray divide the work themselves.")
    store = open_store(out)
    begun = find_manifest(store)
    order = RenderRequest(
        spec_to_continue(spec, begun) if begun else spec,
        store,
        _default_size(spec, begun) if n is None else n,
        shard_size=shard_size,
        seed=seed,
        passes=passes if isinstance(passes, str) else tuple(passes),
        engine=engine,
        device=device,
        workers=workers,
        part=part,
        timeout=timeout,
        progress=progress,
        format_version=begun["format_version"] if begun else FORMAT_VERSION,
    )
    return on.run(order) if on else run_here(order)


def _default_size(spec: Spec, begun: Manifest | None) -> int:
    """Leaving out --n must not grow a trial run to the preset's full size, unless the user has changed that size."""
    if begun is None or (spec.n != begun["spec"]["n"] and is_users_choice(spec, ["n"])):
        return spec.n
    return begun["n"]


def run_here(order: RenderRequest) -> Outcome:
    layout = order.layout
    count = min(order.worker_count, len(order.shards))
    with Pool(count, order.device, order.patience) as pool:
        job = order.job()
        count = min(count, order.workers_for(job.world))
        pool.shrink(count)
        done = inspect_store(order, job) - order.again
        todo = [shard for shard in order.shards if shard not in done]
        total, images = layout.images(order.shards), layout.images(todo)
        with image_bar(total - images, total, order.progress and bool(todo)) as bar:
            admit = Admission(order, job, bar, f"{min(count, len(todo))} worker(s)")
            tasks = [WriteShard(order.store, layout, shard) for shard in todo]
            failures = pool.run(job, tasks, admit, lambda frames: bar.update(total - images + frames - bar.n))
    return Outcome(images, conclude(order, failures))


def inspect_store(order: RenderRequest, job: Job) -> set[int]:
    """The shards that are done. Raises if the store holds anything that this job may not add to."""
    if (there := check_fits(order.store, job, order.layout, order.part[1] == 1)) is None:
        return set()
    found = survey(order.store, order.layout)
    refuse_foreign_files(order.store, order.layout, found)
    idle = not found.faults.keys() & order.shards  # no worker will come to claim it
    if order.n < there["n"] or (idle and order.n > there["n"]):
        write_manifest(order.store, there | {"n": order.n})
    return set(found.done)


def image_bar(done: int, total: int, shown: bool) -> tqdm:
    return progress_bar(total=total, initial=done, unit=" images", disable=not shown, miniters=1)


class Admission:
    """Claims the dataset once a worker has told its device, and says what the job renders on."""

    def __init__(self, order: RenderRequest, job: Job, bar: tqdm, workers: str) -> None:
        self._order, self._job, self._bar, self._workers = order, job, bar, workers
        self._seen: set[Device] = set()

    def __call__(self, device: Device) -> None:
        if device in self._seen:
            return
        self._seen.add(device)
        manifest = claim(self._order.store, self._job, self._order.layout, device)
        if self._order.again and len(self._seen) == 1:
            # A damaged shard looks done in a listing, to other jobs and to our own last check.
            for shard, receipt in survey(self._order.store, self._order.layout).done.items():
                if shard in self._order.again:
                    self._order.store.remove(receipt.name)
        if self._order.progress:
            self._bar.clear()
            print(f"Rendering on the {device.kind.upper()}, with {self._workers}: {device.name}.", file=sys.stderr)
        maker = self._job.provenance(device)
        if changes := list(differences({key: manifest[key] for key in maker}, maker)):
            message = (
                f"This dataset was begun with other software or on another device ({'; '.join(changes)}). "
                "Its labels keep their meaning, and each shard's receipt says what rendered it."
            )
            warnings.warn(message, MixedRenderersWarning, stacklevel=2)


def conclude(order: RenderRequest, failures: dict[int, str]) -> int:
    """Trust the store and not the workers: raise unless the order's shards are there. Returns how many are not."""
    if (there := find_manifest(order.store)) and there["n"] < order.n:
        raise RenderError(f"Another job has set {order.store} back to --n {there['n']}. Run this one again.")
    found = survey(order.store, order.layout)
    with contextlib.suppress(OSError):  # a finished dataset may be read-only
        remove_leftovers(order.store, found)
    if lacking := [shard for shard in order.shards if shard in found.faults or shard in failures]:
        causes = failures or {shard: found.faults[shard] for shard in lacking}
        listed = "".join(f"\nShard {shard}: {cause}" for shard, cause in list(causes.items())[:3])
        raise RenderError(f"{len(lacking):,} shard(s) of {order.store} are missing. The others are kept.{listed}")
    return len(found.faults)
