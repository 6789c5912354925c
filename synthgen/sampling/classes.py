"""The names and mask ids of a scene's parts, where each file of an object is a class of its own.

The slots of such an object hold any of its files. A copy's name and id therefore follow from the scene's shapes: the
first slot that holds bolt.stl is `bolt`, and the next is `bolt_2`.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.sampling.shape_library import MODEL_WINDOW
from synthgen.spec.layout import Thing, copy_names
from synthgen.spec.model import Spec

_MAX_MASK_ID = 65_535  # A mask has at most 16 bits.
_SCENERY_PREFIX = "scene/"  # For a table or a distractor whose name is also the stem of an object's file.


class ClassedObject(NamedTuple):
    """An object with `class_per_file`, as a world has it."""

    name: str  # Its key in the spec.
    parts: list[int]
    first_shape: int  # Its files' shapes are consecutive.


@dataclass(frozen=True)
class _IdTable:
    parts: list[int]
    first_shape: int
    ids: np.ndarray  # (files, copies)


class PartNames:
    """The names that parts have in labels and masks.

    Attributes:
        mask_ids: The value in a mask for each name. They start at 1, since 0 is the background.
        classes: For each class that is a file, its `object` in the spec, its index in `shape`, and its `copies`.
    """

    def __init__(self, spec: Spec, part_names: Sequence[str], classed: Iterable[ClassedObject]) -> None:
        self.classes = _name_classes(spec)
        class_copies = {copy for entry in self.classes.values() for copy in entry["copies"]}
        object_of_part = {part: each for each in classed for part in each.parts}

        self.mask_ids: dict[str, int] = {}
        self._fixed_ids = np.zeros(len(part_names), int)
        self._tables: list[_IdTable] = []
        for part, name in enumerate(part_names):
            if part not in object_of_part:
                self._fixed_ids[part] = self._id_for(_SCENERY_PREFIX + name if name in class_copies else name)
            elif part == object_of_part[part].parts[0]:
                self._add_table(spec, object_of_part[part])
        self._names = np.array(["", *self.mask_ids], object)

    def ids(self, shapes: np.ndarray) -> np.ndarray:
        """Return the (..., P) mask ids of the parts of scenes with (..., P) shapes. An absent part's means nothing."""
        ids = np.broadcast_to(self._fixed_ids, shapes.shape).copy()
        for table in self._tables:
            held = shapes[..., table.parts]
            is_present = held >= 0
            is_same = (held[..., :, None] == held[..., None, :]) & is_present[..., None]
            earlier_copies = np.tril(is_same, -1).sum(axis=-1)
            ids[..., table.parts] = table.ids[np.where(is_present, held - table.first_shape, 0), earlier_copies]
        return ids

    def names(self, shapes: np.ndarray) -> np.ndarray:
        """Return the (..., P) names that go with `ids`."""
        return self._names[self.ids(shapes)]

    def _id_for(self, name: str) -> int:
        return self.mask_ids.setdefault(name, len(self.mask_ids) + 1)

    def _add_table(self, spec: Spec, classed: ClassedObject) -> None:
        copies_by_file = [entry["copies"] for entry in self.classes.values() if entry["object"] == classed.name]
        ids = np.array([[self._id_for(name) for name in copies] for copies in copies_by_file])
        if len(self.mask_ids) > _MAX_MASK_ID - len(self._fixed_ids):
            file_count, copy_count = ids.shape
            message = (
                f"{file_count:,} files with up to {copy_count} copies each need more than a mask's {_MAX_MASK_ID:,} "
                "ids. Give fewer files, a lower `count`, or a higher `different`."
            )
            raise spec.error(f"objects.{classed.name}", message)
        self._tables.append(_IdTable(classed.parts, classed.first_shape, ids))


def _name_classes(spec: Spec) -> dict[str, dict[str, Any]]:
    """Return each class that is a file, by its name. A copy's number is skipped where that name is a file's stem."""
    classed = {name: thing for name, thing in spec.objects.items() if thing.class_per_file and thing.max_copies}
    taken = {Path(file).stem for thing in classed.values() for file in thing.shape}
    for name, thing in spec.objects.items():
        if not thing.class_per_file:
            taken.update(copy_names(name, thing))

    classes = {}
    for name, thing in classed.items():
        copy_count = _max_copies_of_one_file(spec, thing)
        for index, file in enumerate(thing.shape):
            stem = Path(file).stem
            numbered = (f"{stem}_{number}" for number in itertools.count(2))
            free = (copy for copy in numbered if copy not in taken)
            copies = [stem, *itertools.islice(free, copy_count - 1)]
            taken.update(copies)
            classes[stem] = {"object": name, "model": index, "copies": copies}
    return classes


def _max_copies_of_one_file(spec: Spec, thing: Thing) -> int:
    if thing.different is None or spec.randomizers:  # A randomizer may give every slot the same file.
        return thing.max_copies
    fewest_different = min(round(thing.different.support[0]), len(thing.shape), MODEL_WINDOW)
    return math.ceil(thing.max_copies / fewest_different)
