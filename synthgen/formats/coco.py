"""Writes a dataset in COCO's format: boxes, masks and keypoints of the robot and of each object."""

import itertools
import os
from pathlib import Path
from typing import Any

import orjson

from synthgen.dataset.reader import Dataset
from synthgen.formats.instances import PIXEL_OFFSET, Category, Instance, InstanceLister, copy_image
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.json_stream import stream_json_list
from synthgen.formats.output import ExportDestination
from synthgen.formats.splits import count_samples, open_masked_splits
from synthgen.progress import progress_bar

_UNLABELLED_KEYPOINT: list[float] = [0, 0, 0]
_KEYPOINT_DECIMALS = 3  # A thousandth of a pixel, which keeps the file short.


def export_coco(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """Write the images to `out/SPLIT/`, and `out/annotations/instances_SPLIT.json`. Return the number of images."""
    destination = ExportDestination(out, is_folder=True)
    splits = open_masked_splits(location, partial)
    with destination.draft() as root:
        (root / "annotations").mkdir()
        for name, data in splits.items():
            _write_split(data, root / name, root / f"annotations/instances_{name}.json")
    return count_samples(splits)


def _write_split(data: Dataset, image_folder: Path, annotation_file: Path) -> None:
    manifest = data.manifest
    lister = InstanceLister(manifest)
    categories = _category_entries(lister, with_keypoints="keypoints" in manifest["spec"]["labels"]["extras"])
    annotation_ids = itertools.count(1)
    images = []
    image_folder.mkdir()
    with annotation_file.open("wb") as file:
        # The annotations may not fit in memory, so they come first and are streamed.
        file.write(b'{"annotations":')
        with stream_json_list(file) as add_annotation:
            for index in progress_bar(range(len(data)), image_folder.name, unit=" images"):
                raise_if_interrupted()
                path, sample = copy_image(data, index, image_folder)
                height, width = sample.mask.shape
                image_id = sample.label["scene"] * manifest["views"] + sample.label["view"] + 1
                images.append({"id": image_id, "file_name": path.name, "width": width, "height": height})
                for instance in lister.instances(sample):
                    ids = {"id": next(annotation_ids), "image_id": image_id}
                    add_annotation(ids | _annotate(instance, categories[instance.category]))
        other_keys = {
            "images": images,
            "categories": list(categories.values()),
            "info": {"description": manifest["spec"]["description"], "version": manifest["versions"]["synthgen"]},
            "licenses": [],
        }
        file.write(b"," + orjson.dumps(other_keys).removeprefix(b"{"))


def _category_entries(lister: InstanceLister, with_keypoints: bool) -> dict[Category, dict[str, Any]]:
    """Return the entries of `categories`."""
    entries = {}
    for category_id, category in enumerate(lister.categories, start=1):
        entry = {"id": category_id, "name": category.name, "supercategory": category.supercategory}
        if with_keypoints:
            entry["keypoints"] = lister.padded_keypoint_names(category)
            entry["skeleton"] = category.skeleton
        entries[category] = entry
    return entries


def _annotate(instance: Instance, category: dict[str, Any]) -> dict[str, Any]:
    """Return an instance's annotation, without its own id and its image's."""
    annotation = {"category_id": category["id"]} | instance.region.coco_entries()
    if category.get("keypoints"):
        triples = [_convert_keypoint(*keypoint) for keypoint in instance.entry.get("keypoints", [])]
        triples += [_UNLABELLED_KEYPOINT] * (len(category["keypoints"]) - len(triples))
        annotation["keypoints"] = list(itertools.chain.from_iterable(triples))
        annotation["num_keypoints"] = sum(state > 0 for _, _, state in triples)
    return annotation


def _convert_keypoint(u: float, v: float, state: float) -> list[float]:
    if not state:
        return _UNLABELLED_KEYPOINT
    return [round(u + PIXEL_OFFSET, _KEYPOINT_DECIMALS), round(v + PIXEL_OFFSET, _KEYPOINT_DECIMALS), state]
