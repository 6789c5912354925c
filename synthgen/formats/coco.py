"""COCO: boxes, masks and keypoints of the robot and of each object."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.dataset.layout import sample_key
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, decode
from synthgen.formats.common import coco_region, json_list, kind_of, model_title, open_masked_splits
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.progress import progress_bar

_BOX_EDGES = [[a + 1, b + 1] for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1]
_Kind = tuple[str, int]  # The name of an object, the robot or a part, and the index of its shape.


def export_coco(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """Write `out/SPLIT/` and `out/annotations/instances_SPLIT.json`. Returns the number of images."""
    output = ExportDestination(out, is_folder=True)
    splits = open_masked_splits(location, partial)
    with output.draft() as folder:
        (folder / "annotations").mkdir()
        for name, data in splits.items():
            _write_split(data, folder / name, folder / f"annotations/instances_{name}.json")
    return sum(map(len, splits.values()))


def _categories(manifest: Manifest) -> dict[_Kind, dict[str, Any]]:
    """The robot's or its parts', and one for each shape of each object.

    Trainers have one keypoint head for all categories, so the shorter lists of keypoints are padded at their ends.
    """
    spec = manifest["spec"]
    extras = spec["labels"]["extras"]
    links = [name.removeprefix("robot/") for name in manifest["bounds"]]
    found: dict[_Kind, dict[str, Any]] = {}

    def add(kind: _Kind, name: str, supercategory: str, keypoints: list[str], skeleton: list[list[int]]) -> None:
        found[kind] = {"id": len(found) + 1, "name": name, "supercategory": supercategory}
        if "keypoints" in extras:
            found[kind] |= {"keypoints": keypoints, "skeleton": skeleton}

    if spec["labels"]["target"] == "parts":
        for link in links:
            add((f"robot/{link}", 0), link, "robot", [link], [])
    else:
        add(("robot", 0), "robot", "robot", links if "links" in extras else [], [])
    for name, thing in spec["objects"].items():
        given = thing["keypoints_mm"]
        keypoints = [f"point_{i}" for i in range(len(given))] if given else [f"corner_{i}" for i in range(8)]
        for model, shape in enumerate(thing["shape"]):
            add((name, model), model_title(name, thing["shape"], shape), name, keypoints, [] if given else _BOX_EDGES)
    if "keypoints" in extras:
        most = max(len(category["keypoints"]) for category in found.values())
        for category in found.values():
            own = category["keypoints"]
            category["keypoints"] = own + [f"unused_{i}" for i in range(len(own), most)]
    return found


def _write_split(data: Dataset, pictures: Path, annotations: Path) -> None:
    manifest = data.manifest
    categories = _categories(manifest)
    suffix = manifest["spec"]["image"]["format"]
    images = []
    count = 0
    pictures.mkdir()
    with annotations.open("wb") as file:
        file.write(b'{"annotations":')
        with json_list(file) as append:
            for index in progress_bar(range(len(data)), pictures.name, unit=" images"):
                raise_if_interrupted()
                files = data.files(index, {suffix, "json", "mask.png"})
                picture = files.pop(suffix)
                sample = decode(files)
                label = sample.label
                name = f"{sample_key(label['scene'], label['view'])}.{suffix}"
                (pictures / name).write_bytes(picture)
                image_id = label["scene"] * manifest["views"] + label["view"] + 1
                height, width = sample.mask.shape
                images.append({"id": image_id, "file_name": name, "width": width, "height": height})
                for kind, mask, points in _instances(sample, manifest):
                    if not mask.any():
                        continue
                    count += 1
                    category = categories[kind]
                    annotation = {"id": count, "image_id": image_id, "category_id": category["id"]} | coco_region(mask)
                    if category.get("keypoints"):
                        annotation |= _keypoints(points, len(category["keypoints"]))
                    append(annotation)
        info = {"description": manifest["spec"]["description"], "version": manifest["versions"]["synthgen"]}
        rest = {"images": images, "categories": list(categories.values()), "info": info, "licenses": []}
        file.write(b"," + orjson.dumps(rest)[1:])


def _instances(sample: Sample, manifest: Manifest) -> Iterator[tuple[_Kind, np.ndarray, list[list[float]]]]:
    """The kind, (H, W) mask and labelled keypoints of the robot or each of its parts, and of each object."""
    ids = manifest["mask_ids"]
    entries = dict(sample.label["objects"])
    links = entries.pop("robot").get("links", {})
    link_points = {name: links.get(name.removeprefix("robot/"), {}).get("keypoints", []) for name in manifest["bounds"]}
    if manifest["spec"]["labels"]["target"] == "parts":
        for name, points in link_points.items():
            yield (name, 0), sample.mask == ids[name], points
    else:
        is_robot = np.zeros(len(ids) + 1, bool)
        is_robot[[ids[name] for name in link_points]] = True
        yield ("robot", 0), is_robot[sample.mask], [point for points in link_points.values() for point in points]
    for name, entry in entries.items():
        kind = (kind_of(name, manifest["spec"]["objects"]), entry.get("model", 0))
        yield kind, sample.mask == ids[name], entry.get("keypoints", [])


def _keypoints(points: list[list[float]], count: int) -> dict[str, Any]:
    """A label's [u, v, state] points as COCO's, padded to `count` with the state "not labelled"."""
    # COCO measures from the corner of the first pixel, and we from its centre.
    triples = [[round(u + 0.5, 3), round(v + 0.5, 3), state] if state else [0, 0, 0] for u, v, state in points]
    triples += [[0, 0, 0]] * (count - len(triples))
    return {
        "keypoints": [value for triple in triples for value in triple],
        "num_keypoints": sum(triple[2] > 0 for triple in triples),
    }
