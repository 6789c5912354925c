"""Reads a dataset in the BOP format, whoever wrote it. Lengths come out in metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.errors import DatasetError
from synthgen.geometry.transforms import rigid


@dataclass(frozen=True)
class BopObject:
    obj_id: int
    camera_from_object: np.ndarray
    info: dict[str, Any]  # its entry in scene_gt_info.json, if there is one


@dataclass(frozen=True)
class BopImage:
    scene_id: int
    im_id: int
    folder: Path
    K: np.ndarray
    depth_scale: float  # metres for one unit of the depth image
    objects: list[BopObject]


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DatasetError(f"Cannot read the BOP file {path}: {error}.") from error


def read_bop(root: Path, split: str) -> Iterator[BopImage]:
    """Every annotated image of a split, such as `train` or `test`."""
    folders = sorted(path for path in (root / split).glob("*") if path.name.isdigit())
    if not folders:
        raise DatasetError(f"{root / split} holds no BOP scenes.")
    for folder in folders:
        cameras, truths = read_json(folder / "scene_camera.json"), read_json(folder / "scene_gt.json")
        infos = read_json(folder / "scene_gt_info.json") if (folder / "scene_gt_info.json").exists() else {}
        for key in sorted(truths, key=int):
            objects = [
                BopObject(t["obj_id"], rigid(np.reshape(t["cam_R_m2c"], (3, 3)), np.ravel(t["cam_t_m2c"]) / 1000), info)
                for t, info in zip(truths[key], infos.get(key, [{}] * len(truths[key])), strict=True)
            ]
            K, scale = np.reshape(cameras[key]["cam_K"], (3, 3)), cameras[key].get("depth_scale", 1.0) / 1000
            yield BopImage(int(folder.name), int(key), folder, K, scale, objects)


def read_models_info(root: Path, folder: str = "models") -> dict[int, dict[str, Any]]:
    """As stored, in millimetres."""
    return {int(key): info for key, info in read_json(root / folder / "models_info.json").items()}


def read_vertices(root: Path, folder: str, obj_id: int) -> np.ndarray:
    """All that the file lists, since the average distances weigh each one."""
    import trimesh

    path = root / folder / f"obj_{obj_id:06d}.ply"
    try:
        return np.asarray(trimesh.load(path, process=False, fix_texture=False, skip_materials=True).vertices) / 1000
    except Exception as error:  # trimesh's reader fails in many ways
        raise DatasetError(f"Cannot read the BOP model {path}: {error!r}.") from error
