"""What every export needs."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.files import drafted

SPLIT_NAMES = {"train": "train", "validation": "val"}


def open_splits(location: str | os.PathLike[str]) -> dict[str, Dataset]:
    """The splits that have samples, by the names that other formats give them."""
    splits = {theirs: Dataset(location, ours) for ours, theirs in SPLIT_NAMES.items()}
    if "mask" not in splits["train"].passes:
        raise InputError(f"{location} has no masks, which an export needs. Render it with --passes mask,depth.")
    return {name: data for name, data in splits.items() if len(data)}


@contextlib.contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` only if the block ends well."""
    out = out.resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Choose another --out.")
    with drafted(out) as draft:
        draft.mkdir()
        yield draft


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
