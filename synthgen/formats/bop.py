"""Reads a dataset in the BOP format, whoever wrote it. Its files are in millimetres, and poses come out in metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.errors import DatasetError
from synthgen.geometry.transforms import rigid_transform

MM_PER_METRE = 1000
_IMAGE_SUFFIXES = (".png", ".jpg", ".tif", ".jpeg", ".tiff")


@dataclass(frozen=True)
class BopObject:
    """One annotated instance in an image."""

    obj_id: int
    camera_from_object: np.ndarray  # (4, 4), in metres.
    info: dict[str, Any]  # Its entry in scene_gt_info.json, or empty if there is none.


@dataclass(frozen=True)
class BopImage:
    """One image's camera and annotations."""

    scene_id: int
    im_id: int
    folder: Path  # The scene's.
    K: np.ndarray
    depth_scale: float  # Metres in one unit of the depth image.
    objects: list[BopObject]  # Empty in a split whose true poses are not published.

    def find_file(self, *modalities: str) -> Path | None:
        """Return its file in the first of these folders that has one, such as `rgb`, `gray` or `depth`."""
        for modality in modalities:
            for suffix in _IMAGE_SUFFIXES:
                path = self.folder / modality / f"{self.im_id:06d}{suffix}"
                if path.is_file():
                    return path
        return None


def read_json(path: Path) -> Any:
    """Return the content of one of BOP's JSON files, or raise a DatasetError that names it."""
    try:
        return orjson.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DatasetError(f"Cannot read the BOP file {path}: {error}.") from error


def read_bop(root: Path, split: str, annotated: bool = True) -> Iterator[BopImage]:
    """Yield every annotated image of a split, such as `train` or `test`, in order.

    With `annotated=False`, yield every image that has a camera, and read no true poses.
    """
    scene_folders = sorted(path for path in (root / split).glob("*") if path.name.isdigit())
    if not scene_folders:
        raise DatasetError(f"{root / split} holds no BOP scenes.")
    for folder in scene_folders:
        try:
            yield from _read_scene(folder, annotated)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise DatasetError(f"The JSON files in {folder} are not in BOP's form, or disagree: {error!r}.") from error


def read_models_info(root: Path, folder: str = "models") -> dict[int, dict[str, Any]]:
    """Return the entries of models_info.json by `obj_id`. They are as stored, in millimetres."""
    return {int(key): info for key, info in read_json(root / folder / "models_info.json").items()}


def read_vertices(root: Path, folder: str, obj_id: int) -> np.ndarray:
    """Return a model's (n, 3) vertices in metres. Duplicates stay, since the average distances weigh each vertex."""
    import trimesh

    path = root / folder / f"obj_{obj_id:06d}.ply"
    try:
        mesh = trimesh.load(path, process=False, fix_texture=False, skip_materials=True)
        return np.asarray(mesh.vertices) / MM_PER_METRE
    except Exception as error:  # trimesh's reader fails in many ways.
        raise DatasetError(f"Cannot read the BOP model {path}: {error!r}.") from error


def _read_scene(folder: Path, annotated: bool) -> Iterator[BopImage]:
    scene_camera = read_json(folder / "scene_camera.json")
    scene_gt = read_json(folder / "scene_gt.json") if annotated else {im_id: [] for im_id in scene_camera}
    info_file = folder / "scene_gt_info.json"
    scene_gt_info = read_json(info_file) if annotated and info_file.exists() else {}
    for im_id in sorted(scene_gt, key=int):
        truths = scene_gt[im_id]
        infos = scene_gt_info.get(im_id, [{} for _ in truths])
        camera = scene_camera[im_id]
        yield BopImage(
            scene_id=int(folder.name),
            im_id=int(im_id),
            folder=folder,
            K=np.reshape(camera["cam_K"], (3, 3)),
            depth_scale=camera.get("depth_scale", 1.0) / MM_PER_METRE,
            objects=[_parse_object(truth, info) for truth, info in zip(truths, infos, strict=True)],
        )


def _parse_object(truth: dict[str, Any], info: dict[str, Any]) -> BopObject:
    rotation = np.reshape(truth["cam_R_m2c"], (3, 3))
    translation = np.ravel(truth["cam_t_m2c"]) / MM_PER_METRE
    return BopObject(truth["obj_id"], rigid_transform(rotation, translation), info)
