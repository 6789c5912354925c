"""Decides whether a job may add to the dataset in its folder, which any earlier release may have begun.

A job is refused if it asks for other data, or if a label would mean something else. Other software or another device
is no reason to refuse it: each shard's receipt names its own.
"""

import time
from collections.abc import Iterator

from synthgen.dataset.layout import RECEIPTS, SPLITS, Layout, Receipt
from synthgen.dataset.manifest import (
    Manifest,
    changed_geometry,
    changed_inputs,
    differences,
    find_manifest,
    write_manifest,
)
from synthgen.dataset.reader import Dataset
from synthgen.dataset.store import Store
from synthgen.errors import InputError, SynthgenError
from synthgen.farm.job import Job, libraries, versions
from synthgen.recorded.geometry import kinematics_conflict, object_conflict
from synthgen.render.frame import Device
from synthgen.spec.model import Spec
from synthgen.spec.upgrade import with_presets_of, without_newer_keys

_MUST_BE_EQUAL = ("format_version", "shard_size", "views", "seed", "engine", "passes")
_MEANING_OF_LABELS = ("mask_ids", "depth_scale", "shadow_light", "bounds", "robot_size", "tool_frame", "target_ranges")
_MAX_LISTED = 12  # Differences in one error message, so that it fits on a screen.
_RIVAL_WAIT_S = 0.5  # The time that a rival job gets to finish writing its manifest.


def spec_to_continue(spec: Spec, manifest: Manifest) -> Spec:
    """Return `spec`, or if the shipped presets have changed since a dataset was begun, what the command meant then.

    If neither fits, it is the closer one, so that the refusal lists the user's changes and not those of the presets.
    """
    changes = _changed_spec(spec, manifest)
    if not changes:
        return spec
    earlier = with_presets_of(spec, manifest)
    if earlier and len(_changed_spec(earlier, manifest)) < len(changes):
        return earlier
    return spec


def check_fits(store: Store, job: Job, layout: Layout, may_undo_growth: bool = False) -> Manifest | None:
    """Raise unless the job may write to the store. Return the manifest that is there, if there is one.

    With `may_undo_growth`, the job may ask for fewer scenes than the manifest, if none beyond them was rendered.
    """
    with store.explain_errors("read"):
        used_folders = [folder for folder in (*SPLITS, RECEIPTS) if store.names(folder)]
    existing = find_manifest(store)  # It is read second, because another job writes it before any of those folders.
    if existing is None:
        if used_folders:
            folder = used_folders[0]
            raise InputError(f"{store} is not a synthgen dataset, yet has files in {folder}/. Choose another --out.")
        return None
    wanted = job.manifest(layout)
    changes = [change for key in _MUST_BE_EQUAL for change in differences(existing[key], wanted[key], key)]
    changes += _changed_spec(job.world.spec, existing)
    changes += changed_inputs(existing, wanted["inputs"])
    changes += changed_geometry(existing, {key: wanted[key] for key in _MEANING_OF_LABELS})
    if layout.n < existing["n"]:
        receipts = filter(None, map(Receipt.parse, store.names(RECEIPTS)))
        if not may_undo_growth or any(receipt.stop > layout.n for receipt in receipts):
            changes.append(f"n: {existing['n']} there, {layout.n} here (a dataset can grow, but not shrink)")
    if not changes and (existing["versions"], existing["libraries"]) != (versions(), libraries()):
        changes += filter(None, _conflicts_with_labels(store, job))
    if changes:
        listed = "".join(f"\n  {change}" for change in changes[:_MAX_LISTED])
        more = "\n  ..." if len(changes) > _MAX_LISTED else ""
        raise InputError(
            f"{store} holds a different dataset:{listed}{more}\nChoose another --out, or repeat its command."
        )
    return existing


def claim(store: Store, job: Job, layout: Layout, device: Device) -> Manifest:
    """Make the store this job's dataset, or join or grow the one that is there. Return its manifest.

    If two jobs claim an empty store at once, one writes the manifest, and the other must fit it.
    """
    existing = check_fits(store, job, layout)
    if existing is not None:
        if layout.n > existing["n"]:
            write_manifest(store, existing | {"n": layout.n})
        return existing
    wanted = job.manifest(layout, device)
    try:
        write_manifest(store, wanted, overwrite=False)
    except SynthgenError:  # Stores differ in how they say that a rival was first.
        time.sleep(_RIVAL_WAIT_S)
        if find_manifest(store) is None:
            raise
        return claim(store, job, layout, device)
    return wanted


def _changed_spec(spec: Spec, manifest: Manifest) -> list[str]:
    return list(differences(manifest["spec"], without_newer_keys(spec, manifest["spec"]), "spec"))


def _conflicts_with_labels(store: Store, job: Job) -> Iterator[str | None]:
    """Other software may read other geometry from the same files."""
    data = Dataset(str(store), "all", partial=True, passes=())
    world = job.world
    if world.spec.scene.has_robot:
        yield kinematics_conflict(data, world.arm)
    for slot in world.slots:
        if slot.labelled and slot.copy == 0:
            bounds = [world.bounds[model.shapes[0]] for model in slot.models]
            yield object_conflict(data, world.parts[slot.part].name, bounds)
