"""Renders a dataset, or whatever an earlier run left of it."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from synthgen.dataset.layout import MOST_SHARDS, Layout
from synthgen.dataset.manifest import check_fits, claim
from synthgen.dataset.store import Store, open_store
from synthgen.dataset.survey import refuse_strangers, survey, tidy
from synthgen.errors import InputError, RenderError
from synthgen.farm.job import Job, make_job
from synthgen.farm.local import Pool
from synthgen.farm.resources import default_workers
from synthgen.farm.tasks import WriteShard
from synthgen.render.engines import PATIENCE
from synthgen.render.frame import Device
from synthgen.spec.model import MOST_SCENES, Spec


class MixedRenderersWarning(UserWarning):
    """A dataset is continued with another GPU or driver, whose pixels may differ in the last bits."""


@dataclass(frozen=True)
class Outcome:
    rendered: int  # images, by this call
    missing: int  # shards that the dataset still lacks, which are other parts' to render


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
    timeout: float | None = None,
    progress: bool = True,
    again: Iterable[int] = (),
) -> Outcome:
    """Do what `synthgen render` does. Returns only if every shard of `part` (I of N, from 0) is there.

    `again` names shards to render even though they seem to be done.
    """
    store, layout = open_store(out), plan_layout(spec, n, shard_size)
    if not 0 <= part[0] < part[1]:
        raise InputError(f"--part {part[0]}/{part[1]}: parts count from 0, so I must be below N.")
    mine, again = range(part[0], layout.shards, part[1]), set(again)
    count = min(workers or default_workers(), len(mine))
    with Pool(count, device, timeout or PATIENCE.get(engine, 0)) as pool:
        job = make_job(spec, seed, passes, engine, device)
        done = inspect_store(store, job, layout) - again
        tasks = [WriteShard(store, layout, shard) for shard in mine if shard not in done]
        images = sum(len(task.scenes) for task in tasks) * layout.views
        before = sum(len(layout.scenes(shard)) for shard in mine) * layout.views - images
        with progress_bar(before, before + images, progress and bool(tasks)) as bar:
            admit = Admission(store, job, layout, bar, f"{min(count, len(tasks))} worker(s)")
            failures = pool.run(job, tasks, admit, lambda frames: bar.update(before + frames - bar.n))
    return Outcome(images, conclude(store, layout, mine, failures))


def plan_layout(spec: Spec, n: int | None, shard_size: int) -> Layout:
    n = spec.n if n is None else n
    if not 1 <= n <= MOST_SCENES:
        raise InputError(f"--n must be between 1 and {MOST_SCENES:,}, not {n}.")
    if shard_size < 1 or n > shard_size * MOST_SHARDS:
        raise InputError(f"--shard-size must be at least {-(-n // MOST_SHARDS)} for {n:,} scenes, not {shard_size}.")
    return Layout(n, shard_size, spec.camera.count, spec.validation_every)


def inspect_store(store: Store, job: Job, layout: Layout) -> set[int]:
    """The shards that are done. Raises if the store holds anything that this job may not add to."""
    if check_fits(store, job.manifest(layout)) is None:
        return set()
    found = survey(store, layout)
    refuse_strangers(store, layout, found)
    return set(found.done)


@contextlib.contextmanager
def progress_bar(done: int, total: int, shown: bool) -> Iterator[tqdm]:
    """In a log, where every redraw is kept, it is redrawn twice a minute."""
    interval = 0.2 if os.isatty(2) else 30
    with tqdm(
        total=total,
        initial=done,
        unit=" images",
        smoothing=0.02,
        mininterval=interval,
        miniters=1,
        delay=0.5,
        disable=not shown,
    ) as bar:
        yield bar


class Admission:
    """Lets a worker's device write to the dataset only if it is of the kind that the dataset began with."""

    def __init__(self, store: Store, job: Job, layout: Layout, bar: tqdm, workers: str) -> None:
        self._store, self._job, self._layout, self._bar, self._workers = store, job, layout, bar, workers
        self._seen: set[Device] = set()

    def __call__(self, device: Device) -> None:
        if device in self._seen:
            return
        self._seen.add(device)
        first = claim(self._store, self._job.manifest(self._layout, device))["renderer"]
        if not self._bar.disable:
            self._bar.clear()
            print(f"Rendering on the {device.kind.upper()} ({device.name}), {self._workers}.", file=sys.stderr)
        if first != device.name:
            message = f"This dataset was begun on {first}. Each shard's receipt says what it was rendered on."
            warnings.warn(message, MixedRenderersWarning, stacklevel=2)


def conclude(store: Store, layout: Layout, mine: Iterable[int], failures: dict[int, str]) -> int:
    """Trust the store and not the workers: raise unless `mine` are all there. Returns how many others are not."""
    found = survey(store, layout)
    with contextlib.suppress(OSError):  # a finished dataset may be read-only
        tidy(store, found)
    if lacking := [shard for shard in mine if shard in found.faults or shard in failures]:
        causes = failures or {shard: found.faults[shard] for shard in lacking}
        listed = "".join(f"\nShard {shard}: {cause}" for shard, cause in list(causes.items())[:3])
        raise RenderError(f"{len(lacking):,} shard(s) of {store} are missing. The others are kept.{listed}")
    return len(found.faults)
