"""manifest.json: what a dataset is, and whether a job may add to it."""

import json
import time
import zlib
from collections.abc import Iterator
from typing import Any

from synthgen.dataset.layout import MANIFEST, RECEIPTS, SPLITS, Layout, Receipt
from synthgen.dataset.store import Store
from synthgen.errors import DatasetError, InputError, SynthgenError

FORMAT = "synthgen"
FORMAT_VERSION = 2
DEPTH_SCALE = 0.0005
Manifest = dict[str, Any]
# These may differ between the jobs that write one dataset. Files count by their content, which is in `inputs`.
_FREE = ("n", "spec.n", "spec.description", "spec.scene.robot.packages", "renderer", "libraries")
_NEEDED = {"format_version", "n", "shard_size", "views", "passes", "spec"}


def read_manifest(store: Store) -> Manifest:
    manifest = find_manifest(store)
    if manifest is None:
        raise DatasetError(f"{store} is not a dataset, or no job has begun it yet: it has no {MANIFEST}.")
    return manifest


def find_manifest(store: Store) -> Manifest | None:
    with store.explained("read"):
        try:
            manifest = json.loads(store.read(MANIFEST))
        except FileNotFoundError:
            return None
        except ValueError:
            manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT or _NEEDED - manifest.keys():
        raise DatasetError(f"{store}/{MANIFEST} is damaged, or was not written by synthgen.")
    if manifest["format_version"] > FORMAT_VERSION:
        raise DatasetError(f"{store} has format {manifest['format_version']}, which needs a newer synthgen.")
    return manifest


def layout_of(manifest: Manifest) -> Layout:
    return Layout(manifest["n"], manifest["shard_size"], manifest["views"], manifest["spec"]["validation_every"])


def sealed(manifest: Manifest) -> Manifest:
    """With the checksum of all else in it."""
    content = {key: value for key, value in manifest.items() if key != "crc32"}
    return content | {"crc32": zlib.crc32(json.dumps(content).encode())}


def write_manifest(store: Store, manifest: Manifest, overwrite: bool = True) -> None:
    with store.explained("write to"):
        store.write(MANIFEST, json.dumps(sealed(manifest), indent=1).encode() + b"\n", "manifest", overwrite)


def check_fits(store: Store, wanted: Manifest, may_undo_growth: bool = False) -> Manifest | None:
    """Raise unless a job with the manifest `wanted` may write to the store. Returns the one that is there.

    Keys that `wanted` lacks, because no worker has told its device yet, are not compared.
    """
    with store.explained("read"):
        taken = [folder for folder in (*SPLITS, RECEIPTS) if store.names(folder)]
    found = find_manifest(store)  # read second: another job writes it before any of those folders
    if found is None:
        if taken:
            raise InputError(f"{store} is not a synthgen dataset, yet has files in {taken[0]}/. Choose another --out.")
        return None
    changes = list(differences({key: found.get(key) for key in wanted}, wanted))
    if wanted["n"] < found["n"]:
        receipts = filter(None, map(Receipt.parse, store.names(RECEIPTS)))
        if not may_undo_growth or any(receipt.stop > wanted["n"] for receipt in receipts):
            changes.append(f"n: {found['n']} there, {wanted['n']} here (a dataset can grow, but not shrink)")
    if changes:
        listed = "".join(f"\n  {change}" for change in changes[:12]) + "\n  ..." * (len(changes) > 12)
        raise InputError(f"{store} holds a different dataset:{listed}\nChoose another --out, or repeat its command.")
    return found


def claim(store: Store, wanted: Manifest) -> Manifest:
    """Make the store this job's dataset, or join or grow the one that is there. Safe against a rival job."""
    found = check_fits(store, wanted)
    if found is None:
        try:
            write_manifest(store, wanted, overwrite=False)
        except SynthgenError:  # stores differ in how they say that a rival was first
            time.sleep(0.5)
            if find_manifest(store) is None:
                raise
            return claim(store, wanted)
    elif wanted["n"] > found["n"]:
        write_manifest(store, found | {"n": wanted["n"]})
    return found or wanted


def differences(there: Any, here: Any, key: str = "") -> Iterator[str]:
    """A line for each key on which two descriptions of a job disagree."""
    if key in _FREE or there == here:
        return
    if isinstance(there, dict) and isinstance(here, dict):
        for name in there | here:
            yield from differences(there.get(name), here.get(name), f"{key}.{name}" if key else name)
    elif isinstance(there, list) and isinstance(here, list) and len(there) == len(here) and isinstance(here[0], str):
        yield from (change for pair in zip(there, here, strict=True) for change in differences(*pair, key))
    elif key.startswith("inputs."):
        yield f"{key}: its content differs"
    elif not all(isinstance(value, str) and value.startswith("/") for value in (there, here)):
        yield f"{key.removeprefix('spec.')}: {json.dumps(there)[:80]} there, {json.dumps(here)[:80]} here"
