"""What every export needs."""

import collections
import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, TypeVar

import cv2
import numpy as np
import orjson

from synthgen.dataset.layout import SPLITS
from synthgen.dataset.manifest import layout_of
from synthgen.dataset.reader import Dataset
from synthgen.errors import DatasetError, InputError
from synthgen.formats.interrupts import defer_interrupts, raise_if_interrupted
from synthgen.resources import cores

SPLIT_NAMES = {"train": "train", "validation": "val"}
_MOST_THREADS = 16
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def open_splits(location: str | os.PathLike[str], partial: bool, splits: Sequence[str] = SPLITS) -> dict[str, Dataset]:
    """Those of `splits` that have samples. With `partial`, it says how much of an incomplete dataset that is.

    A running job adds shards, which shifts the samples' indices. So an export opens each split only once.
    """
    opened = {split: Dataset(location, split, partial=partial) for split in splits}
    first = opened[splits[0]]
    layout = layout_of(first.manifest)
    if not first.shards:
        raise DatasetError(f"{location} has no finished shard yet, so there is nothing to export.")
    images = sum(map(len, opened.values()))
    if not images:
        raise InputError(f"{location} has no {splits[0]} split, or no finished shard of it.")
    if len(first.shards) < layout.shards:
        planned = layout.views * sum(layout.before(split, layout.n) for split in splits)
        warnings.warn(
            f"{location} is incomplete. Exporting {len(first.shards):,} of its {layout.shards:,} shards: "
            f"{images:,} of {planned:,} images.",
            stacklevel=2,
        )
    return {split: data for split, data in opened.items() if len(data)}


def open_masked_splits(location: str | os.PathLike[str], partial: bool) -> dict[str, Dataset]:
    """As `open_splits`, for BOP and COCO: by their names for the splits, and only if there are masks."""
    splits = {SPLIT_NAMES[split]: data for split, data in open_splits(location, partial).items()}
    if any("mask" not in data.passes for data in splits.values()):
        raise InputError(f"{location} has no masks, which an export needs. Render it with --passes mask,depth.")
    return splits


@contextlib.contextmanager
def map_in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[Iterator[_Result]]:
    """Yield the results in order. Only a few items are in hand at once, and no thread outlives the block."""
    threads = min(cores(), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads)

    def results() -> Iterator[_Result]:
        running: collections.deque[Future[_Result]] = collections.deque()
        for item in items:
            raise_if_interrupted()
            # An exception in the middle of `submit` can leave one of the pool's locks held for ever.
            with defer_interrupts():
                running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    try:
        yield results()
    finally:
        with defer_interrupts():
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def json_list(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    """Yield a function that adds an item to a JSON list in `file`, so that memory does not grow with the list."""
    separator = b""

    def append(item: Any) -> None:
        nonlocal separator
        file.write(separator + orjson.dumps(item))
        separator = b","

    file.write(b"[")
    yield append
    file.write(b"]")


def coco_region(mask: np.ndarray) -> dict[str, Any]:
    """The box, area and run-length segmentation of an (H, W) boolean mask, as a COCO annotation holds them."""
    flat = mask.ravel(order="F")
    changes = np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1]))
    runs = np.diff(changes, prepend=0)
    return {
        "bbox": bounding_box(mask),
        "area": int(runs[1::2].sum()),
        "iscrowd": 0,
        "segmentation": {"size": mask.shape, "counts": runs.tolist()},
    }


def bounding_box(mask: np.ndarray) -> list[int] | None:
    """Left, top, width and height of a mask's pixels."""
    box = cv2.boundingRect(mask.view(np.uint8))
    return [*box] if box[2] else None


def kind_of(name: str, objects: dict[str, object]) -> str:
    """The entry in the spec's `objects` that a labelled copy, such as `block_2`, comes from."""
    return name if name in objects else name.rpartition("_")[0]


def model_title(name: str, shapes: list[str], shape: str) -> str:
    """What one of an object's shapes is called."""
    return name if len(shapes) == 1 else f"{name}/{Path(shape).stem}"
