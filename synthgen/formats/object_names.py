"""The names of a dataset's objects and of their shapes, as the COCO and BOP exports use them."""

from collections.abc import Container
from pathlib import Path


def name_in_spec(label_name: str, spec_names: Container[str]) -> str:
    """Return the key in the spec's `objects` that a labelled copy comes from: `block` for `block_2`."""
    if label_name in spec_names:
        return label_name
    return label_name.rpartition("_")[0]


def shape_title(object_name: str, shapes: list[str], shape: str) -> str:
    """Return the name of one of an object's `shapes`: `part/bolt`, or just `part` if it has no other shape."""
    if len(shapes) == 1:
        return object_name
    return f"{object_name}/{Path(shape).stem}"
