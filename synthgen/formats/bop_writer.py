"""Writes a dataset in the BOP format: its scenes, its targets, and the files that describe it."""

import functools
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode
from synthgen.files import write_json
from synthgen.formats.bop import read_json
from synthgen.formats.bop_image import PinholeView, Records, write_image
from synthgen.formats.bop_masks import Instance
from synthgen.formats.bop_models import Models
from synthgen.formats.bop_results import LEAST_VISIBLE
from synthgen.formats.bop_shapes import load_shapes
from synthgen.formats.common import json_list, kind_of, map_in_threads, open_masked_splits
from synthgen.formats.output import ExportDestination
from synthgen.formats.undistortion import announce_undistortion
from synthgen.progress import progress_bar

_IMAGES_IN_SCENE = 1000
_MANY_MODELS = 100


def export_bop(
    location: str | os.PathLike[str],
    out: Path,
    meshes: Path | None = None,
    partial: bool = False,
    bop_ids: Mapping[str, Sequence[int]] | None = None,
) -> int:
    """Returns the number of images.

    `meshes` is where the objects' files now lie, if they have moved. `bop_ids` gives objects other numbers than the
    preset did: by name, one for each shape.
    """
    output = ExportDestination(out, is_folder=True)
    splits = open_masked_splits(location, partial)
    first = next(iter(splits.values()))
    shapes = load_shapes(first, meshes, bop_ids or {})
    announce_undistortion(first.manifest, "BOP")
    with output.draft() as root:
        models = Models(shapes, root)
        for name, data in splits.items():
            _write_split(data, root, name, models)
        models.finish()
        # The toolkit looks for these names whichever split it scores.
        held_out = "val" if "val" in splits else "train"
        for year in ("bop19", "bop24"):
            shutil.copyfile(root / f"{held_out}_targets_{year}.json", root / f"test_targets_{year}.json")
        _write_description(splits, root, len(models))
    if len(models) > _MANY_MODELS and len(models) > len(shapes):
        message = f"Sizes vary, so there are {len(models):,} BOP models. For one, use size_mm: {{x: 80, y: 50, z: 40}}."
        warnings.warn(message, stacklevel=2)
    return sum(map(len, splits.values()))


def _depth_pass(data: Dataset) -> str | None:
    return next((name for name in ("depth", "sensor_depth") if name in data.passes), None)


def _write_split(data: Dataset, root: Path, name: str, models: Models) -> None:
    subfolders = ["rgb", "mask", "mask_visib"] + (["depth"] if _depth_pass(data) else [])
    with (
        progress_bar(desc=name, total=len(data), unit=" images") as bar,
        (root / f"{name}_targets_bop19.json").open("wb") as localization_file,
        (root / f"{name}_targets_bop24.json").open("wb") as detection_file,
        json_list(localization_file) as add_localization_target,
        json_list(detection_file) as add_detection_target,
    ):
        for scene_id, start in enumerate(range(0, len(data), _IMAGES_IN_SCENE)):
            folder = root / name / f"{scene_id:06d}"
            for subfolder in subfolders:
                (folder / subfolder).mkdir(parents=True)
            views = _read_views(data, range(start, min(start + _IMAGES_IN_SCENE, len(data))), models)
            images: list[Records] = []
            with map_in_threads(functools.partial(write_image, folder), views) as results:
                for im_id, records in enumerate(results):
                    images.append(records)
                    image = {"scene_id": scene_id, "im_id": im_id}
                    add_detection_target(image)
                    for obj_id, count in _count_targets(records):
                        add_localization_target(image | {"obj_id": obj_id, "inst_count": count})
                    bar.update()
            _write_tables(images, folder, data.manifest["spec"]["image"], models.planned_ids)


def _read_views(data: Dataset, indices: range, models: Models) -> Iterator[PinholeView]:
    spec = data.manifest["spec"]
    suffixes = {spec["image"]["format"], "json", "mask.png"}
    if depth_pass := _depth_pass(data):
        suffixes.add(f"{depth_pass}.png")
    for im_id, index in enumerate(indices):
        files = data.files(index, suffixes)
        label = decode({"json": files.pop("json")}).label
        camera_from_base = np.array(label["camera"]["camera_from_base"])
        instances = []
        for name, entry in label["objects"].items():
            if name != "robot":
                model = models.find(kind_of(name, spec["objects"]), entry)
                camera_from_object = camera_from_base @ entry["base_from_object"]
                instances.append(Instance(model, camera_from_object, data.manifest["mask_ids"][name]))
        yield PinholeView(im_id, files, label["camera"], instances)


def _count_targets(records: Records) -> list[tuple[int, int]]:
    """Each object's id, and the number of its instances that show well enough to be scored."""
    pairs = zip(records.truths, records.infos, strict=True)
    return sorted(Counter(truth["obj_id"] for truth, info in pairs if info["visib_fract"] >= LEAST_VISIBLE).items())


def _write_tables(images: list[Records], folder: Path, image_spec: dict[str, Any], planned_ids: set[int]) -> None:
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
    """camera.json, which is the first image's camera, and dataset_info in both forms that BOP's document names."""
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
    lines = ["# A synthetic dataset in the BOP format", "", *(f"- {key}: {value}" for key, value in info.items())]
    lines += ["", "In models_info.json, `offset` is what was added to a mesh's coordinates to centre it, in mm.", ""]
    (root / "dataset_info.md").write_text("\n".join(lines), encoding="utf-8")
