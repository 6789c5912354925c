"""Renders a dataset, or whatever an earlier run left of it.

On this machine, Slurm and Ray alike, a run has three steps around the rendering: `prepare_store` finds the shards that
are done, a `DatasetClaimer` writes or joins the manifest, and `finish_run` checks that nothing is missing.
"""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from tqdm import tqdm

from synthgen.dataset.layout import RECEIPTS, Receipt
from synthgen.dataset.manifest import FORMAT_VERSION, Manifest, differences, find_manifest, write_manifest
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import refuse_foreign_files, remove_leftovers, survey
from synthgen.errors import InputError, RenderError
from synthgen.farm.claim import check_fits, claim, spec_to_continue
from synthgen.farm.job import Job
from synthgen.farm.request import RenderRequest
from synthgen.farm.scheduler import MIN_PIECE_S, Scheduler
from synthgen.farm.shard_queue import ShardQueue
from synthgen.progress import progress_bar
from synthgen.render.frame import Device
from synthgen.spec.model import Spec
from synthgen.spec.upgrade import is_users_choice

_MAX_LISTED_FAILURES = 3  # In one error message. Each may quote a dozen lines of a worker's log.


class MixedRenderersWarning(UserWarning):
    """A dataset is continued with other software or on another device, whose shards may differ from the first's."""


@dataclass(frozen=True)
class Outcome:
    """What `render_dataset` returns."""

    rendered: int  # The number of images that this call rendered.
    missing: int  # The number of shards that the dataset still lacks. They are for other jobs to render.


class Farm(Protocol):
    """A cluster to render on: `Slurm` or `Ray`."""

    def run(self, request: RenderRequest) -> Outcome:
        """Render the shards that the dataset lacks."""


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
    """Do what `synthgen render` does: render `n` scenes into the folder or URL `out`, keeping the shards it has.

    `part` is (I, N), for every Nth shard from the Ith, counted from 0. `on` is a `synthgen.Slurm` or a `synthgen.Ray`;
    without it the work is done on this machine. A worker that is stuck for `timeout` seconds is replaced.

    Return how many images were rendered, and how many shards are left for other jobs. Raise if a shard of `part`
    could not be rendered.
    """
    if on and part != (0, 1):
        raise InputError("--part is for farms that start their own commands. Slurm and Ray divide the work themselves.")
    store = open_store(out)
    manifest = find_manifest(store)
    request = RenderRequest(
        spec=spec_to_continue(spec, manifest) if manifest else spec,
        store=store,
        n=_default_scene_count(spec, manifest) if n is None else n,
        shard_size=shard_size,
        seed=seed,
        passes=passes if isinstance(passes, str) else tuple(passes),
        engine=engine,
        device=device,
        workers=workers,
        part=part,
        timeout=timeout,
        progress=progress,
        format_version=manifest["format_version"] if manifest else FORMAT_VERSION,
    )
    return on.run(request) if on else render_locally(request)


def _default_scene_count(spec: Spec, manifest: Manifest | None) -> int:
    """Leaving out --n must not grow a trial run to the preset's full size, unless the user has changed that size."""
    if manifest is None:
        return spec.n
    if spec.n != manifest["spec"]["n"] and is_users_choice(spec, ["n"]):
        return spec.n
    return manifest["n"]


def render_locally(request: RenderRequest) -> Outcome:
    """Render the request's unfinished shards in worker processes on this machine."""
    layout = request.layout
    workload = request.workload
    with workload.start_pool(_scenes_without_receipts(request), request.timeout_s) as pool:
        job = request.load_job(pilot=False)
        done_shards = prepare_store(request, job) - request.shards_to_repair
        pending_shards = [shard for shard in request.shards if shard not in done_shards]
        queue = ShardQueue(request.store, layout, pending_shards, workload.pace, MIN_PIECE_S)
        workload.prepare_pool(pool, queue.uncut_scenes, job)
        total_images = layout.images(request.shards)
        pending_images = layout.images(pending_shards)
        done_images = total_images - pending_images

        with image_progress_bar(done_images, total_images, shown=request.progress and bool(queue)) as bar:

            def show_progress(finished_frames: int) -> None:
                bar.update(done_images + finished_frames - bar.n)

            claimer = DatasetClaimer(request, job, bar, f"{len(pool.workers)} worker(s)")
            Scheduler(pool, job, queue, workload.pace, claimer.on_device).run(show_progress)
    return Outcome(rendered=pending_images, missing=finish_run(request, queue.failures))


def _scenes_without_receipts(request: RenderRequest) -> int:
    """Return a quick estimate of the request's work, by which its workers start before anything is checked."""
    with request.store.explain_errors("read"):
        receipts = filter(None, map(Receipt.parse, request.store.names(RECEIPTS)))
        stops = {receipt.shard: receipt.stop for receipt in receipts if receipt.shard not in request.shards_to_repair}
    count = 0
    for shard in request.shards:
        scenes = request.layout.scenes(shard)
        if stops.get(shard, 0) < scenes.stop:
            count += len(scenes)
    return count


def prepare_store(request: RenderRequest, job: Job) -> set[int]:
    """Return the numbers of the shards that are done. Raise if the store holds anything that the job may not add to.

    It also updates the manifest's `n` in the two cases in which no worker's claim will.
    """
    _, part_count = request.part
    manifest = check_fits(request.store, job, request.layout, may_undo_growth=part_count == 1)
    if manifest is None:
        return set()
    state = survey(request.store, request.layout)
    refuse_foreign_files(request.store, request.layout, state)

    has_work = any(shard in state.faults for shard in request.shards)
    undoes_growth = request.n < manifest["n"]
    grows_without_work = request.n > manifest["n"] and not has_work
    if undoes_growth or grows_without_work:
        write_manifest(request.store, manifest | {"n": request.n})
    return set(state.done)


def image_progress_bar(done: int, total: int, shown: bool) -> tqdm:
    """Return a progress bar that counts images, and starts at `done`."""
    return progress_bar(total=total, initial=done, unit=" images", disable=not shown, miniters=1)


class DatasetClaimer:
    """Claims the dataset for a job once a worker has reported its device, which the manifest must name."""

    def __init__(self, request: RenderRequest, job: Job, bar: tqdm, workers_description: str) -> None:
        self._request = request
        self._job = job
        self._bar = bar
        self._workers_description = workers_description
        self._known_devices: set[Device] = set()

    def on_device(self, device: Device) -> None:
        """Claim the dataset and tell the user what renders it, once for each device. Raise if a rival job has it."""
        if device in self._known_devices:
            return
        self._known_devices.add(device)
        request = self._request
        manifest = claim(request.store, self._job, request.layout, device)
        if request.shards_to_repair and len(self._known_devices) == 1:
            self._remove_damaged_receipts()
        if request.progress:
            self._bar.clear()
            message = f"Rendering on the {device.kind.upper()}, with {self._workers_description}: {device.name}."
            print(message, file=sys.stderr)
        self._warn_of_mixed_renderers(manifest, device)

    def _remove_damaged_receipts(self) -> None:
        """With its receipt, a damaged shard looks done in a listing, both to other jobs and to `finish_run`."""
        request = self._request
        for shard, receipt in survey(request.store, request.layout).done.items():
            if shard in request.shards_to_repair:
                request.store.remove(receipt.name)

    def _warn_of_mixed_renderers(self, manifest: Manifest, device: Device) -> None:
        provenance = self._job.provenance(device)
        first_provenance = {key: manifest[key] for key in provenance}
        changes = list(differences(first_provenance, provenance))
        if changes:
            message = (
                f"This dataset was begun with other software or on another device ({'; '.join(changes)}). "
                "Its labels keep their meaning, and each shard's receipt says what rendered it."
            )
            warnings.warn(message, MixedRenderersWarning, stacklevel=3)


def finish_run(request: RenderRequest, failures: dict[int, str]) -> int:
    """Remove leftover files, and return how many shards the whole dataset still lacks.

    Raise unless all of the request's own shards are there. The store decides that, and not the workers' reports.
    `failures` says why each shard that is known to have failed did so.
    """
    manifest = find_manifest(request.store)
    if manifest and manifest["n"] < request.n:
        raise RenderError(f"Another job has set {request.store} back to --n {manifest['n']}. Run this one again.")
    state = survey(request.store, request.layout)
    with contextlib.suppress(OSError):  # A finished dataset may be read-only.
        remove_leftovers(request.store, state)

    missing_shards = [shard for shard in request.shards if shard in state.faults or shard in failures]
    if missing_shards:
        causes = failures or {shard: state.faults[shard] for shard in missing_shards}
        first_causes = list(causes.items())[:_MAX_LISTED_FAILURES]
        details = "".join(f"\nShard {shard}: {cause}" for shard, cause in first_causes)
        raise RenderError(
            f"{len(missing_shards):,} shard(s) of {request.store} are missing. The others are kept.{details}"
        )
    return len(state.faults)
