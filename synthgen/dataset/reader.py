"""Random access to a rendered dataset."""

import bisect
import operator
import os
import zlib
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from synthgen.dataset.layout import SPLITS, sample_key, tar_name
from synthgen.dataset.manifest import layout_of, read_manifest
from synthgen.dataset.padding import Padding, load_label, strip_placeholders
from synthgen.dataset.sample import Sample, decode
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import read_receipt, survey
from synthgen.errors import DatasetError, InputError, suggest

_INDEXED_FILES = 64_000_000  # whose offsets are kept, at 12 bytes each, once their shard has been read from
_Index = tuple[list[str], dict[str, np.ndarray]]


class Dataset:
    """The samples of a split (`train`, `validation` or `all`), in order of scene and view.

    `location` is a folder or a URL such as `s3://bucket/fine`. An incomplete dataset is refused unless
    `partial` asks for the shards that are there, or `shards` names some that are. `passes` limits which passes are
    read; by default all are.
    It holds no open file, so it works as it is in a multi-worker PyTorch DataLoader.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        split: str = "train",
        *,
        partial: bool = False,
        passes: Collection[str] | None = None,
        shards: Collection[int] | None = None,
    ) -> None:
        if split not in (*SPLITS, "all"):
            raise InputError(f"No split is called '{split}'. {suggest(split, (*SPLITS, 'all'))}")
        self.split, self._store = split, open_store(location)
        self.manifest = read_manifest(self._store)
        self._layout = layout = layout_of(self.manifest)
        self.passes = tuple(self.manifest["passes"] if passes is None else passes)
        for name in set(self.passes) - set(self.manifest["passes"]):
            raise InputError(f"{self._store} has no pass '{name}'. {suggest(name, self.manifest['passes'])}")
        found = survey(self._store, layout)
        lacking = {shard: fault for shard, fault in found.faults.items() if shards is None or shard in shards}
        if lacking and not partial:
            shard, fault = next(iter(lacking.items()))
            raise DatasetError(
                f"{self._store} lacks {len(found.faults):,} of its {layout.shards:,} shards (shard {shard}: {fault}). "
                "Run the same `synthgen render` again to finish it. To use only the shards that are there, give "
                "`train` or `export` --partial, or in Python partial=True."
            )
        self._receipts = found.done
        self.shards = sorted(found.done if shards is None else found.done.keys() & shards)
        starts = np.array(self.shards, np.int64) * layout.shard_size
        counts = layout.before(split, np.minimum(starts + layout.shard_size, layout.n)) - layout.before(split, starts)
        self._firsts: list[int] = [0, *np.cumsum(counts * layout.views).tolist()]
        self._wanted = {"jpg", "png", "json", *(f"{name}.png" for name in self.passes)}
        self._indices: dict[int, _Index] = {}
        self._latest: tuple[int, _Index] | None = None

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Sample:
        sample = decode(self.files(index))
        sample.padding = self.padding
        return sample

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Dataset({str(self._store)!r}, split={self.split!r}, {len(self):,} samples)"

    @cached_property
    def padding(self) -> Padding:
        """Its `pad(label)` gives every label of this dataset the same keys."""
        return Padding.of(self.manifest["spec"], self.manifest["robot_size"], self.manifest["target_ranges"])

    def label(self, index: int) -> dict[str, Any]:
        """A sample's label, without reading its image."""
        return load_label(self.files(index, {"json"})["json"])

    def files(self, index: int, suffixes: Collection[str] | None = None) -> dict[str, memoryview]:
        """A sample's files as stored, by suffix (`jpg`, `json`, `mask.png`...), checked against their checksums."""
        layout, position = self._layout, operator.index(index)
        position += len(self) * (position < 0)
        if not 0 <= position < len(self):
            raise IndexError(f"Sample {index} of a split with {len(self):,}.")
        at = bisect.bisect_right(self._firsts, position) - 1
        shard, (rank, view) = self.shards[at], divmod(position - self._firsts[at], layout.views)
        start = shard * layout.shard_size
        scene = layout.nth(self.split, layout.before(self.split, start) + rank)
        split = layout.split_of(scene)
        names, tables = self._indices.get(shard) or self._index(shard)
        entries = tables[split][(layout.before(split, scene) - layout.before(split, start)) * layout.views + view]
        wanted = self._wanted if suffixes is None else suffixes
        chosen: list[Any] = [
            (name, *entry) for name, entry in zip(names, entries.tolist(), strict=True) if name in wanted
        ]
        first, last = chosen[0][1], chosen[-1][1] + chosen[-1][2]
        span = memoryview(self._store.read(tar_name(split, shard), first, last - first))
        files = {name: span[offset - first : offset - first + size] for name, offset, size, _ in chosen}
        for name, _, _, checksum in chosen:
            if zlib.crc32(files[name]) != checksum:
                raise self._damaged(f"{sample_key(scene, view)}.{name} in {tar_name(split, shard)} is damaged")
        return files

    def encoded_labels(self, shard: int) -> list[bytes]:
        """The JSON labels, without placeholders, of one of `shards`. Each of its tars is opened only once."""
        names, tables = self._index(shard)
        labels = []
        for split, table in tables.items():
            with self._store.open(tar_name(split, shard)) as file:
                for offset, size, checksum in table[:, names.index("json")].tolist():
                    file.seek(offset)
                    labels.append(file.read(size))
                    if zlib.crc32(labels[-1]) != checksum:
                        raise self._damaged(f"a label in {tar_name(split, shard)} is damaged")
        return [strip_placeholders(label) for label in labels]

    def receipt(self, shard: int) -> dict[str, Any]:
        """What was recorded when one of `shards` was written."""
        try:
            return read_receipt(self._store, self._receipts[shard])
        except DatasetError as error:
            raise self._damaged(str(error)) from None

    def _index(self, shard: int) -> _Index:
        """A shard's suffixes, and for each split the offset, size and checksum of every sample's files."""
        if (latest := self._latest) and latest[0] == shard:
            return latest[1]
        receipt, kind = self.receipt(shard), np.uint32 if max(self._receipts[shard].sizes) < 2**32 else np.int64
        names = receipt["members"]
        tables = {
            split: np.array([tar["offsets"], tar["sizes"], tar["crc32"]], kind).T.reshape(-1, len(names), 3)
            for split, tar in receipt["tars"].items()
        }
        # Under a shuffle no shard is worth more than another, so nothing is evicted, and threads need no lock.
        if len(self._indices) * self._layout.shard_size * self._layout.views * len(names) < _INDEXED_FILES:
            self._indices[shard] = names, tables
        self._latest = shard, (names, tables)
        return names, tables

    def _damaged(self, what: str) -> DatasetError:
        return DatasetError(f"{self._store}: {what}. Run `synthgen verify --repair` on it.")


def held_out(
    location: str | os.PathLike[str],
    split: str | None = None,
    passes: Collection[str] | None = None,
    partial: bool = False,
) -> Dataset:
    """The split to test on. By default that is `validation`, or `train` where that is all there is."""
    data = Dataset(location, split or "validation", passes=passes, partial=partial)
    return data if split or len(data) else Dataset(location, "train", passes=passes, partial=partial)
