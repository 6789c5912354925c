"""One self-contained HTML page about a dataset. It reads the dataset alone, and runs nothing that it names."""

import itertools
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.errors import DatasetError
from synthgen.files import write_atomically
from synthgen.outputs import check_output
from synthgen.recorded.classes import DatasetClasses, has_robot
from synthgen.viewing import charts
from synthgen.viewing.class_summary import summarize_classes
from synthgen.viewing.overlay import draw_label, draw_pass
from synthgen.viewing.page import data_url, last_name, render_page, without_folders

# These bound the page's size, and the time that it takes, however large the dataset is.
_MAX_SAMPLES = 24
_MAX_LABELS = 3000
_MAX_DOTS = 10_000  # Of one colour in a map.
_MAX_RECEIPTS = 200
_MAX_MASK_IDS = 150
_MAX_LISTED_SHAPES = 50  # Of one thing, in the spec.
_MAX_PICTURE_SIDE = 512  # Pixels.
_MIN_VALUE_RANGE = 1e-3  # In the value's own unit. One that varies less counts as constant, and gets no histogram.


def inspect_dataset(location: str | os.PathLike[str], out: str | os.PathLike[str]) -> None:
    """Write the page about a dataset to `out`, as `synthgen inspect` does."""
    check_output(out, [location])
    write_atomically(Path(out), render_dataset_report(location).encode())


def render_dataset_report(location: str | os.PathLike[str]) -> str:
    """Return the HTML of the page: samples, distributions and rejection rates, from the finished shards."""
    data = Dataset(location, "all", partial=True)
    if not len(data):
        raise DatasetError(f"{location} has no finished shard yet.")
    labels = [data.label(index) for index in _sample_indices(len(data), _MAX_LABELS)]
    receipts = [data.receipt(shard) for shard in data.shards[:_MAX_RECEIPTS]]
    classes = DatasetClasses(data.manifest)
    manifest = without_folders(_abridged(data.manifest))
    positions = _positions_on_support(labels)
    # The cameras are far out, so a second map leaves them out. Their empty layer keeps the others' colours.
    without_cameras = positions | {"cameras": np.zeros((0, 2))}
    return render_page(
        Path(__file__).with_name("report.html"),
        name=last_name(os.fspath(location)),
        manifest=manifest,
        has_robot=has_robot(data.manifest),
        mask_id_count=len(data.manifest["mask_ids"]),
        classes=summarize_classes(classes, labels),
        images=len(data),
        samples=[_draw_sample(data, index) for index in _sample_indices(len(data), _MAX_SAMPLES)],
        labels=len(labels),
        histograms=_draw_histograms(classes, labels, receipts),
        layers=list(positions),
        maps=[charts.top_view(list(positions.values())), charts.top_view(list(without_cameras.values()))],
        rejection=without_folders(_rejection_rates(receipts)),
        shortfalls=_count_shortfalls(receipts),
        spec=yaml.safe_dump(manifest["spec"], sort_keys=False, default_flow_style=None, allow_unicode=True),
    )


def _abridged(manifest: Manifest) -> Manifest:
    """Return the manifest without most of what a large folder adds to it."""
    spec = dict(manifest["spec"])
    for section in ("objects", "distractors"):
        spec[section] = {name: dict(thing) for name, thing in spec[section].items()}
        for thing, key in itertools.product(spec[section].values(), ("shape", "unit", "bop_id")):
            values = thing.get(key)
            if isinstance(values, list) and len(values) > _MAX_LISTED_SHAPES:
                thing[key] = [*values[:_MAX_LISTED_SHAPES], f"and {len(values) - _MAX_LISTED_SHAPES:,} more"]
    mask_ids = dict(itertools.islice(manifest["mask_ids"].items(), _MAX_MASK_IDS))
    return manifest | {"spec": spec, "mask_ids": mask_ids, "classes": {}, "inputs": {}}


def _sample_indices(total: int, max_count: int) -> list[int]:
    """Return a random choice of indices below `total`, sorted. It is the same each time."""
    indices = np.random.default_rng(0).choice(total, min(max_count, total), replace=False)
    return sorted(indices.tolist())


def _draw_sample(data: Dataset, index: int) -> dict[str, Any]:
    """Return a sample's scene and view, with the data URLs of its image, its label and its passes."""
    sample = data[index]
    pictures = {"image": sample.image, "label": draw_label(sample, data.manifest["mask_ids"])}
    for name in data.passes:
        pictures[name] = draw_pass(sample, name)
    urls = {}
    for name, pixels in pictures.items():
        image = Image.fromarray(pixels)
        image.thumbnail((_MAX_PICTURE_SIDE, _MAX_PICTURE_SIDE))
        urls[name] = data_url(image)
    return {"scene": sample.label["scene"], "view": sample.label["view"], "pictures": urls}


def _draw_histograms(
    classes: DatasetClasses, labels: list[dict[str, Any]], receipts: list[dict[str, Any]]
) -> dict[str, dict[str, str]]:
    """Return a chart of each value that varies, by section and name."""
    columns = defaultdict(list)  # By "section: name".
    for label in labels:
        for name, value in label.get("target", {}).items():
            columns[f"target: {name}"].append(value)
        for _, entry, object_class in classes.instances(label):
            columns[f"visible: {object_class.object}"].append(entry["visible"])
    for receipt in receipts:
        for key, values in receipt["values"].items():
            columns[key].extend(values)

    sections: dict[str, dict[str, str]] = defaultdict(dict)
    for key, values in columns.items():
        if values and np.ptp(values) > _MIN_VALUE_RANGE:
            section, _, name = key.partition(": ")
            sections[section][without_folders(name)] = charts.histogram(np.array(values))
    return sections


def _positions_on_support(labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Return the (n, 2) positions, in metres and seen from above, of the cameras, the objects and the tool's tip."""
    positions: dict[str, list[np.ndarray]] = {"cameras": [], "objects": [], "tool tips": []}
    for label in labels:
        positions_in_base = [("cameras", np.linalg.inv(label["camera"]["camera_from_base"])[:, 3])]
        for entry in label["objects"].values():
            if "size" in entry:
                positions_in_base.append(
                    ("objects", np.dot(entry["base_from_object"], [*entry.get("centre", (0, 0, 0)), 1]))
                )
        if "tool" in label:
            positions_in_base.append(("tool tips", np.array(label["tool"]["base_from_tool"])[:, 3]))
        support_from_base = np.linalg.inv(label.get("base_from_support", np.eye(4)))
        for layer, position in positions_in_base:
            positions[layer].append((support_from_base @ position)[:2])
    return {layer: np.array(points[:_MAX_DOTS]) for layer, points in positions.items() if points}


def _rejection_rates(receipts: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the share of each stage's draws that each reason rejected, and how many whole scenes were redrawn."""
    draws = Counter[str]()
    rejections = Counter[tuple[str, str]]()
    for receipt in receipts:
        for stage, counts in receipt["sampling"]["stages"].items():
            draws[stage] += counts["drawn"]
            for reason, count in counts["rejected"].items():
                rejections[stage, reason] += count
    rows = [(stage, reason, count / draws[stage]) for (stage, reason), count in rejections.items()]
    rows.sort(key=lambda row: (row[0], -row[2]))  # By stage, and then the highest rate first.
    return {
        "rows": rows,
        "scenes": sum(receipt["sampling"]["scenes"] for receipt in receipts),
        "redrawn": sum(receipt["sampling"]["redrawn"] for receipt in receipts),
    }


def _count_shortfalls(receipts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each distractor that fell short, return the copies left out and those asked for in the same shards."""
    asked = Counter[str]()
    missing = Counter[str]()
    for receipt in receipts:
        for name, counts in receipt["sampling"].get("shortfalls", {}).items():  # Release 0.1.0 did not count them.
            asked[name] += counts["asked"]
            missing[name] += counts["missing"]
    return [{"name": name, "asked": asked[name], "missing": count} for name, count in missing.most_common()]
