"""Tells whether `evaluate` is asked about rigid objects. It is quick to import, since every evaluation asks."""

import contextlib
from pathlib import Path

from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.evaluate.bop.splits import list_image_splits
from synthgen.formats.sequence_reader import is_dataset
from synthgen.methods.registry import METHODS, method_of_weights
from synthgen.recorded.classes import labels_only_objects


def is_rigid_evaluation(location: str, models: tuple[str, ...], method: str | None) -> bool:
    """Return whether the test set, the first model or the method is one for rigid objects."""
    if is_rigid_dataset(location) or is_bop_dataset(location):
        return True
    if any(method in each.estimators for each in METHODS if each.answers_with == "rigid"):
        return True
    with contextlib.suppress(InputError):  # A model that cannot be read is reported when it is loaded.
        return bool(models) and method_of_weights(models[0]).answers_with == "rigid"
    return False


def is_rigid_dataset(location: str) -> bool:
    """Return whether `location` is one of our datasets that labels its objects' poses, and no other target."""
    return is_dataset(location) and labels_only_objects(read_manifest(open_store(location)))


def has_rigid_objects(location: str) -> bool:
    """Return whether `location` is one of our datasets that has rigid objects, whatever else it labels."""
    return is_dataset(location) and bool(read_manifest(open_store(location))["spec"]["objects"])


def is_bop_dataset(location: str) -> bool:
    """Return whether `location` is a folder in BOP's format."""
    return not is_dataset(location) and bool(list_image_splits(Path(location)))
