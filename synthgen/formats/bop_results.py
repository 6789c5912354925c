"""Reads BOP's file of estimated poses, and what a dataset says about scoring them. Lengths come out in metres."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.errors import DatasetError, InputError
from synthgen.formats.bop import MM_PER_METRE, BopImage, read_json
from synthgen.geometry.transforms import is_rotation, rigid_transform, rotation_about, unit
from synthgen.tables import CsvFile, CsvRow

MIN_VISIBLE_FRACTION = 0.1  # BOP's rule: an instance of which less shows is not a target.
_COLUMNS = ("scene_id", "im_id", "obj_id", "score", "r", "t")
# The rotations that stand for a continuous symmetry. Between two, a vertex moves by at most 1% of the diameter.
_CONTINUOUS_SYMMETRY_STEPS = 315
_ROTATION_TOLERANCE = 0.1  # Loose enough for coarsely rounded numbers. It is only to catch what is no rotation at all.


class BopTarget(NamedTuple):
    """An object in an image, all of whose instances are to be found."""

    scene_id: int
    im_id: int
    obj_id: int


def read_results(path: Path) -> dict[BopTarget, list[np.ndarray]]:
    """Return each target's (4, 4) poses, the best-scored first. The header is optional, as it is for the toolkit."""
    table = CsvFile(path)
    header = table.find_header(lambda names: "scene_id" in names)
    columns = _find_columns(header)
    rows = table.rows_below(header) if header else table.rows
    scored_poses = defaultdict(list)
    for row in rows:
        target, score, pose = _parse_result(table, row, columns)
        scored_poses[target].append((score, pose))
    results = {}
    for target, pairs in scored_poses.items():
        pairs.sort(key=lambda pair: pair[0], reverse=True)
        results[target] = [pose for _, pose in pairs]
    return results


def read_targets(root: Path, split: str, images: list[BopImage]) -> Counter[BopTarget]:
    """Return each target's number of instances: as the dataset lists them, or else those of which a tenth shows."""
    split_name = split.partition("_")[0]  # The split test_primesense has its targets in test_targets_bop19.json.
    targets_file = root / f"{split_name}_targets_bop19.json"
    counts: Counter[BopTarget] = Counter()
    if targets_file.is_file():
        for entry in read_json(targets_file):
            counts[BopTarget(entry["scene_id"], entry["im_id"], entry["obj_id"])] = entry["inst_count"]
        return counts
    for image in images:
        for instance in image.objects:
            if instance.info.get("visib_fract", 1) >= MIN_VISIBLE_FRACTION:
                counts[BopTarget(image.scene_id, image.im_id, instance.obj_id)] += 1
    return counts


def model_symmetries(info: dict[str, Any]) -> np.ndarray:
    """Return a model's (n, 4, 4) symmetries in metres, the identity included, from its entry in models_info.json."""
    transforms = np.array([np.eye(4).ravel(), *info.get("symmetries_discrete", [])]).reshape(-1, 4, 4)
    angles = np.arange(_CONTINUOUS_SYMMETRY_STEPS) * 2 * np.pi / _CONTINUOUS_SYMMETRY_STEPS
    continuous = []
    for entry in info.get("symmetries_continuous", []):
        rotations = rotation_about(unit(np.array(entry["axis"], float)), angles)
        continuous.append(rigid_transform(rotations, entry["offset"] - rotations @ entry["offset"]))
    if continuous:
        transforms = (np.concatenate(continuous)[:, None] @ transforms).reshape(-1, 4, 4)
    return rigid_transform(transforms[:, :3, :3], transforms[:, :3, 3] / MM_PER_METRE)


def read_image_width(root: Path, scene: Path) -> int:
    """Return the width in pixels of the images in a scene's folder, or else the width in the dataset's camera.json."""
    from PIL import Image

    for modality in ("rgb", "gray", "depth"):
        path = next(scene.glob(f"{modality}/[0-9]*"), None)
        if path:
            with Image.open(path) as image:
                return image.width
    if not (root / "camera.json").is_file():
        raise DatasetError(f"MSPD needs the images' width, and there is neither {scene}/rgb nor {root}/camera.json.")
    return int(read_json(root / "camera.json")["width"])


def _find_columns(header: CsvRow | None) -> dict[str, int]:
    """Return the position of each of `_COLUMNS`."""
    if header is None:
        return {name: position for position, name in enumerate(_COLUMNS)}
    if set(_COLUMNS) - set(header.names):
        raise InputError(f"{header.where}: expected the columns scene_id,im_id,obj_id,score,R,t,time.")
    return {name: header.names.index(name) for name in _COLUMNS}


def _parse_result(table: CsvFile, row: CsvRow, columns: dict[str, int]) -> tuple[BopTarget, float, np.ndarray]:
    """Return a row's target, its score, and its (4, 4) `camera_from_object` in metres."""
    if len(row.cells) <= max(columns.values()):
        raise InputError(f"{row.where}: expected scene_id,im_id,obj_id,score,R,t,time, not {len(row.cells)} values.")
    ids = [table.integer(row, columns[name], name) for name in BopTarget._fields]
    score = table.number(row, columns["score"], "score")
    R = table.numbers(row, columns["r"], "R")
    t = table.numbers(row, columns["t"], "t")
    if len(R) != 9 or len(t) != 3 or not np.isfinite([score, *R, *t]).all():
        raise InputError(f"{row.where}: expected a score, nine numbers in R and three in t, all finite.")
    rotation = np.reshape(R, (3, 3))
    if not is_rotation(rotation, tolerance=_ROTATION_TOLERANCE):
        raise InputError(f"{row.where}: R is not a rotation.")
    return BopTarget(*ids), score, rigid_transform(rotation, np.array(t) / MM_PER_METRE)
