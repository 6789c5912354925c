"""Reads what this method's networks need from a sample's label."""

from typing import Any

Label = dict[str, Any]


def first_object(label: Label) -> dict[str, Any]:
    """Return the entry of the object whose pose is the target."""
    return next(entry for name, entry in label["objects"].items() if name != "robot")
