"""Random access to a rendered dataset."""

import bisect
import operator
import os
import zlib
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from synthgen.dataset.layout import SPLITS, sample_key, tar_name
from synthgen.dataset.manifest import layout_of, read_manifest
from synthgen.dataset.padding import Padding, load_label, strip_placeholders
from synthgen.dataset.sample import Sample, decode
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import read_receipt, survey
from synthgen.errors import DatasetError, InputError, suggest

# Once a shard has been read from, the places of its files are kept. At 12 bytes a file, this limit is 768 MB.
_MAX_CACHED_FILES = 64_000_000


class _ShardContents(NamedTuple):
    """Where a shard's files lie in its tars."""

    suffixes: list[str]  # of each sample's files, in order
    tables: dict[str, np.ndarray]  # for each split, (samples, files, 3): the offset, the size and the CRC-32


class Dataset:
    """The samples of a split (`train`, `validation` or `all`), in order of scene and view.

    `location` is a folder or a URL such as `s3://bucket/fine`. By default, a dataset that lacks a shard is refused.

    - `partial=True` reads whichever shards are finished.
    - `shards` reads only the shards with these numbers. They must be finished, unless `partial` is set too.
    - `passes` names the passes to read beside the image, such as `depth`. By default all are read.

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
        self.split = split
        self._store = open_store(location)
        self.manifest = read_manifest(self._store)
        self._layout = layout_of(self.manifest)

        stored_passes = self.manifest["passes"]
        self.passes = tuple(stored_passes if passes is None else passes)
        for name in self.passes:
            if name not in stored_passes:
                raise InputError(f"{self._store} has no pass '{name}'. {suggest(name, stored_passes)}")
        self._default_suffixes = {"jpg", "png", "json", *(f"{name}.png" for name in self.passes)}

        state = survey(self._store, self._layout)
        if not partial:
            self._require_shards(state.faults, shards)
        self._receipts = state.done
        self.shards = sorted(state.done if shards is None else state.done.keys() & shards)
        self._shard_starts = self._count_samples()
        self._contents_by_shard: dict[int, _ShardContents] = {}
        self._latest_contents: tuple[int, _ShardContents] | None = None

    def __len__(self) -> int:
        return self._shard_starts[-1]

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
        """The `Padding` that adds placeholders to a label, so that all labels of this dataset have the same keys."""
        manifest = self.manifest
        classes = manifest.get("classes", {})
        return Padding.of(manifest["spec"], manifest["robot_size"], manifest["target_ranges"], classes)

    def label(self, index: int) -> dict[str, Any]:
        """Return a sample's label, without reading its image."""
        return load_label(self.files(index, {"json"})["json"])

    def files(self, index: int, suffixes: Collection[str] | None = None) -> dict[str, memoryview]:
        """Return a sample's files as stored, by suffix (`jpg`, `json`, `mask.png`...). Their checksums are verified.

        By default they are the image, the label and this reader's `passes`.
        """
        shard, scene, view = self._locate(index)
        layout = self._layout
        split = layout.split_of(scene)
        rank_in_tar = layout.count_before(split, scene) - layout.count_before(split, shard * layout.shard_size)
        stored_suffixes, tables = self._contents_by_shard.get(shard) or self._read_contents(shard)
        places = tables[split][rank_in_tar * layout.views + view].tolist()
        wanted = self._default_suffixes if suffixes is None else suffixes
        entries = [entry for entry in zip(stored_suffixes, places, strict=True) if entry[0] in wanted]

        # A sample's files lie together, so one read fetches them all.
        _, (start, _, _) = entries[0]
        _, (last_offset, last_size, _) = entries[-1]
        data = memoryview(self._store.read(tar_name(split, shard), start, last_offset + last_size - start))
        files = {}
        for suffix, (offset, size, checksum) in entries:
            file = data[offset - start : offset - start + size]
            if zlib.crc32(file) != checksum:
                raise self._damage_error(f"{sample_key(scene, view)}.{suffix} in {tar_name(split, shard)} is damaged")
            files[suffix] = file
        return files

    def encoded_labels(self, shard: int) -> list[bytes]:
        """Return the JSON labels, without placeholders, of one of `shards`. Each of its tars is opened only once."""
        suffixes, tables = self._read_contents(shard)
        labels = []
        for split, table in tables.items():
            with self._store.open(tar_name(split, shard)) as file:
                for offset, size, checksum in table[:, suffixes.index("json")].tolist():
                    file.seek(offset)
                    stored = file.read(size)
                    if zlib.crc32(stored) != checksum:
                        raise self._damage_error(f"a label in {tar_name(split, shard)} is damaged")
                    labels.append(strip_placeholders(stored))
        return labels

    def receipt(self, shard: int) -> dict[str, Any]:
        """Return what was recorded when one of `shards` was written."""
        try:
            return read_receipt(self._store, self._receipts[shard])
        except DatasetError as error:
            raise self._damage_error(str(error)) from None

    def _require_shards(self, faults: dict[int, str], shards: Collection[int] | None) -> None:
        """Raise if one of `shards`, which by default are all, has a fault."""
        for shard, fault in faults.items():
            if shards is None or shard in shards:
                raise DatasetError(
                    f"{self._store} lacks {len(faults):,} of its {self._layout.shards:,} shards "
                    f"(shard {shard}: {fault}). "
                    "Run the same `synthgen render` again to finish it. To use only the shards that are there, pass "
                    "--partial to `train` or `export`, or partial=True in Python."
                )

    def _count_samples(self) -> list[int]:
        """Return the index of the first sample of each of `shards`, followed by the number of all samples."""
        layout = self._layout
        starts = np.array(self.shards, np.int64) * layout.shard_size
        stops = np.minimum(starts + layout.shard_size, layout.n)
        scene_counts = layout.count_before(self.split, stops) - layout.count_before(self.split, starts)
        return [0, *np.cumsum(scene_counts * layout.views).tolist()]

    def _locate(self, index: int) -> tuple[int, int, int]:
        """Return the shard, the scene and the view of a sample. A negative index counts from the end."""
        length = self._shard_starts[-1]
        position = operator.index(index)
        if position < 0:
            position += length
        if not 0 <= position < length:
            raise IndexError(f"There is no sample {index} in a split with {length:,}.")
        layout = self._layout
        slot = bisect.bisect_right(self._shard_starts, position) - 1
        shard = self.shards[slot]
        rank_in_shard, view = divmod(position - self._shard_starts[slot], layout.views)
        rank = layout.count_before(self.split, shard * layout.shard_size) + rank_in_shard
        return shard, layout.nth_scene(self.split, rank), view

    def _read_contents(self, shard: int) -> _ShardContents:
        """Read a shard's contents from its receipt, and keep them if there is room. The latest are always kept."""
        latest = self._latest_contents  # Another thread may replace it at any time.
        if latest is not None and latest[0] == shard:
            return latest[1]
        receipt = self.receipt(shard)
        suffixes = receipt["members"]
        dtype = np.uint32 if max(self._receipts[shard].sizes) < 2**32 else np.int64
        tables = {}
        for split, tar in receipt["tars"].items():
            columns = np.array([tar["offsets"], tar["sizes"], tar["crc32"]], dtype)
            tables[split] = columns.T.reshape(-1, len(suffixes), 3)
        contents = _ShardContents(suffixes, tables)

        # Under a shuffle every shard is as likely as another, so nothing is evicted, and threads need no lock.
        files_per_shard = self._layout.shard_size * self._layout.views * len(suffixes)
        if len(self._contents_by_shard) * files_per_shard < _MAX_CACHED_FILES:
            self._contents_by_shard[shard] = contents
        self._latest_contents = (shard, contents)
        return contents

    def _damage_error(self, what: str) -> DatasetError:
        return DatasetError(f"{self._store}: {what}. Run `synthgen verify --repair` on it.")


def open_test_split(
    location: str | os.PathLike[str],
    split: str | None = None,
    passes: Collection[str] | None = None,
    partial: bool = False,
) -> Dataset:
    """Return the split to test on. By default that is `validation`, or `train` where that is all there is."""
    data = Dataset(location, split or "validation", passes=passes, partial=partial)
    if split or len(data):
        return data
    return Dataset(location, "train", passes=passes, partial=partial)
