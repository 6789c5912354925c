"""Writes a dataset as Ultralytics' YOLO reads it: images, a text file of labels for each, and data.yaml."""

import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.sample import Sample
from synthgen.errors import InputError, suggest
from synthgen.formats.instances import PIXEL_OFFSET, Instance, InstanceLister, copy_image
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.formats.registry import YOLO_LABELS, YOLO_MIN_VISIBLE
from synthgen.formats.splits import count_samples, open_masked_splits
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import box_corners
from synthgen.progress import progress_bar

_MIN_PIXELS = 4  # Ultralytics itself drops a box that is under two pixels wide or high.
# Readers make whole pixels of a polygon's vertices, some by truncating and some by rounding. A vertex just short of its
# pixel's centre stays in that pixel either way.
_VERTEX_OFFSET = 0.49


def export_yolo(
    location: str | os.PathLike[str],
    out: Path,
    partial: bool = False,
    labels: str = YOLO_LABELS[0],
    min_visible: float = YOLO_MIN_VISIBLE,
) -> int:
    """Write `images/SPLIT/`, `labels/SPLIT/` and `data.yaml` into the folder `out`. Return the number of images.

    `labels` is "segments", "boxes" or "keypoints". An object needs the share `min_visible` to show.
    """
    if labels not in YOLO_LABELS:
        raise InputError(f"YOLO has no labels called '{labels}'. {suggest(labels, YOLO_LABELS)}")
    if not 0 <= min_visible <= 1:
        raise InputError(f"--min-visible is a share from 0 to 1, such as 0.25, and not {min_visible}.")
    destination = ExportDestination(out, is_folder=True)
    splits = open_masked_splits(location, partial)
    writer = _LabelWriter(next(iter(splits.values())).manifest, labels, min_visible)
    folders = {name: name if name in splits else next(iter(splits)) for name in ("train", "val")}
    with destination.draft() as root:
        for name, folder in folders.items():
            (root / "images" / name).mkdir(parents=True)
            (root / "labels" / name).mkdir(parents=True)
            if folder != name:
                message = f"{location} has no {name} images. YOLO needs some, so data.yaml names those of {folder}."
                warnings.warn(message, stacklevel=2)
        for name, data in splits.items():
            for index in progress_bar(range(len(data)), name, unit=" images"):
                raise_if_interrupted()
                path, sample = copy_image(data, index, root / "images" / name)
                (root / "labels" / name / f"{path.stem}.txt").write_text(writer.rows(sample))
        (root / "data.yaml").write_text(writer.data_yaml(folders), encoding="utf-8")
    return count_samples(splits)


class _LabelWriter:
    """Makes the text of the label files, and of the YAML file that describes them."""

    def __init__(self, manifest: Manifest, kind: str, min_visible: float) -> None:
        self._lister = InstanceLister(manifest)
        self._kind = kind
        self._min_visible = min_visible
        # A shape that an object lists twice, to draw it more often, is one class.
        self._categories = {category.name: category for category in self._lister.categories}
        self._class_ids = {name: class_id for class_id, name in enumerate(self._categories)}
        if not self._categories:
            raise InputError("This dataset has neither objects nor a robot, so YOLO has nothing to learn from it.")

        has_keypoints = "keypoints" in manifest["spec"]["labels"]["extras"]
        has_only_corners = all(each.skeleton or not each.keypoints for each in self._lister.categories)
        if kind == "keypoints" and not (self._lister.keypoint_count and (has_keypoints or has_only_corners)):
            raise InputError(
                "This dataset's labels have no keypoints. Render it with --set 'labels.extras=[boxes, keypoints]', "
                "and for a robot's add `links` to that list."
            )

    def rows(self, sample: Sample) -> str:
        """Return a line for each instance that shows well enough. An empty file marks its image as background."""
        size = np.array(sample.mask.shape[::-1])
        lines = []
        for instance in self._lister.instances(sample):
            if instance.region.area < _MIN_PIXELS or instance.entry.get("visible", 1) < self._min_visible:
                continue
            if self._kind == "segments":
                text = _format((instance.region.outline() + _VERTEX_OFFSET) / size)
            else:
                left, top, width, height = instance.region.box
                text = _format(np.array([[left + width / 2, top + height / 2], [width, height]]) / size)
            if self._kind == "keypoints":
                text += self._keypoint_text(instance, sample.label["camera"], size)
            lines.append(f"{self._class_ids[instance.category.name]}{text}\n")
        return "".join(lines)

    def data_yaml(self, folders: dict[str, str]) -> str:
        """Return the YAML file. Without a `path` in it, Ultralytics looks for the images beside it."""
        lines = [f"{name}: images/{folder}" for name, folder in folders.items()]
        if self._kind == "keypoints":
            lines.append(f"kpt_shape: [{self._lister.keypoint_count}, 3]")
        lines.append("names:")
        for name, class_id in self._class_ids.items():
            quoted = yaml.safe_dump(name, default_style='"', allow_unicode=True, width=math.inf)
            lines.append(f"  {class_id}: {quoted.strip()}")
        return "\n".join(lines) + "\n"

    def _keypoint_text(self, instance: Instance, camera: dict[str, Any], size: np.ndarray) -> str:
        keypoints = instance.entry.get("keypoints", [])
        if not keypoints and "size" in instance.entry:
            keypoints = _project_corners(instance.entry, camera)
        text = ""
        for u, v, state in keypoints:
            x, y = np.clip((np.array([u, v]) + PIXEL_OFFSET) / size, 0, 1)
            text += f" {x:.6f} {y:.6f} {int(state)}" if state else " 0 0 0"
        return text + " 0 0 0" * (self._lister.keypoint_count - len(keypoints))


def _project_corners(entry: dict[str, Any], camera: dict[str, Any]) -> list[list[float]]:
    """Return the keypoints of an object whose label has none. Their state is 1, for labelled, if they are in frame."""
    corners = box_corners(np.outer([-0.5, 0.5], entry["size"])) + entry.get("centre", 0.0)
    camera_from_object = np.array(camera["camera_from_base"]) @ entry["base_from_object"]
    distortion = np.array(camera["distortion"]) if "distortion" in camera else None
    pixels, depths = project(corners, camera_from_object, np.array(camera["K"]), distortion)
    shares = (pixels + PIXEL_OFFSET) / [camera["width"], camera["height"]]
    is_in_frame = (depths > NEAR) & ((shares >= 0) & (shares < 1)).all(axis=1)
    return np.column_stack([pixels, is_in_frame]).tolist()


def _format(values: np.ndarray) -> str:
    return (" %.6f" * values.size) % tuple(values.ravel().tolist())
