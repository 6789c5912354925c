"""Counts a dataset's instances by class, for its report."""

from collections import defaultdict
from typing import Any

import numpy as np

from synthgen.bodies.symmetry import Symmetries
from synthgen.recorded.classes import DatasetClasses, ObjectClass
from synthgen.viewing.overlay import class_color

_MAX_ROWS = 60
_MOSTLY_VISIBLE = 0.7
_BARELY_VISIBLE = 0.1


def summarize_classes(classes: DatasetClasses, labels: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the table's `rows`, and the totals above it. Of many classes, the commonest and the rarest get a row."""
    entries_by_class = defaultdict(list)
    for label in labels:
        for _, entry, object_class in classes.instances(label):
            entries_by_class[object_class].append(entry)
    shown = list(classes)
    if len(shown) > _MAX_ROWS:
        shown.sort(key=lambda each: -len(entries_by_class.get(each, ())))
        shown = shown[: _MAX_ROWS // 2] + shown[-_MAX_ROWS // 2 :]
    return {
        "rows": [_row(each, entries_by_class.get(each, [])) for each in shown],
        "count": len(classes),
        "seen": len(entries_by_class),
        "instances": sum(map(len, entries_by_class.values())),
    }


def _row(object_class: ObjectClass, entries: list[dict[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": object_class.name, "instances": len(entries)}
    if object_class.info is not None:
        row["color"] = class_color(object_class.model)
        row["symmetry"] = Symmetries.from_entries(object_class.info).in_words()
    if entries:
        mean_size_mm = 1000 * np.mean([entry["size"] for entry in entries], axis=0)
        visible = np.array([entry["visible"] for entry in entries])
        row["size"] = " x ".join(f"{side:.1f}" for side in mean_size_mm)
        row["shares"] = [visible.mean(), (visible > _MOSTLY_VISIBLE).mean(), (visible < _BARELY_VISIBLE).mean()]
    return row
