"""Writes the BOP format: poses, models, whole and visible masks, and how much of each object shows."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.bodies.mesh import Mesh
from synthgen.dataset import png
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode
from synthgen.errors import InputError
from synthgen.formats.bop_models import Models
from synthgen.formats.common import bounding_box, new_folder, open_splits
from synthgen.geometry.camera import project, rays
from synthgen.geometry.transforms import box_corners, invert, rotate
from synthgen.progress import progress_bar

_IMAGES_IN_SCENE = 1000
_MANY_MODELS = 100
_NO_BOX = [-1, -1, -1, -1]


def export_bop(location: str | os.PathLike[str], out: Path, meshes: Path | None = None) -> int:
    """Returns the number of images. `meshes` is where the objects' files now lie, if they have moved."""
    splits = open_splits(location)
    first = next(iter(splits.values()))
    with new_folder(out) as folder:
        models = Models(first.manifest, folder, meshes)
        for name, data in splits.items():
            with progress_bar(desc=name, total=len(data), unit=" images") as bar:
                for number, start in enumerate(range(0, len(data), _IMAGES_IN_SCENE)):
                    indices = range(start, min(start + _IMAGES_IN_SCENE, len(data)))
                    _write_scene(data, indices, folder / name / f"{number:06d}", models)
                    bar.update(len(indices))
        models.finish()
        camera = first.label(0)["camera"]
        (fx, _, cx), (_, fy, cy), _ = camera["K"]
        nominal = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "width": camera["width"], "height": camera["height"]}
        (folder / "camera.json").write_bytes(
            orjson.dumps(nominal | {"depth_scale": first.manifest["depth_scale"] * 1000})
        )
    if len(models) > _MANY_MODELS:
        message = f"Sizes vary, so there are {len(models):,} BOP models. For one, use size_mm: {{x: 80, y: 50, z: 40}}."
        warnings.warn(message, stacklevel=2)
    return sum(map(len, splits.values()))


def _write_scene(data: Dataset, indices: range, folder: Path, models: Models) -> None:
    suffix, has_depth = data.manifest["spec"]["image"]["format"], "depth" in data.passes
    for name in ("rgb", "mask", "mask_visib", *["depth"] * has_depth):
        (folder / name).mkdir(parents=True)
    tables: dict[str, dict[str, Any]] = {"scene_camera": {}, "scene_gt": {}, "scene_gt_info": {}}
    for number, index in enumerate(indices):
        files = data.files(index, {suffix, "json", "mask.png", "depth.png"})
        (folder / f"rgb/{number:06d}.{suffix}").write_bytes(files.pop(suffix))
        if has_depth:
            (folder / f"depth/{number:06d}.png").write_bytes(files.pop("depth.png"))
        sample = decode(files)
        camera = sample.label["camera"]
        if "distortion" in camera:
            raise InputError("BOP has no lens distortion. Render with --set camera.lens=null, and none in calibrated.")
        K, camera_from_base = np.array(camera["K"]), np.array(camera["camera_from_base"])
        truths: list[dict[str, Any]] = []
        infos = []
        for name, entry in sample.label["objects"].items():
            if name == "robot":
                continue
            model, mesh, scale = models.find(name, entry)
            pose, visible = camera_from_base @ entry["base_from_object"], sample.mask == data.manifest["mask_ids"][name]
            whole, info = _silhouette(mesh, scale, pose, K, visible)
            for kind, mask in (("mask", whole), ("mask_visib", visible)):
                picture = png.encode(mask * np.uint8(255))
                (folder / f"{kind}/{number:06d}_{len(truths):06d}.png").write_bytes(picture)
            truths.append({"obj_id": model} | _pose("m2c", pose))
            infos.append(info)
        known = {"cam_K": K.ravel().tolist(), "depth_scale": data.manifest["depth_scale"] * 1000}
        for table, row in zip(tables.values(), (known | _pose("w2c", camera_from_base), truths, infos), strict=True):
            table[str(number)] = row
    for name, table in tables.items():
        (folder / f"{name}.json").write_bytes(orjson.dumps(table))


def _pose(kind: str, pose: np.ndarray) -> dict[str, list[float]]:
    return {f"cam_R_{kind}": pose[:3, :3].ravel().tolist(), f"cam_t_{kind}": (pose[:3, 3] * 1000).tolist()}


def _silhouette(
    mesh: Mesh, scale: np.ndarray, camera_from_object: np.ndarray, K: np.ndarray, visible: np.ndarray
) -> tuple[np.ndarray, dict[str, Any]]:
    """The object's mask as if nothing hid it, and its entry in scene_gt_info.json.

    As in the BOP toolkit, the whole silhouette is counted out to one image size beyond each border.
    """
    size = np.array(visible.shape[::-1])
    corners, depth = project(box_corners(mesh.bounds * scale), camera_from_object, K)
    reach = np.array([corners.min(axis=0), corners.max(axis=0) + 2]) if depth.min() > 0 else np.array([-size, 2 * size])
    low, high = np.floor(reach.clip(-size, 2 * size)).astype(int)
    pixels = np.indices(high - low).reshape(2, -1).T + low
    object_from_camera = invert(camera_from_object)
    directions = rotate(object_from_camera, rays(pixels, K)) / scale
    hit = pixels[
        np.isfinite(mesh.cast(np.broadcast_to(object_from_camera[:3, 3] / scale, directions.shape), directions)[0])
    ]
    inside = ((hit >= 0) & (hit < size)).all(axis=1)
    whole = visible.copy()
    whole[hit[inside, 1], hit[inside, 0]] = True
    everything, seen = int(whole.sum() + (~inside).sum()), int(visible.sum())
    info: dict[str, Any] = {"bbox_obj": _NO_BOX, "bbox_visib": _NO_BOX}
    if box := bounding_box(visible):
        # BOP's widths run from the centre of the first pixel to that of the last.
        points = np.vstack([hit, box[:2], np.add(box[:2], box[2:]) - 1])
        info["bbox_obj"] = [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]
        info["bbox_visib"] = [box[0], box[1], box[2] - 1, box[3] - 1]
    counts = {"px_count_all": everything, "px_count_valid": int(whole.sum()), "px_count_visib": seen}
    return whole, info | counts | {"visib_fract": seen / max(everything, 1)}
