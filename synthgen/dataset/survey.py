"""Which shards of a dataset are there, and whether they are intact."""

import hashlib
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import orjson

from synthgen.dataset.layout import MANIFEST, RECEIPTS, SPLITS, Layout, Receipt, sample_key, tar_name
from synthgen.dataset.manifest import layout_of, read_manifest, sealed
from synthgen.dataset.store import Store
from synthgen.errors import DatasetError, InputError
from synthgen.progress import progress_bar

_THREADS = 8


@dataclass
class Survey:
    done: dict[int, Receipt]
    faults: dict[int, str]  # why each of the other shards is not done
    stale: list[Receipt]  # superseded by the receipt in `done`
    doomed: dict[str, int]  # the shard of each tar that is there, but would be rendered again


def survey(store: Store, layout: Layout) -> Survey:
    """From listings alone: a shard is done if a receipt covers its scenes and its tars have their sizes."""
    with store.explained("read"):
        receipts = [receipt for name in store.names(RECEIPTS) if (receipt := Receipt.parse(name))]
        sizes = {split: store.sizes(split) for split in SPLITS}
    done, faults = {}, {}
    for receipt in sorted(receipts, key=lambda receipt: receipt.stop):
        shard = receipt.shard
        if shard >= layout.shards or receipt.stop < layout.scenes(shard).stop:
            continue
        for split, size in zip(SPLITS, receipt.sizes, strict=True):
            if size and (found := sizes[split].get(f"{shard:06d}.tar")) != size:
                state = "is missing" if found is None else f"has {found:,} bytes instead of {size:,}"
                faults[shard] = f"{tar_name(split, shard)} {state}"
                break
        else:
            done[shard] = receipt
    missing = {s: faults.get(s, "has not been rendered") for s in range(layout.shards) if s not in done}
    return Survey(
        done,
        missing,
        [receipt for receipt in receipts if done.get(receipt.shard, receipt) is not receipt],
        {tar_name(split, s): s for s in missing for split in SPLITS if f"{s:06d}.tar" in sizes[split]},
    )


def refuse_strangers(store: Store, layout: Layout, found: Survey) -> None:
    """Raise if a file that synthgen did not write has the name of a tar that is still to be written."""
    for name, shard in found.doomed.items():
        split = name.partition("/")[0]
        first = layout.nth(split, layout.before(split, layout.scenes(shard).start))
        ours = f"{sample_key(first, 0)}.".encode()
        with store.explained("read"), store.open(name) as file:
            beginning = file.read(len(ours))
        if not ours.startswith(beginning):
            raise InputError(f"{store}/{name} was not written by synthgen, and is in the way. Move it elsewhere.")


def tidy(store: Store, found: Survey) -> None:
    """Remove what interrupted jobs left of shards that are now done."""
    for name, label in store.drafts().items():
        shard, _, stop = label.partition("-")
        receipt = found.done.get(int(shard)) if shard.isdigit() and stop.isdigit() else None
        if (receipt and receipt.stop >= int(stop)) or (label == "manifest" and not found.faults):
            store.remove(name)
    for receipt in found.stale:
        store.remove(receipt.name)


def read_receipt(store: Store, receipt: Receipt) -> dict[str, Any]:
    try:
        content = orjson.loads(store.read(receipt.name))
        intact = content.pop("crc32") == zlib.crc32(orjson.dumps(content))
    except (ValueError, KeyError, TypeError, AttributeError, FileNotFoundError):
        intact = False
    if not intact:
        raise DatasetError(f"{receipt.name} is damaged")
    return content


def verify_dataset(store: Store) -> dict[int, str]:
    """Read every byte. Returns what is wrong with each shard that is missing or damaged."""
    manifest = read_manifest(store)
    if manifest != sealed(manifest):
        raise DatasetError(f"{store}/{MANIFEST} does not match its checksum: it was edited, or is damaged.")
    found = survey(store, layout_of(manifest))

    def check(receipt: Receipt) -> tuple[int, str]:
        try:
            for split, tar in read_receipt(store, receipt)["tars"].items():
                with store.open(tar_name(split, receipt.shard)) as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != tar["sha256"]:
                        return receipt.shard, f"{tar_name(split, receipt.shard)} does not match its checksum"
        except DatasetError as error:
            return receipt.shard, str(error)
        return receipt.shard, ""

    with store.explained("read"), ThreadPoolExecutor(_THREADS) as pool:
        checked = progress_bar(pool.map(check, found.done.values()), total=len(found.done), unit=" shards")
        return dict(sorted((found.faults | {shard: fault for shard, fault in checked if fault}).items()))
