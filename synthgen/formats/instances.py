"""What a detector is to find in a dataset's images, as the COCO and YOLO exports list it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from synthgen.dataset.layout import sample_key
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, decode
from synthgen.formats.regions import MaskRegions, Region
from synthgen.geometry.transforms import BOX_EDGES
from synthgen.recorded.classes import DatasetClasses, has_robot

PIXEL_OFFSET = 0.5  # Both formats measure from the corner of the first pixel, and we from its centre.
_CORNER_NAMES = [f"corner_{index}" for index in range(8)]
# A box's edges, as pairs of corners that are counted from 1. The higher corner is first.
_BOX_SKELETON = sorted([max(edge) + 1, min(edge) + 1] for edge in BOX_EDGES.tolist())


@dataclass(frozen=True, eq=False)
class Category:
    """A class of objects, the robot, or a part of a jointed object."""

    name: str
    supercategory: str
    keypoints: list[str]
    skeleton: list[list[int]]  # Pairs of keypoints, counted from 1.


class Instance(NamedTuple):
    """A member of a category, of which an image shows at least one pixel."""

    category: Category
    region: Region
    entry: dict[str, Any]  # As a label has it. It may hold `visible`, and `keypoints` as u, v and COCO's state.


class InstanceLister:
    """Lists a dataset's `categories`, and the instances in each of its images."""

    def __init__(self, manifest: Manifest) -> None:
        self._mask_ids = manifest["mask_ids"]
        self._classes = DatasetClasses(manifest)
        spec = manifest["spec"]
        self._links = [name.removeprefix("robot/") for name in manifest["bounds"]]
        self._robot_categories: list[tuple[Category, list[str]]] = []  # Each with the links that make it up.
        if spec["labels"]["target"] == "parts":
            self._robot_categories = [(Category(link, "robot", [link], skeleton=[]), [link]) for link in self._links]
        elif has_robot(manifest):
            keypoints = self._links if "links" in spec["labels"]["extras"] else []
            self._robot_categories = [(Category("robot", "robot", keypoints, skeleton=[]), self._links)]

        self._category_of_class = {}
        for each in self._classes:
            own_keypoints = spec["objects"][each.object]["keypoints_mm"]
            if own_keypoints:
                names = [f"point_{index}" for index in range(len(own_keypoints))]
                self._category_of_class[each] = Category(each.name, each.object, names, skeleton=[])
            else:
                self._category_of_class[each] = Category(each.name, each.object, _CORNER_NAMES, _BOX_SKELETON)
        self.categories = [category for category, _ in self._robot_categories] + list(self._category_of_class.values())
        # Trainers have one keypoint head for all categories, so the shorter lists are padded to this length.
        self.keypoint_count = max((len(category.keypoints) for category in self.categories), default=0)

    def padded_keypoint_names(self, category: Category) -> list[str]:
        """Return `keypoint_count` names."""
        return category.keypoints + [f"unused_{index}" for index in range(len(category.keypoints), self.keypoint_count)]

    def instances(self, sample: Sample) -> Iterator[Instance]:
        """Yield the robot or each of its parts, and then each object, as far as they show."""
        regions = MaskRegions(sample.mask)
        for category, mask_names, entry in self._candidates(sample.label):
            region = regions.of([self._mask_ids[name] for name in mask_names])
            if len(region.starts):
                yield Instance(category, region, entry)

    def _candidates(self, label: dict[str, Any]) -> Iterator[tuple[Category, list[str], dict[str, Any]]]:
        for category, links in self._robot_categories:
            link_entries = [label["objects"]["robot"].get("links", {}).get(link, {}) for link in links]
            keypoints = list(itertools.chain.from_iterable(entry.get("keypoints", []) for entry in link_entries))
            entry = link_entries[0] if len(links) == 1 else {"keypoints": keypoints}
            yield category, [f"robot/{link}" for link in links], entry
        for name, entry, object_class in self._classes.instances(label):
            yield self._category_of_class[object_class], [name], entry


def copy_image(data: Dataset, index: int, folder: Path) -> tuple[Path, Sample]:
    """Copy a sample's image file into `folder`, and return its path, and the sample with only its label and mask."""
    suffix = data.manifest["spec"]["image"]["format"]
    files = data.files(index, {suffix, "json", "mask.png"})
    encoded_image = files.pop(suffix)
    sample = decode(files)
    path = folder / f"{sample_key(sample.label['scene'], sample.label['view'])}.{suffix}"
    path.write_bytes(encoded_image)
    return path, sample
