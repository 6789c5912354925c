"""One self-contained HTML page about a dataset. It reads the dataset alone, and runs nothing that it names."""

import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from synthgen.dataset.reader import Dataset
from synthgen.errors import DatasetError
from synthgen.viewing import charts
from synthgen.viewing.overlay import pass_picture, with_label
from synthgen.viewing.page import embedded, page, without_folders

_SHOWN = 24
_LABELS = 3000
_RECEIPTS = 200


def report(location: str | os.PathLike[str]) -> str:
    data = Dataset(location, "all", partial=True)
    if not len(data):
        raise DatasetError(f"{location} has no finished shard yet.")
    labels = [data.label(i) for i in _spread(len(data), _LABELS)]
    receipts = [data.receipt(shard) for shard in data.shards[:_RECEIPTS]]
    layers = _places(labels)
    manifest = without_folders(data.manifest)
    return page(
        Path(__file__).with_name("report.html"),
        name=os.fspath(location).rstrip("/").rpartition("/")[2],
        manifest=manifest,
        images=len(data),
        samples=[_pictures(data, i) for i in _spread(len(data), _SHOWN)],
        labels=len(labels),
        histograms=_histograms(labels, receipts),
        layers=list(layers),
        maps=[charts.top_view(list(layers.values())), charts.top_view([np.zeros((0, 2)), *list(layers.values())[1:]])],
        rejection=without_folders(_rejection(receipts)),
        shortfalls=_shortfalls(receipts),
        spec=yaml.safe_dump(manifest["spec"], sort_keys=False, default_flow_style=None, allow_unicode=True),
    )


def _spread(total: int, most: int) -> list[int]:
    return sorted(np.random.default_rng(0).choice(total, min(most, total), replace=False).tolist())


def _pictures(data: Dataset, index: int) -> dict[str, Any]:
    sample, encoded = data[index], {}
    pictures = {"image": sample.image, "label": with_label(sample)}
    for name, pixels in (pictures | {name: pass_picture(sample, name) for name in data.passes}).items():
        image = Image.fromarray(pixels)
        image.thumbnail((512, 512))
        encoded[name] = embedded(image)
    return {"scene": sample.label["scene"], "view": sample.label["view"], "pictures": encoded}


def _histograms(labels: list[dict[str, Any]], receipts: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
    """A chart of each value that varies, by section."""
    values = defaultdict(list)
    for label in labels:
        for name, value in label.get("target", {}).items():
            values[f"target: {name}"].append(value)
        for name, entry in label["objects"].items():
            if "visible" in entry:
                values[f"visible: {name}"].append(entry["visible"])
    for receipt in receipts:
        for name, column in receipt["values"].items():
            values[name] += column
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    for key, column in values.items():
        if column and np.ptp(column) > 1e-3:
            section, _, name = key.partition(": ")
            sections[section][without_folders(name)] = charts.histogram(np.array(column))
    return sections


def _places(labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    places: dict[str, list[np.ndarray]] = {"cameras": [], "objects": [], "tool tips": []}
    for label in labels:
        support_from_base = np.linalg.inv(label.get("base_from_support", np.eye(4)))
        poses = [("cameras", np.linalg.inv(label["camera"]["camera_from_base"]))]
        poses += [("objects", entry["base_from_object"]) for entry in label["objects"].values() if "size" in entry]
        poses += [("tool tips", label["tool"]["base_from_tool"])] if "tool" in label else []
        for layer, pose in poses:
            places[layer].append((support_from_base @ pose)[:2, 3])
    return {layer: np.array(points) for layer, points in places.items() if points}


def _rejection(receipts: list[dict[str, Any]]) -> dict[str, Any]:
    drawn, rejected = Counter[str](), Counter[tuple[str, str]]()
    for receipt in receipts:
        for stage, counts in receipt["sampling"]["stages"].items():
            drawn[stage] += counts["drawn"]
            rejected.update({(stage, why): count for why, count in counts["rejected"].items()})
    rows = [(stage, why, count / drawn[stage]) for (stage, why), count in rejected.items()]
    totals = {key: sum(receipt["sampling"][key] for receipt in receipts) for key in ("scenes", "redrawn")}
    return {"rows": sorted(rows, key=lambda row: (row[0], -row[2])), **totals}


def _shortfalls(receipts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each distractor that fell short: the copies left out, and those asked for in the shards where it did."""
    asked = Counter[str]()
    missing = Counter[str]()
    for receipt in receipts:
        for name, counts in receipt["sampling"].get("shortfalls", {}).items():  # Release 0.1.0 did not count them.
            asked[name] += counts["asked"]
            missing[name] += counts["missing"]
    return [{"name": name, "asked": asked[name], "missing": count} for name, count in missing.most_common()]
