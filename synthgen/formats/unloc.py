"""The layout of the paper's real dataset, as the authors' code reads it: images, and pictures_data.txt."""

import csv
import functools
import math
import os
import warnings
from collections import defaultdict
from pathlib import Path

from synthgen.dataset.cases import Case, CaseImage, TestSet, cases_of
from synthgen.errors import InputError
from synthgen.formats.common import open_splits
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.formats.tables import CsvFile, CsvRow
from synthgen.geometry.planar import Pose
from synthgen.images import photograph
from synthgen.progress import progress_bar

LABELS = "pictures_data.txt"
_HEADER = [
    *("#pict_path", "X_abs", "Y_abs", "Rot_abs", "X_tool_abs", "Y_tool_abs", "Rot_tool_abs"),
    *("unused", "camera_ID", "pict_number", "position_ID"),
]
_NUMBERS = 1, 3, 5  # the `pict_number` of each step


def read_unloc(folder: Path, most: int | None = None) -> TestSet:
    """Columns go by position. A scene is a `position_ID`, and a view is step x cameras + `camera_ID`."""
    path = folder / LABELS
    rows: dict[int, dict[tuple[int, int], tuple[Path, Pose, Pose | None]]] = defaultdict(dict)
    table = CsvFile(path)
    for row in table.without_heading():
        where = row.where
        cells = row.cells
        if len(cells) < len(_HEADER) or any(cells[len(_HEADER) :]):
            raise InputError(f"{where}: expected {len(_HEADER)} values, not {len(cells)}.")
        camera, picture, scene = (table.whole(row, i, _HEADER[i]) for i in (8, 9, 10))
        if picture not in _NUMBERS:
            continue
        step, image = _NUMBERS.index(picture), folder / cells[0].replace("\\", "/")
        if (step, camera) in rows[scene]:
            raise InputError(f"{where}: a second row for position {scene}, picture {picture} and camera {camera}.")
        if not image.is_file():
            raise InputError(f"{where}: there is no image {image}.")
        rows[scene][step, camera] = image, _pose(table, row, 1), _pose(table, row, 4) if step else None
    if not rows:
        raise InputError(f"{path} has no row with a pict_number of 1, 3 or 5.")
    every = {key for shots in rows.values() for key in shots}
    cameras = max(3, *(camera + 1 for _, camera in every))
    if lacking := [scene for scene, shots in sorted(rows.items())[:most] if len(shots) < len(every)]:
        warnings.warn(
            f"{path}: {len(lacking)} positions, the first being {lacking[0]}, lack pictures that others have. "
            "Each is scored from those it has, and is left out of a step that it has none for.",
            stacklevel=2,
        )
    cases = []
    for scene, found in sorted(rows.items())[:most]:
        shots = [
            CaseImage(step * cameras + camera, step, camera, functools.partial(photograph, image), tool)
            for (step, camera), (image, _, tool) in sorted(found.items())
        ]
        cases.append(Case(scene, found.get((1, 0), found[min(found)])[1], shots))
    return TestSet(str(folder), "object_in_base", math.pi, cases)


def _pose(table: CsvFile, row: CsvRow, first: int) -> Pose:
    x, y, degrees = values = [table.number(row, i, _HEADER[i]) for i in range(first, first + 3)]
    if not all(map(math.isfinite, values)):
        raise InputError(f"{row.where}: {', '.join(_HEADER[first : first + 3])} must be finite numbers.")
    return Pose(x / 1000, y / 1000, math.radians(degrees))


def export_unloc(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """The images are copied as they are. The authors' code makes its own close-ups. Returns the number of images."""
    output = ExportDestination(out, is_folder=True)
    data = open_splits(location, partial, ["all"])["all"]
    tests = cases_of(data, location)
    if tests.target != "object_in_base":
        raise InputError(f"UnLoc holds poses in the base frame, and the target of {location} is {tests.target}.")
    suffix = data.manifest["spec"]["image"]["format"]
    shots = [(case, shot) for case in tests.cases for shot in case.shots]
    with output.draft() as draft, (draft / LABELS).open("w", newline="") as file:
        (draft / "pictures").mkdir()
        file.write(", ".join(_HEADER) + "\n")
        writer = csv.writer(file, lineterminator="\n")
        for index, (case, shot) in enumerate(progress_bar(shots, unit=" images", leave=False)):
            raise_if_interrupted()
            name = f"pictures/{case.scene:06d}_{_NUMBERS[shot.step]}_{shot.camera}.{suffix}"
            (draft / name).write_bytes(data.files(index, {suffix})[suffix])
            poses = [*_cells(case.truth), *(_cells(shot.tool) if shot.tool and shot.step else ["none"] * 3)]
            writer.writerow([name, *poses, 0, shot.camera, _NUMBERS[shot.step], case.scene])
    return len(shots)


def _cells(pose: Pose) -> list[str]:
    return [f"{value:.4f}" for value in (1000 * pose.x, 1000 * pose.y, math.degrees(pose.theta))]
