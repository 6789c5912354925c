"""The classes of a dataset's rigid objects, from its manifest alone. It may be of any release."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthgen.dataset.manifest import Manifest


@dataclass(frozen=True, eq=False)
class ObjectClass:
    """One shape of one of the spec's objects."""

    name: str  # Its file's stem with `class_per_file`. Otherwise `part`, or `part/bolt` if `part` has several shapes.
    object: str  # The key in the spec's `objects`.
    model: int  # The index in that object's `shape`.
    shape: str  # A file, or a built-in shape.
    info: dict[str, Any] | None  # With `class_per_file`, its entry in the manifest's `classes`.


class DatasetClasses:
    """Iterates over a dataset's classes in the spec's order, and finds those of a label's objects."""

    def __init__(self, manifest: Manifest) -> None:
        self._objects = manifest["spec"]["objects"]
        self._infos = manifest.get("classes", {})
        self._classes: dict[tuple[str, int], ObjectClass] = {}
        for key, object_spec in self._objects.items():
            shapes = object_spec["shape"]
            for model, shape in enumerate(shapes):
                stem = Path(shape).stem
                if object_spec.get("class_per_file"):
                    self._classes[key, model] = ObjectClass(stem, key, model, shape, self._infos.get(stem, {}))
                else:
                    name = key if len(shapes) == 1 else f"{key}/{stem}"
                    self._classes[key, model] = ObjectClass(name, key, model, shape, info=None)

    def __iter__(self) -> Iterator[ObjectClass]:
        return iter(self._classes.values())

    def __len__(self) -> int:
        return len(self._classes)

    def instances(self, label: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], ObjectClass]]:
        """Yield each rigid object of a label: its name, which is its key in `mask_ids`, its entry, and its class."""
        for name, entry in label["objects"].items():
            if "joints" in entry:
                continue
            if "class" in entry:
                key = self._infos[entry["class"]]["object"]
            else:
                key = name if name in self._objects else name.rpartition("_")[0]  # A copy, such as `block_2`.
            yield name, entry, self._classes[key, entry.get("model", 0)]


def has_robot(manifest: Manifest) -> bool:
    """Return whether a dataset's scenes have a robot or a jointed object."""
    return bool(manifest["spec"]["scene"]["robot"]["model"] != "none")


def labels_only_objects(manifest: Manifest) -> bool:
    """Return whether a dataset labels the poses of rigid objects and has no other target, as `objects` and `bin` do."""
    spec = manifest["spec"]
    return spec["labels"]["target"] == "none" and bool(spec["objects"])
