"""Placeholders that give all labels of a dataset the same keys and types, and their removal.

Hugging Face `datasets` takes its schema from the first five samples, and PyTorch's collation its keys from the first
of a batch. Both drop any other key without a word. So labels are stored and batched with placeholders.

This works from the manifest's plain data, since reading a dataset must not import the spec's models.
"""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from synthgen.dataset.manifest import can_distort
from synthgen.dataset.spec_values import discrete_values, extreme_values

Label = dict[str, Any]
_Section = dict[str, Any]  # of the resolved spec

_NO_BOX = [0.0] * 4
_NO_DISTORTION = [0.0] * 5
_USUAL_PERIOD = "usual_theta_period"  # Without it, only the manifest could tell that a period is a placeholder.
_MAX_NAMED_PLACEHOLDERS = 100  # For one object whose files are classes. More would make labels large and slow.
_SIGNS_OF_PADDING = (
    b'"present":',
    b'"box":' + orjson.dumps(_NO_BOX),
    b'"distortion":' + orjson.dumps(_NO_DISTORTION),
    orjson.dumps(_USUAL_PERIOD),
)


@dataclass(frozen=True)
class Padding:
    """What the labels of one dataset can lack."""

    objects: dict[str, Label | None]  # every copy in order, with its placeholder if it can be absent
    # For each class of an object with too many names to pad, that object's key. Such copies are stored under numbered
    # keys, and have their `name` inside.
    numbered_classes: dict[str, str]
    boxes: bool  # whether labels have 2D boxes, which a part that reaches behind the camera lacks
    distortion: bool  # whether a lens can distort
    usual_theta_period: float | None  # radians; None if the period is the same in every scene

    @classmethod
    def of(
        cls, spec: _Section, robot_size: float, target_ranges: dict[str, list[float]], classes: dict[str, _Section]
    ) -> "Padding":
        """Return a dataset's padding. The arguments are the manifest's entries of those names."""
        extras = spec["labels"]["extras"]
        randomized = bool(spec["randomizers"])  # A randomizer can remove or resize any object.
        objects: dict[str, Label | None] = {}
        numbered_classes: dict[str, str] = {}
        for name, thing in spec["objects"].items():
            min_count = 0 if randomized else round(min(extreme_values(thing["count"], robot_size)))
            max_count = round(max(extreme_values(thing["count"])))
            absent = _absent_object(thing, extras)
            copies_by_class = {key: entry["copies"] for key, entry in classes.items() if entry["object"] == name}
            if sum(map(len, copies_by_class.values())) > _MAX_NAMED_PLACEHOLDERS:
                numbered_classes |= dict.fromkeys(copies_by_class, name)
                for copy in range(max_count):
                    objects[_numbered_key(name, copy)] = {"name": "", "class": ""} | absent
            elif copies_by_class:
                for class_name, copies in copies_by_class.items():
                    objects |= dict.fromkeys(copies, {"class": class_name} | absent)
            else:
                for copy in range(max_count):
                    objects[f"{name}_{copy + 1}" if copy else name] = None if copy < min_count else absent
        period = None
        if "theta" in target_ranges:
            target = next(iter(spec["objects"].values()))
            if randomized or _period_can_vary(target, robot_size):
                period = float(target_ranges["theta"][1])
        return cls(
            objects=objects,
            numbered_classes=numbered_classes,
            boxes="boxes" in extras,
            distortion=can_distort(spec),
            usual_theta_period=period,
        )

    def pad(self, label: Label) -> Label:
        """Return the label with a placeholder for all that it lacks. The one that is given stays as it is."""
        padded = label | {"objects": self._pad_objects(label["objects"])}
        if self.distortion and "distortion" not in label["camera"]:
            padded["camera"] = label["camera"] | {"distortion": _NO_DISTORTION}
        if "tool" in label:
            padded["tool"] = self._pad_box(label["tool"])
        if self.usual_theta_period is not None:
            padded.setdefault("theta_period", self.usual_theta_period)
            _move_to_end(padded, "target")
            padded[_USUAL_PERIOD] = self.usual_theta_period
        return padded

    def _pad_objects(self, objects: Label) -> Label:
        if self.numbered_classes:
            objects = self._under_numbered_keys(objects)
        padded = {name: self._pad_object(entry) for name, entry in objects.items()}
        for name, placeholder in self.objects.items():
            if placeholder is not None:
                padded[name] = padded[name] | {"present": True} if name in objects else placeholder
            _move_to_end(padded, name)
        return padded

    def _under_numbered_keys(self, objects: Label) -> Label:
        renamed = {}
        copy_counts: Counter[str] = Counter()
        for name, entry in objects.items():
            owner = self.numbered_classes.get(entry.get("class"))
            if owner is None:
                renamed[name] = entry
            else:
                renamed[_numbered_key(owner, copy_counts[owner])] = {"name": name} | entry
                copy_counts[owner] += 1
        return renamed

    def _pad_object(self, entry: Label) -> Label:
        if self.boxes and "links" in entry:
            return entry | {"links": {name: self._pad_box(link) for name, link in entry["links"].items()}}
        return entry if "joints" in entry else self._pad_box(entry)  # The robot as a whole has no box.

    def _pad_box(self, entry: Label) -> Label:
        if not self.boxes or "box" in entry:
            return entry
        padded = entry | {"box": _NO_BOX}
        _move_to_end(padded, "keypoints")
        return padded


def load_label(stored: bytes | memoryview) -> Label:
    """Parse a stored label, and return it without its placeholders."""
    label = orjson.loads(stored)
    objects = {}
    for key, entry in label["objects"].items():
        if entry.pop("present", True):
            objects[entry.pop("name", key)] = entry
    label["objects"] = objects
    links = objects.get("robot", {}).get("links", {})
    for entry in (*objects.values(), *links.values(), label.get("tool", {})):
        if entry.get("box") == _NO_BOX:
            del entry["box"]
    if label["camera"].get("distortion") == _NO_DISTORTION:
        del label["camera"]["distortion"]
    usual_period = label.pop(_USUAL_PERIOD, None)
    if usual_period is not None and usual_period == label["theta_period"]:
        del label["theta_period"]
    return label


def strip_placeholders(stored: bytes) -> bytes:
    """Return a stored label's JSON without its placeholders. A label that has no placeholder is not parsed."""
    if any(sign in stored for sign in _SIGNS_OF_PADDING):
        return orjson.dumps(load_label(stored))
    return stored


def _numbered_key(object_name: str, copy: int) -> str:
    """The slash keeps it from being the name of any copy, since no stem has one."""
    return f"{object_name}/{copy + 1}"


def _move_to_end(entries: Label, key: str) -> None:
    """Keys keep one order with and without placeholders, since Arrow counts the order as part of a type."""
    if key in entries:
        entries[key] = entries.pop(key)


def _absent_object(thing: _Section, extras: list[str]) -> Label:
    entry: Label = {"base_from_object": np.eye(4).tolist(), "size": [0.0] * 3}
    if len(thing["shape"]) > 1 or _is_mesh(thing["shape"][0]):
        entry |= {"centre": [0.0] * 3, "model": 0}
    entry["visible"] = 0.0
    if "boxes" in extras:
        entry["box"] = _NO_BOX
    if "keypoints" in extras:
        # The default keypoints are the eight corners of its box.
        count = 8 if thing["keypoints_mm"] is None else len(thing["keypoints_mm"])
        entry["keypoints"] = [[0.0, 0.0, 0]] * count
    entry["present"] = False
    return entry


def _is_mesh(shape: str) -> bool:
    return os.path.isabs(shape)


def _period_can_vary(thing: _Section, robot_size: float) -> bool:
    """Whether the target's symmetry about the vertical can depend on its shape, its size or the side it lies on."""
    if len(set(thing["shape"])) > 1 or thing["symmetry"]:
        return True
    if thing["shape"][0] != "box":
        return False
    lengths = discrete_values(thing["size_mm"]["x"], robot_size)
    widths = discrete_values(thing["size_mm"]["y"], robot_size)
    can_be_square = bool(lengths & widths)
    return can_be_square and len(lengths | widths) > 1
