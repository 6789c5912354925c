"""BOP's file of estimated poses, and what a dataset says about scoring them. Lengths come out in metres."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.errors import DatasetError, InputError
from synthgen.formats.bop import BopImage, read_json
from synthgen.formats.tables import CsvFile
from synthgen.geometry.transforms import is_rotation, rigid, rotation_about, unit

_COLUMNS = ["scene_id", "im_id", "obj_id", "score", "r", "t"]
_TURNS = 315  # that stand for a continuous symmetry: a vertex moves by at most 1% of the diameter between them
LEAST_VISIBLE = 0.1  # An instance of which less shows is not a target.


class BopTarget(NamedTuple):
    scene_id: int
    im_id: int
    obj_id: int


def read_results(path: Path) -> dict[BopTarget, list[np.ndarray]]:
    """Each target's poses, the best-scored first. The header is optional, as it is for the toolkit."""
    table = CsvFile(path)
    header = table.find_header(lambda names: "scene_id" in names)
    columns = list(range(len(_COLUMNS)))
    if header:
        if set(_COLUMNS) - set(header.names):
            raise InputError(f"{header.where}: expected the columns scene_id,im_id,obj_id,score,R,t,time.")
        columns = [header.names.index(name) for name in _COLUMNS]
    *id_columns, score_column, rotation_column, translation_column = columns
    scored = defaultdict(list)
    for row in table.below(header) if header else table.rows:
        if len(row.cells) <= max(columns):
            raise InputError(
                f"{row.where}: expected scene_id,im_id,obj_id,score,R,t,time, not {len(row.cells)} values."
            )
        target = BopTarget(*(table.whole(row, i, name) for i, name in zip(id_columns, BopTarget._fields, strict=True)))
        score = table.number(row, score_column, "score")
        R = table.numbers(row, rotation_column, "R")
        t = table.numbers(row, translation_column, "t")
        if (len(R), len(t)) != (9, 3) or not np.isfinite([score, *R, *t]).all():
            raise InputError(f"{row.where}: expected a score, nine numbers in R and three in t, all finite.")
        if not is_rotation(np.reshape(R, (3, 3)), tolerance=0.1):
            raise InputError(f"{row.where}: R is not a rotation.")
        scored[target].append((score, rigid(np.reshape(R, (3, 3)), np.array(t) / 1000)))
    return {target: [pose for _, pose in sorted(own, key=lambda each: -each[0])] for target, own in scored.items()}


def read_targets(root: Path, split: str, images: list[BopImage]) -> Counter[BopTarget]:
    """How many instances each has: as the dataset lists them, or else those of which a tenth shows."""
    listed = root / f"{split.partition('_')[0]}_targets_bop19.json"
    if listed.is_file():
        return Counter({BopTarget(*(t[key] for key in BopTarget._fields)): t["inst_count"] for t in read_json(listed)})
    return Counter(
        BopTarget(image.scene_id, image.im_id, thing.obj_id)
        for image in images
        for thing in image.objects
        if thing.info.get("visib_fract", 1) >= LEAST_VISIBLE
    )


def symmetries(info: dict[str, Any]) -> np.ndarray:
    """(n, 4, 4), with the identity, from a model's entry in models_info.json."""
    found = np.array([np.eye(4).ravel(), *info.get("symmetries_discrete", [])]).reshape(-1, 4, 4)
    turns = []
    for each in info.get("symmetries_continuous", []):
        rotations = rotation_about(unit(np.array(each["axis"], float)), np.arange(_TURNS) * 2 * np.pi / _TURNS)
        turns.append(rigid(rotations, each["offset"] - rotations @ each["offset"]))
    found = (np.concatenate(turns)[:, None] @ found).reshape(-1, 4, 4) if turns else found
    return rigid(found[:, :3, :3], found[:, :3, 3] / 1000)


def image_width(root: Path, scene: Path) -> int:
    from PIL import Image

    if picture := next((path for kind in ("rgb", "gray", "depth") for path in scene.glob(f"{kind}/[0-9]*")), None):
        with Image.open(picture) as image:
            return image.width
    if not (root / "camera.json").is_file():
        raise DatasetError(f"MSPD needs the images' width, and there is neither {scene}/rgb nor {root}/camera.json.")
    return int(read_json(root / "camera.json")["width"])
