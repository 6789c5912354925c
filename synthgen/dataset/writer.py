"""Writes one shard: its tar of each split under a temporary name, then their real names, then its receipt."""

import contextlib
import hashlib
import tarfile
import zlib
from typing import IO, Any

import orjson

from synthgen.dataset.layout import SPLITS, Layout, Receipt, draft_label, sample_key, tar_name
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.sample import Members
from synthgen.dataset.store import Store
from synthgen.errors import InputError


class _TarWriter:
    """A tar whose bytes depend on its members' names and contents alone."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self._hash = hashlib.sha256()
        self._index: dict[str, list[int]] = {"offsets": [], "sizes": [], "crc32": []}

    def add(self, name: str, data: bytes) -> None:
        """Append a member, and note where it lies."""
        header = tarfile.TarInfo(name)
        header.size = len(data)
        self._write(header.tobuf(tarfile.USTAR_FORMAT))
        self._index["offsets"].append(self.size)
        self._index["sizes"].append(len(data))
        self._index["crc32"].append(zlib.crc32(data))
        padding = bytes(-len(data) % tarfile.BLOCKSIZE)
        self._write(data + padding)

    def finish(self) -> dict[str, Any]:
        """End the tar with its two empty blocks, and return what a receipt records of it."""
        self._write(bytes(2 * tarfile.BLOCKSIZE))
        return {"sha256": self._hash.hexdigest(), **self._index}

    def _write(self, data: bytes) -> None:
        self.file.write(data)
        self._hash.update(data)
        self.size += len(data)


class ShardWriter(contextlib.ExitStack):
    """Add every sample in order, then `commit`. Leaving the `with` block before that leaves no trace."""

    def __init__(self, store: Store, layout: Layout, shard: int) -> None:
        super().__init__()
        self._store = store
        self._layout = layout
        self._shard = shard
        self._draft_label = draft_label(shard, layout.scenes(shard).stop)
        self._tars: dict[str, _TarWriter] = {}
        self._suffixes: list[str] = []

    def add(self, scene: int, view: int, members: Members) -> None:
        """Append one sample's files to the tar of its split."""
        split = self._layout.split_of(scene)
        self._suffixes = list(members)
        with self._store.explain_errors("write to"):
            if split not in self._tars:
                draft = self.enter_context(self._store.draft(self._draft_label))
                self._tars[split] = _TarWriter(draft)
            for suffix, data in members.items():
                self._tars[split].add(f"{sample_key(scene, view)}.{suffix}", data)

    def commit(self, notes: dict[str, Any]) -> Receipt:
        """Publish the tars and then the receipt, which also keeps `notes`. Return that receipt."""
        scenes = self._layout.scenes(self._shard)
        content = {"start": scenes.start, "stop": scenes.stop, "members": self._suffixes, **notes}
        with self._store.explain_errors("write to"):
            content["tars"] = {split: tar.finish() for split, tar in self._tars.items()}
        content["crc32"] = zlib.crc32(orjson.dumps(content))
        sizes = tuple(self._tars[split].size if split in self._tars else 0 for split in SPLITS)
        receipt = Receipt(self._shard, scenes.stop, sizes)
        files = {split: tar.file for split, tar in self._tars.items()}
        with self._store.explain_errors("write to"):
            publish_shard(self._store, self._layout, receipt, files, orjson.dumps(content))
        return receipt


def publish_shard(store: Store, layout: Layout, receipt: Receipt, drafts: dict[str, IO[bytes]], content: bytes) -> None:
    """Give the drafts of a shard's tars, by split, their real names. Then write its receipt with this `content`."""
    # A short last shard must not replace the longer one of a job that has since grown the dataset.
    is_short = receipt.stop % layout.shard_size != 0
    if is_short and read_manifest(store)["n"] > layout.n:
        raise InputError(f"Another job has grown {store} beyond --n {layout.n}. Run again with its --n.")
    try:
        for split, draft in drafts.items():
            store.publish(draft, tar_name(split, receipt.shard))
        store.write(receipt.name, content, draft_label(receipt.shard, receipt.stop))
    except FileNotFoundError:
        # A twin job finished this shard first, and swept our drafts away with the rest. Then its receipt is
        # there. If it is not, reading it raises the error again.
        store.read(receipt.name, 0, 1)
