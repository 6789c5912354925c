"""Opens the splits of a dataset for an export."""

import os
import warnings
from collections.abc import Sequence

from synthgen.dataset.layout import SPLITS
from synthgen.dataset.manifest import layout_of
from synthgen.dataset.reader import Dataset
from synthgen.errors import DatasetError, InputError

_BOP_AND_COCO_NAMES = {"train": "train", "validation": "val"}


def open_splits(location: str | os.PathLike[str], partial: bool, splits: Sequence[str] = SPLITS) -> dict[str, Dataset]:
    """Return those of `splits` that have samples, by name. If `partial` leaves some out, a warning says how many.

    A running job adds shards, which shifts the samples' indices. So an export opens each split only once.
    """
    datasets = {split: Dataset(location, split, partial=partial) for split in splits}
    first = datasets[splits[0]]
    if not first.shards:
        raise DatasetError(f"{location} has no finished shard yet, so there is nothing to export.")
    image_count = count_samples(datasets)
    if not image_count:
        raise InputError(f"{location} has no {splits[0]} split, or no finished shard of it.")
    layout = layout_of(first.manifest)
    if len(first.shards) < layout.shards:
        planned_scenes = sum(layout.count_before(split, layout.n) for split in splits)
        warnings.warn(
            f"{location} is incomplete. Exporting {len(first.shards):,} of its {layout.shards:,} shards: "
            f"{image_count:,} of {layout.views * planned_scenes:,} images.",
            stacklevel=2,
        )
    return {split: data for split, data in datasets.items() if len(data)}


def open_all_samples(location: str | os.PathLike[str], partial: bool) -> Dataset:
    """Return both splits as one dataset, with the checks and the warning of `open_splits`."""
    return open_splits(location, partial, ["all"])["all"]


def open_masked_splits(location: str | os.PathLike[str], partial: bool) -> dict[str, Dataset]:
    """Return the splits by BOP's and COCO's names for them, `train` and `val`. Raise unless they have masks."""
    splits = open_splits(location, partial)
    if any("mask" not in data.passes for data in splits.values()):
        raise InputError(f"{location} has no masks, which an export needs. Render it with --passes mask,depth.")
    return {_BOP_AND_COCO_NAMES[split]: data for split, data in splits.items()}


def count_samples(splits: dict[str, Dataset]) -> int:
    """Return the number of samples in all of the splits."""
    return sum(len(data) for data in splits.values())
