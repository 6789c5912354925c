"""COCO: boxes, masks and keypoints of the robot and of each object."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.dataset.layout import sample_key
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode
from synthgen.formats.common import bounding_box, kind_of, model_title, new_folder, open_splits
from synthgen.progress import progress_bar

_BOX_EDGES = [[a + 1, b + 1] for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1]


def export_coco(location: str | os.PathLike[str], out: Path) -> int:
    """Write `out/SPLIT/` and `out/annotations/instances_SPLIT.json`. Returns the number of images."""
    splits = open_splits(location)
    with new_folder(out) as folder:
        (folder / "annotations").mkdir()
        for name, data in splits.items():
            _write_split(data, folder / name, folder / f"annotations/instances_{name}.json")
    return sum(map(len, splits.values()))


def _categories(manifest: Manifest) -> dict[tuple[str, int], dict[str, Any]]:
    """The robot's or its parts', and one for each shape of each object, by name and by the shape's index."""
    spec, extras = manifest["spec"], manifest["spec"]["labels"]["extras"]
    found: dict[tuple[str, int], dict[str, Any]] = {("robot", 0): {"name": "robot", "supercategory": "robot"}}
    if "keypoints" in extras and "links" in extras:
        found["robot", 0] |= {"keypoints": [name.removeprefix("robot/") for name in manifest["bounds"]], "skeleton": []}
    if spec["labels"]["target"] == "parts":
        found = {
            (name, 0): {"name": name.removeprefix("robot/"), "supercategory": "robot"} for name in manifest["bounds"]
        }
    for name, thing in spec["objects"].items():
        for model, shape in enumerate(thing["shape"]):
            title = model_title(name, thing["shape"], shape)
            found[name, model] = {"name": title, "supercategory": name}
            if "keypoints" in extras:
                given = thing["keypoints_mm"]
                names = [f"point_{i}" for i in range(len(given))] if given else [f"corner_{i}" for i in range(8)]
                found[name, model] |= {"keypoints": names, "skeleton": [] if given else _BOX_EDGES}
    return {key: {"id": i, **category} for i, (key, category) in enumerate(found.items(), 1)}


def _write_split(data: Dataset, pictures: Path, annotations: Path) -> None:
    """The annotations are written as they are made, so that memory does not grow with the masks."""
    manifest, categories = data.manifest, _categories(data.manifest)
    ids, suffix = manifest["mask_ids"], manifest["spec"]["image"]["format"]
    is_robot = np.isin(np.arange(len(ids) + 1), [ids[name] for name in manifest["bounds"]])
    images, count = [], 0
    pictures.mkdir()
    with annotations.open("wb") as file:
        file.write(b'{"annotations":[')
        for index in progress_bar(range(len(data)), pictures.name, unit=" images"):
            files = data.files(index, {suffix, "json", "mask.png"})
            picture, sample = files.pop(suffix), decode(files)
            label, (height, width) = sample.label, sample.mask.shape
            name = f"{sample_key(label['scene'], label['view'])}.{suffix}"
            (pictures / name).write_bytes(picture)
            image_id = label["scene"] * manifest["views"] + label["view"] + 1
            images.append({"id": image_id, "file_name": name, "width": width, "height": height})
            entries = label["objects"]
            if manifest["spec"]["labels"]["target"] == "parts":
                entries = {name: {} for name in manifest["bounds"]} | {k: v for k, v in entries.items() if k != "robot"}
            for thing, entry in entries.items():
                mask = is_robot[sample.mask] if thing == "robot" else sample.mask == ids[thing]
                if mask.any():
                    kind = thing if thing.partition("/")[0] == "robot" else kind_of(thing, manifest["spec"]["objects"])
                    count += 1
                    known = {
                        "id": count,
                        "image_id": image_id,
                        "category_id": categories[kind, entry.get("model", 0)]["id"],
                    }
                    file.write(b"," * (count > 1) + orjson.dumps(known | _annotation(mask, entry)))
        info = {"description": manifest["spec"]["description"], "version": manifest["versions"]["synthgen"]}
        rest = {"images": images, "categories": list(categories.values()), "info": info, "licenses": []}
        file.write(b"]," + orjson.dumps(rest)[1:])


def _annotation(mask: np.ndarray, entry: dict[str, Any]) -> dict[str, Any]:
    flat = mask.ravel(order="F")
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1])), prepend=0)
    found: dict[str, Any] = {"bbox": bounding_box(mask), "area": int(flat.sum()), "iscrowd": 0}
    found["segmentation"] = {"size": mask.shape, "counts": runs.tolist()}
    points = entry.get("keypoints") or [
        p for link in entry.get("links", {}).values() for p in link.get("keypoints", ())
    ]
    if points:
        # COCO measures from the corner of the first pixel, and we from its centre.
        triples = [[round(u + 0.5, 3), round(v + 0.5, 3), seen] if seen else [0, 0, 0] for u, v, seen in points]
        found["keypoints"] = [value for triple in triples for value in triple]
        found["num_keypoints"] = sum(triple[2] > 0 for triple in triples)
    return found
