"""Reads and writes BOP's file of estimated poses, and reads what a dataset says about scoring them. All in metres."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.bodies.symmetry import Symmetries
from synthgen.errors import DatasetError, InputError
from synthgen.files import write_atomically
from synthgen.formats.bop import MM_PER_METRE, BopImage, read_json
from synthgen.geometry.transforms import is_rotation, rigid_transform
from synthgen.outputs import Location, check_output
from synthgen.tables import CsvFile, CsvRow

MIN_VISIBLE_FRACTION = 0.1  # BOP's rule: an instance of which less shows is not a target.
_HEADER = "scene_id,im_id,obj_id,score,R,t,time"
_COLUMNS = ("scene_id", "im_id", "obj_id", "score", "r", "t")
# The rotations that stand for a continuous symmetry. Between two, a vertex moves by at most 1% of the diameter.
_CONTINUOUS_SYMMETRY_STEPS = 315
_ROTATION_TOLERANCE = 0.1  # Loose enough for coarsely rounded numbers. It is only to catch what is no rotation at all.


class BopTarget(NamedTuple):
    """An object in an image, all of whose instances are to be found."""

    scene_id: int
    im_id: int
    obj_id: int


class BopResult(NamedTuple):
    """One row of a results file."""

    target: BopTarget
    score: float
    camera_from_model: np.ndarray  # (4, 4), in metres.
    seconds: float  # For the whole image, so the same in all of that image's rows.


def check_results_file(path: Path, inputs: Iterable[Location] = ()) -> None:
    """Raise InputError unless results may be written to `path`. A file that exists must be empty, or hold results."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the name of BOP's results must end in .csv.")
    check_output(path, inputs)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(len(_HEADER))
        if start not in (b"", _HEADER.encode()):
            raise InputError(f"{path} is not a file of BOP's results, and would be overwritten. Write to another file.")


def write_results(path: Path, results: Iterable[BopResult]) -> None:
    """Write a results file, with `t` in millimetres and with every digit, so that it scores as the poses do."""
    lines = [_HEADER]
    for result in results:
        R = " ".join(map(str, result.camera_from_model[:3, :3].ravel().tolist()))
        t = " ".join(map(str, (result.camera_from_model[:3, 3] * MM_PER_METRE).tolist()))
        cells = [*result.target, float(result.score), R, t, f"{result.seconds:.4f}"]
        lines.append(",".join(map(str, cells)))
    write_atomically(path, "\n".join([*lines, ""]).encode())


def read_results(path: Path) -> dict[BopTarget, list[np.ndarray]]:
    """Return each target's (4, 4) poses, the best-scored first. The header is optional, as it is for the toolkit."""
    table = CsvFile(path)
    header = table.find_header(lambda names: "scene_id" in names)
    columns = _find_columns(header)
    rows = table.rows_below(header) if header else table.rows
    return poses_by_target(_parse_result(table, row, columns) for row in rows)


def poses_by_target(results: Iterable[BopResult]) -> dict[BopTarget, list[np.ndarray]]:
    """Return each target's (4, 4) poses, the best-scored first."""
    poses = defaultdict(list)
    for result in sorted(results, key=lambda result: result.score, reverse=True):
        poses[result.target].append(result.camera_from_model)
    return dict(poses)


def read_targets(root: Path, split: str, images: list[BopImage]) -> Counter[BopTarget]:
    """Return each target's number of instances: as the dataset lists them, or else those of which a tenth shows."""
    split_name = split.partition("_")[0]  # The split test_primesense has its targets in test_targets_bop19.json.
    targets_file = root / f"{split_name}_targets_bop19.json"
    counts: Counter[BopTarget] = Counter()
    if targets_file.is_file():
        try:
            for entry in read_json(targets_file):
                counts[BopTarget(entry["scene_id"], entry["im_id"], entry["obj_id"])] = entry["inst_count"]
        except (KeyError, TypeError) as error:
            raise DatasetError(f"{targets_file} is not a list of BOP's targets: {error!r}.") from error
        return counts
    for image in images:
        for instance in image.objects:
            if instance.info.get("visib_fract", 1) >= MIN_VISIBLE_FRACTION:
                counts[BopTarget(image.scene_id, image.im_id, instance.obj_id)] += 1
    return counts


def model_symmetries(info: dict[str, Any]) -> np.ndarray:
    """Return a model's (n, 4, 4) symmetries in metres, the identity included, from its entry in models_info.json."""
    return scored_symmetries(Symmetries.from_entries(info).scaled(1 / MM_PER_METRE))


def scored_symmetries(symmetries: Symmetries) -> np.ndarray:
    """Return the (n, 4, 4) transforms that BOP's toolkit tries. It turns about only one continuous axis at a time."""
    if len(symmetries.axes) <= 1:
        return symmetries.transforms(_CONTINUOUS_SYMMETRY_STEPS)
    transforms = []
    for axis, point in zip(symmetries.axes, symmetries.points, strict=True):
        transforms.append(scored_symmetries(Symmetries(symmetries.discrete, axis[None], point[None])))
    return np.concatenate(transforms)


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


def _parse_result(table: CsvFile, row: CsvRow, columns: dict[str, int]) -> BopResult:
    """Return a row, without its time, on which no score depends."""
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
    return BopResult(BopTarget(*ids), score, rigid_transform(rotation, np.array(t) / MM_PER_METRE), seconds=np.nan)
