"""Writes a dataset in COCO's format: boxes, masks and keypoints of the robot and of each object."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from synthgen.dataset.layout import sample_key
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, decode
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.json_stream import stream_json_list
from synthgen.formats.object_names import name_in_spec, shape_title
from synthgen.formats.output import ExportDestination
from synthgen.formats.regions import coco_region
from synthgen.formats.splits import count_samples, open_masked_splits
from synthgen.geometry.transforms import BOX_EDGES
from synthgen.progress import progress_bar

_BOX_CORNERS = 8
_UNLABELLED_KEYPOINT: list[float] = [0, 0, 0]
_PIXEL_OFFSET = 0.5  # COCO measures from the corner of the first pixel, and we from its centre.
_KEYPOINT_DECIMALS = 3  # A thousandth of a pixel, which keeps the file short.

_CategoryKey = tuple[str, int]  # The name of an object, the robot or a part, and the index of its shape.


class _CocoCategory(NamedTuple):
    name: str
    supercategory: str
    keypoints: list[str]
    skeleton: list[list[int]]  # Pairs of keypoints, counted from 1.


class _CocoInstance(NamedTuple):
    category: _CategoryKey
    mask: np.ndarray  # (H, W) bool.
    keypoints: list[list[float]]  # As a label has them: u, v and COCO's state of visibility.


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
    categories = _category_entries(manifest)
    annotation_ids = itertools.count(1)
    images = []
    image_folder.mkdir()
    with annotation_file.open("wb") as file:
        # The annotations may not fit in memory, so they come first and are streamed.
        file.write(b'{"annotations":')
        with stream_json_list(file) as add_annotation:
            for index in progress_bar(range(len(data)), image_folder.name, unit=" images"):
                raise_if_interrupted()
                image, sample = _copy_image(data, index, image_folder)
                images.append(image)
                for instance in _list_instances(sample, manifest):
                    if instance.mask.any():
                        ids = {"id": next(annotation_ids), "image_id": image["id"]}
                        add_annotation(ids | _annotate(instance, categories[instance.category]))
        other_keys = {
            "images": images,
            "categories": list(categories.values()),
            "info": {"description": manifest["spec"]["description"], "version": manifest["versions"]["synthgen"]},
            "licenses": [],
        }
        file.write(b"," + orjson.dumps(other_keys).removeprefix(b"{"))


def _copy_image(data: Dataset, index: int, folder: Path) -> tuple[dict[str, Any], Sample]:
    """Copy a sample's image file into `folder`. Return its entry in `images`, and the sample's label and mask."""
    suffix = data.manifest["spec"]["image"]["format"]
    files = data.files(index, {suffix, "json", "mask.png"})
    encoded_image = files.pop(suffix)
    sample = decode(files)
    scene = sample.label["scene"]
    view = sample.label["view"]
    file_name = f"{sample_key(scene, view)}.{suffix}"
    (folder / file_name).write_bytes(encoded_image)
    height, width = sample.mask.shape
    image_id = scene * data.manifest["views"] + view + 1
    return {"id": image_id, "file_name": file_name, "width": width, "height": height}, sample


def _category_entries(manifest: Manifest) -> dict[_CategoryKey, dict[str, Any]]:
    """Return the entries of `categories`.

    Trainers have one keypoint head for all categories, so the shorter lists of keypoints are padded at their ends.
    """
    categories = _robot_categories(manifest) | _object_categories(manifest)
    keypoint_count = max(len(category.keypoints) for category in categories.values())
    entries = {}
    for category_id, (key, category) in enumerate(categories.items(), start=1):
        entry = {"id": category_id, "name": category.name, "supercategory": category.supercategory}
        if "keypoints" in manifest["spec"]["labels"]["extras"]:
            padding = [f"unused_{index}" for index in range(len(category.keypoints), keypoint_count)]
            entry["keypoints"] = category.keypoints + padding
            entry["skeleton"] = category.skeleton
        entries[key] = entry
    return entries


def _robot_categories(manifest: Manifest) -> dict[_CategoryKey, _CocoCategory]:
    """Return a category for each part of a jointed object, or else one for the whole robot."""
    labels = manifest["spec"]["labels"]
    links = [name.removeprefix("robot/") for name in manifest["bounds"]]
    if labels["target"] == "parts":
        return {(f"robot/{link}", 0): _CocoCategory(link, "robot", keypoints=[link], skeleton=[]) for link in links}
    keypoints = links if "links" in labels["extras"] else []
    return {("robot", 0): _CocoCategory("robot", "robot", keypoints, skeleton=[])}


def _object_categories(manifest: Manifest) -> dict[_CategoryKey, _CocoCategory]:
    """Return a category for each shape of each object. Its keypoints are the preset's, or else its box's corners."""
    categories = {}
    for name, object_spec in manifest["spec"]["objects"].items():
        if object_spec["keypoints_mm"]:
            keypoints = [f"point_{index}" for index in range(len(object_spec["keypoints_mm"]))]
            skeleton = []
        else:
            keypoints = [f"corner_{index}" for index in range(_BOX_CORNERS)]
            skeleton = _box_skeleton()
        for index, shape in enumerate(object_spec["shape"]):
            title = shape_title(name, object_spec["shape"], shape)
            categories[name, index] = _CocoCategory(title, name, keypoints, skeleton)
    return categories


def _box_skeleton() -> list[list[int]]:
    """Return a box's edges as pairs of corners, counted from 1. The higher corner is first, and the list is sorted."""
    return sorted([max(edge) + 1, min(edge) + 1] for edge in BOX_EDGES.tolist())


def _list_instances(sample: Sample, manifest: Manifest) -> Iterator[_CocoInstance]:
    """Yield the robot or each of its parts, and then each object, whether they show or not."""
    yield from _list_robot_instances(sample, manifest)
    for name, entry in sample.label["objects"].items():
        if name != "robot":
            category = (name_in_spec(name, manifest["spec"]["objects"]), entry.get("model", 0))
            yield _CocoInstance(category, sample.mask == manifest["mask_ids"][name], entry.get("keypoints", []))


def _list_robot_instances(sample: Sample, manifest: Manifest) -> Iterator[_CocoInstance]:
    mask_ids = manifest["mask_ids"]
    links = sample.label["objects"]["robot"].get("links", {})
    keypoints_by_part = {}
    for part in manifest["bounds"]:
        link = links.get(part.removeprefix("robot/"), {})
        keypoints_by_part[part] = link.get("keypoints", [])
    if manifest["spec"]["labels"]["target"] == "parts":
        for part, keypoints in keypoints_by_part.items():
            yield _CocoInstance((part, 0), sample.mask == mask_ids[part], keypoints)
    else:
        is_robot_id = np.zeros(len(mask_ids) + 1, bool)
        is_robot_id[[mask_ids[part] for part in keypoints_by_part]] = True
        all_keypoints = list(itertools.chain.from_iterable(keypoints_by_part.values()))
        yield _CocoInstance(("robot", 0), is_robot_id[sample.mask], all_keypoints)


def _annotate(instance: _CocoInstance, category: dict[str, Any]) -> dict[str, Any]:
    """Return an instance's annotation, without its own id and its image's."""
    annotation = {"category_id": category["id"]} | coco_region(instance.mask)
    if category.get("keypoints"):
        triples = [_convert_keypoint(*keypoint) for keypoint in instance.keypoints]
        triples += [_UNLABELLED_KEYPOINT] * (len(category["keypoints"]) - len(triples))
        annotation["keypoints"] = list(itertools.chain.from_iterable(triples))
        annotation["num_keypoints"] = sum(state > 0 for _, _, state in triples)
    return annotation


def _convert_keypoint(u: float, v: float, state: float) -> list[float]:
    if not state:
        return _UNLABELLED_KEYPOINT
    return [round(u + _PIXEL_OFFSET, _KEYPOINT_DECIMALS), round(v + _PIXEL_OFFSET, _KEYPOINT_DECIMALS), state]
