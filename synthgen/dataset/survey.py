"""Which shards of a dataset are there, and whether they are intact."""

import functools
import hashlib
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import orjson

from synthgen.dataset.layout import MANIFEST, RECEIPTS, SPLITS, Layout, Receipt, sample_key, tar_name
from synthgen.dataset.manifest import layout_of, read_manifest, with_checksum
from synthgen.dataset.store import Store
from synthgen.errors import DatasetError, InputError
from synthgen.progress import progress_bar

_VERIFY_THREADS = 8  # Hashing and reading release the GIL, and several requests hide a remote store's latency.


@dataclass
class Survey:
    """The state of a dataset's shards."""

    done: dict[int, Receipt]
    faults: dict[int, str]  # why each of the other shards is not done
    superseded: list[Receipt]  # older receipts of shards that are done
    tars_to_replace: dict[str, int]  # the shard of each tar that is there, but would be rendered again


def survey(store: Store, layout: Layout) -> Survey:
    """Find which shards are done, from listings alone.

    A shard is done if a receipt covers its scenes, and its tars have the sizes that the receipt's name gives.
    """
    with store.explain_errors("read"):
        parsed = map(Receipt.parse, store.names(RECEIPTS))
        receipts = [receipt for receipt in parsed if receipt is not None]
        sizes = {f"{split}/{name}": size for split in SPLITS for name, size in store.sizes(split).items()}

    done = {}
    size_faults = {}
    for receipt in sorted(receipts, key=lambda receipt: receipt.stop):
        if receipt.shard >= layout.shards or receipt.stop < layout.scenes(receipt.shard).stop:
            continue
        fault = _find_size_fault(receipt, sizes)
        if fault:
            size_faults[receipt.shard] = fault
        else:
            done[receipt.shard] = receipt

    missing = [shard for shard in range(layout.shards) if shard not in done]
    tars_to_replace = {}
    for shard in missing:
        for split in SPLITS:
            name = tar_name(split, shard)
            if name in sizes:
                tars_to_replace[name] = shard
    return Survey(
        done=done,
        faults={shard: size_faults.get(shard, "has not been rendered") for shard in missing},
        superseded=[receipt for receipt in receipts if receipt.shard in done and done[receipt.shard] is not receipt],
        tars_to_replace=tars_to_replace,
    )


def _find_size_fault(receipt: Receipt, sizes: dict[str, int]) -> str | None:
    """Return what is wrong with the first of a receipt's tars that does not have its size."""
    for split, expected in zip(SPLITS, receipt.sizes, strict=True):
        if not expected:
            continue
        name = tar_name(split, receipt.shard)
        if name not in sizes:
            return f"{name} is missing"
        if sizes[name] != expected:
            return f"{name} has {sizes[name]:,} bytes instead of {expected:,}"
    return None


def refuse_foreign_files(store: Store, layout: Layout, state: Survey) -> None:
    """Raise if a file that synthgen did not write has the name of a tar that is still to be written."""
    for name, shard in state.tars_to_replace.items():
        split = name.partition("/")[0]
        first_scene = layout.nth_scene(split, layout.count_before(split, layout.scenes(shard).start))
        # A tar begins with the name of its first member. One of ours may have been cut short anywhere.
        expected = f"{sample_key(first_scene, 0)}.".encode()
        with store.explain_errors("read"), store.open(name) as file:
            beginning = file.read(len(expected))
        if not expected.startswith(beginning):
            raise InputError(f"{store}/{name} was not written by synthgen, and is in the way. Move it elsewhere.")


def remove_leftovers(store: Store, state: Survey) -> None:
    """Remove what interrupted jobs left of shards that are now done."""
    for name, label in store.drafts().items():
        if _is_draft_needless(label, state):
            store.remove(name)
    for receipt in state.superseded:
        store.remove(receipt.name)


def _is_draft_needless(label: str, state: Survey) -> bool:
    if label == "manifest":
        return not state.faults
    shard, _, stop = label.partition("-")
    if not (shard.isdigit() and stop.isdigit()):
        return False
    receipt = state.done.get(int(shard))
    return receipt is not None and receipt.stop >= int(stop)


def read_receipt(store: Store, receipt: Receipt) -> dict[str, Any]:
    """Return a receipt's content, or raise a DatasetError if it does not match its checksum."""
    try:
        content = orjson.loads(store.read(receipt.name))
        checksum = content.pop("crc32")
        intact = checksum == zlib.crc32(orjson.dumps(content))
    except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError):
        intact = False
    if not intact:
        raise DatasetError(f"{receipt.name} is damaged")
    return content


def verify_dataset(store: Store) -> dict[int, str]:
    """Read every byte, and return what is wrong with each shard that is missing or damaged."""
    manifest = read_manifest(store)
    if manifest != with_checksum(manifest):
        raise DatasetError(f"{store}/{MANIFEST} does not match its checksum: it was edited, or is damaged.")
    state = survey(store, layout_of(manifest))
    faults = dict(state.faults)
    with store.explain_errors("read"), ThreadPoolExecutor(_VERIFY_THREADS) as pool:
        results = pool.map(functools.partial(_find_damage, store), state.done.values())
        results_with_bar = progress_bar(results, total=len(state.done), unit=" shards")
        for shard, damage in zip(state.done, results_with_bar, strict=True):
            if damage:
                faults[shard] = damage
    return dict(sorted(faults.items()))


def _find_damage(store: Store, receipt: Receipt) -> str | None:
    """Return which of a shard's files does not match its checksum, if one does not."""
    try:
        for split, tar in read_receipt(store, receipt)["tars"].items():
            name = tar_name(split, receipt.shard)
            with store.open(name) as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != tar["sha256"]:
                    return f"{name} does not match its checksum"
    except DatasetError as error:
        return str(error)
    return None
