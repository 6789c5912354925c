"""Writes a dataset in the BOP format: its scenes, its targets, and the files that describe it."""

import functools
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode
from synthgen.files import write_json
from synthgen.formats.bop import read_json
from synthgen.formats.bop_export.image import ImageRecords, PendingImage, write_image
from synthgen.formats.bop_export.masks import Instance
from synthgen.formats.bop_export.models import MANY_MODELS, BopModelWriter
from synthgen.formats.bop_export.shapes import load_shapes
from synthgen.formats.bop_results import MIN_VISIBLE_FRACTION
from synthgen.formats.json_stream import stream_json_list
from synthgen.formats.output import ExportDestination
from synthgen.formats.splits import count_samples, open_masked_splits
from synthgen.formats.threads import map_in_threads
from synthgen.formats.undistortion import announce_undistortion
from synthgen.progress import progress_bar
from synthgen.recorded.classes import DatasetClasses

_IMAGES_IN_SCENE = 1000  # As in BOP's own synthetic training sets.


def export_bop(
    location: str | os.PathLike[str],
    out: Path,
    meshes: str | os.PathLike[str] | None = None,
    partial: bool = False,
    bop_ids: Mapping[str, Sequence[int]] | None = None,
) -> int:
    """Write a dataset into the folder `out`, and return the number of images.

    `meshes` is where the objects' files now lie, if they have moved. `bop_ids` gives objects other numbers than the
    preset did: by an object's name one for each shape, or by a class' name one.
    """
    destination = ExportDestination(out, is_folder=True)
    splits = open_masked_splits(location, partial)
    first = next(iter(splits.values()))
    classes = DatasetClasses(first.manifest)
    shapes = load_shapes(first, classes, Path(meshes) if meshes else None, bop_ids or {})
    announce_undistortion(first.manifest, "BOP")
    with destination.draft() as root:
        models = BopModelWriter(classes, shapes, root)
        for name, data in splits.items():
            _write_split(data, root, name, models)
        models.write_models_info()
        # The toolkit looks for these names whichever split it scores.
        held_out = "val" if "val" in splits else "train"
        for year in ("bop19", "bop24"):
            shutil.copyfile(root / f"{held_out}_targets_{year}.json", root / f"test_targets_{year}.json")
        _write_description(splits, root, len(models))
    if len(models) > MANY_MODELS and len(models) > len(shapes):
        message = f"Sizes vary, so there are {len(models):,} BOP models. For one, use size_mm: {{x: 80, y: 50, z: 40}}."
        warnings.warn(message, stacklevel=2)
    return count_samples(splits)


def _depth_pass(data: Dataset) -> str | None:
    """Return the pass that goes into depth/: the exact one, or else the sensor's, or None."""
    for name in ("depth", "sensor_depth"):
        if name in data.passes:
            return name
    return None


def _write_split(data: Dataset, root: Path, name: str, models: BopModelWriter) -> None:
    """Write a split's scenes, and its targets for BOP's tasks of localization (2019) and detection (2024)."""
    with (
        progress_bar(desc=name, total=len(data), unit=" images") as bar,
        (root / f"{name}_targets_bop19.json").open("wb") as localization_file,
        (root / f"{name}_targets_bop24.json").open("wb") as detection_file,
        stream_json_list(localization_file) as add_localization_target,
        stream_json_list(detection_file) as add_detection_target,
    ):
        for scene_id, start in enumerate(range(0, len(data), _IMAGES_IN_SCENE)):
            folder = root / name / f"{scene_id:06d}"
            indices = range(start, min(start + _IMAGES_IN_SCENE, len(data)))
            for im_id, records in enumerate(_write_scene(data, indices, folder, models, on_image=bar.update)):
                image = {"scene_id": scene_id, "im_id": im_id}
                add_detection_target(image)
                for obj_id, count in _count_targets(records):
                    add_localization_target(image | {"obj_id": obj_id, "inst_count": count})


def _write_scene(
    data: Dataset, indices: range, folder: Path, models: BopModelWriter, on_image: Callable[[], object]
) -> list[ImageRecords]:
    """Write the samples at `indices` as one BOP scene, and return the records of its images."""
    for subfolder in ("rgb", "mask", "mask_visib"):
        (folder / subfolder).mkdir(parents=True)
    if _depth_pass(data):
        (folder / "depth").mkdir()
    images = []
    with map_in_threads(functools.partial(write_image, folder), _read_images(data, indices, models)) as results:
        for records in results:
            images.append(records)
            on_image()
    _write_scene_json(images, folder, data.manifest["spec"]["image"], models.planned_ids)
    return images


def _read_images(data: Dataset, indices: range, models: BopModelWriter) -> Iterator[PendingImage]:
    """Yield the samples with their images still encoded. A model that is new is written on the way."""
    spec = data.manifest["spec"]
    suffixes = {spec["image"]["format"], "json", "mask.png"}
    depth_pass = _depth_pass(data)
    if depth_pass:
        suffixes.add(f"{depth_pass}.png")
    for im_id, index in enumerate(indices):
        files = data.files(index, suffixes)
        label = decode({"json": files.pop("json")}).label
        camera = label["camera"]
        camera_from_base = np.array(camera["camera_from_base"])
        instances = []
        for name, entry, object_class in models.classes.instances(label):
            model = models.model_for(object_class, entry)
            camera_from_object = camera_from_base @ entry["base_from_object"]
            instances.append(Instance(model, model.shape.load(), camera_from_object, data.manifest["mask_ids"][name]))
        yield PendingImage(im_id=im_id, files=files, depth_pass=depth_pass, camera=camera, instances=instances)


def _count_targets(records: ImageRecords) -> list[tuple[int, int]]:
    """Return each object's id, with the number of its instances that show well enough to be scored."""
    counts: Counter[int] = Counter()
    for truth, info in zip(records.truths, records.infos, strict=True):
        if info["visib_fract"] >= MIN_VISIBLE_FRACTION:
            counts[truth["obj_id"]] += 1
    return sorted(counts.items())


def _write_scene_json(
    images: list[ImageRecords], folder: Path, image_spec: dict[str, Any], planned_ids: set[int]
) -> None:
    """Write a scene's four JSON files. The `planned_ids` are COCO categories even if the scene does not show them."""
    size = {"width": image_spec["width"], "height": image_spec["height"]}
    annotations = [annotation for records in images for annotation in records.annotations]
    obj_ids = sorted(planned_ids | {annotation["category_id"] for annotation in annotations})
    tables = {
        "scene_camera": {str(im_id): records.camera for im_id, records in enumerate(images)},
        "scene_gt": {str(im_id): records.truths for im_id, records in enumerate(images)},
        "scene_gt_info": {str(im_id): records.infos for im_id, records in enumerate(images)},
        "scene_gt_coco": {
            "info": {},
            "licenses": [],
            "categories": [{"id": obj_id, "name": str(obj_id), "supercategory": "object"} for obj_id in obj_ids],
            "images": [{"id": im_id, "file_name": f"rgb/{im_id:06d}.png"} | size for im_id in range(len(images))],
            "annotations": [{"id": number} | annotation for number, annotation in enumerate(annotations, 1)],
        },
    }
    for name, table in tables.items():
        (folder / f"{name}.json").write_bytes(orjson.dumps(table))


def _write_description(splits: dict[str, Dataset], root: Path, model_count: int) -> None:
    """Write camera.json, with the first image's camera, and dataset_info in both forms that BOP's document names."""
    first_name, first = next(iter(splits.items()))
    spec = first.manifest["spec"]
    camera = read_json(root / first_name / "000000/scene_camera.json")["0"]
    fx, _, cx, _, fy, cy, *_ = camera["cam_K"]
    size = {"width": spec["image"]["width"], "height": spec["image"]["height"]}
    intrinsics = {"fx": fx, "fy": fy, "cx": cx, "cy": cy}
    write_json(root / "camera.json", intrinsics | size | {"depth_scale": camera["depth_scale"]})
    info = {
        "description": spec["description"],
        "source": f"synthgen {first.manifest['versions']['synthgen']}, seed {first.manifest['seed']}",
        "im_size": list(size.values()),
        "im_modalities": ["rgb", "depth"] if _depth_pass(first) else ["rgb"],
        "images": {name: len(data) for name, data in splits.items()},
        "models": model_count,
    }
    write_json(root / "dataset_info.json", info)
    lines = ["# A synthetic dataset in the BOP format", ""]
    lines += [f"- {key}: {value}" for key, value in info.items()]
    lines += ["", "In models_info.json, `offset` is what was added to a mesh's coordinates to centre it, in mm.", ""]
    (root / "dataset_info.md").write_text("\n".join(lines), encoding="utf-8")
