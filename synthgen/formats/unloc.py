"""Reads and writes the layout of UnLoc, the paper's real dataset, as the authors' code reads it.

It is a folder of images with pictures_data.txt, which has a row for each image, in millimetres and degrees.
"""

import csv
import functools
import math
import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from synthgen.dataset.cases import Case, CaseImage, TestSet, cases_from_dataset
from synthgen.errors import InputError
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.formats.splits import open_all_samples
from synthgen.geometry.planar import Pose
from synthgen.images import as_rgb_array
from synthgen.progress import progress_bar
from synthgen.recorded.classes import has_robot
from synthgen.tables import CsvFile, CsvRow

LABELS = "pictures_data.txt"
_COLUMNS = [
    "#pict_path",
    "X_abs",
    "Y_abs",
    "Rot_abs",
    "X_tool_abs",
    "Y_tool_abs",
    "Rot_tool_abs",
    "unused",
    "camera_ID",
    "pict_number",
    "position_ID",
]
_BLOCK_COLUMNS = ("X_abs", "Y_abs", "Rot_abs")
_TOOL_COLUMNS = ("X_tool_abs", "Y_tool_abs", "Rot_tool_abs")
# The `pict_number` of each step: the arm in any pose, the tool above the block, and the tool turned by 90 degrees.
_PICTURE_NUMBERS = (1, 3, 5)
_MIN_CAMERAS = 3  # UnLoc has three, and views keep its numbers even if a folder has fewer.
_MM_PER_METRE = 1000


class _UnlocPicture(NamedTuple):
    path: Path
    block: Pose
    tool: Pose | None  # None in the first step.


_ScenePictures = dict[tuple[int, int], _UnlocPicture]  # By step and camera.


def read_unloc(folder: Path, max_scenes: int | None = None) -> TestSet:
    """Return the first `max_scenes` scenes of a folder as a test set, in metres and radians.

    Columns go by position. A scene is a `position_ID`, and a view is step x cameras + `camera_ID`.
    """
    pictures_by_scene = _read_pictures(folder)
    all_keys = {key for pictures in pictures_by_scene.values() for key in pictures}
    camera_count = max(_MIN_CAMERAS, 1 + max(camera for _, camera in all_keys))
    scenes = sorted(pictures_by_scene)[:max_scenes]
    incomplete = [scene for scene in scenes if len(pictures_by_scene[scene]) < len(all_keys)]
    if incomplete:
        warnings.warn(
            f"{folder / LABELS}: {len(incomplete)} positions, the first being {incomplete[0]}, lack pictures that "
            "others have. Each is scored from those it has, and is left out of a step that it has none for.",
            stacklevel=2,
        )
    cases = [_make_case(scene, pictures_by_scene[scene], camera_count) for scene in scenes]
    return TestSet(name=str(folder), target="object_in_base", period=math.pi, cases=cases)


def export_unloc(location: str | os.PathLike[str], out: Path, partial: bool = False) -> int:
    """Write a dataset in UnLoc's layout, and return the number of images.

    The images are copied as they are, since the authors' code makes its own close-ups.
    """
    destination = ExportDestination(out, is_folder=True)
    data = open_all_samples(location, partial)
    if not has_robot(data.manifest):
        raise InputError(f"UnLoc describes a robot and a block, and {location} has no robot. Try bop, coco or yolo.")
    test_set = cases_from_dataset(data, location)
    if test_set.target != "object_in_base":
        raise InputError(f"UnLoc holds poses in the base frame, and the target of {location} is {test_set.target}.")
    suffix = data.manifest["spec"]["image"]["format"]
    samples = [(case, image) for case in test_set.cases for image in case.shots]  # In the dataset's order.
    with destination.draft() as root, (root / LABELS).open("w", newline="") as file:
        (root / "pictures").mkdir()
        file.write(", ".join(_COLUMNS) + "\n")
        writer = csv.writer(file, lineterminator="\n")
        for index, (case, image) in enumerate(progress_bar(samples, unit=" images", leave=False)):
            raise_if_interrupted()
            picture_number = _PICTURE_NUMBERS[image.step]
            name = f"pictures/{case.scene:06d}_{picture_number}_{image.camera}.{suffix}"
            (root / name).write_bytes(data.files(index, {suffix})[suffix])
            block_cells = _format_pose(case.truth)
            tool_cells = _format_pose(image.tool if image.step > 0 else None)
            unused = 0
            writer.writerow([name, *block_cells, *tool_cells, unused, image.camera, picture_number, case.scene])
    return len(samples)


def _read_pictures(folder: Path) -> dict[int, _ScenePictures]:
    """Return the rows of pictures_data.txt that belong to one of the three steps, by scene."""
    table = CsvFile(folder / LABELS)
    pictures_by_scene: dict[int, _ScenePictures] = defaultdict(dict)
    for row in table.rows_without_heading():
        if len(row.cells) < len(_COLUMNS) or any(row.cells[len(_COLUMNS) :]):
            raise InputError(f"{row.where}: expected {len(_COLUMNS)} values, not {len(row.cells)}.")
        camera = _parse_integer(table, row, "camera_ID")
        picture_number = _parse_integer(table, row, "pict_number")
        scene = _parse_integer(table, row, "position_ID")
        if picture_number not in _PICTURE_NUMBERS:
            continue
        step = _PICTURE_NUMBERS.index(picture_number)
        if (step, camera) in pictures_by_scene[scene]:
            raise InputError(
                f"{row.where}: a second row for position {scene}, picture {picture_number} and camera {camera}."
            )
        path = folder / row.cells[0].replace("\\", "/")
        if not path.is_file():
            raise InputError(f"{row.where}: there is no image {path}.")
        block = _parse_pose(table, row, _BLOCK_COLUMNS)
        tool = _parse_pose(table, row, _TOOL_COLUMNS) if step > 0 else None
        pictures_by_scene[scene][step, camera] = _UnlocPicture(path, block, tool)
    if not pictures_by_scene:
        raise InputError(f"{folder / LABELS} has no row with a pict_number of 1, 3 or 5.")
    return pictures_by_scene


def _make_case(scene: int, pictures: _ScenePictures, camera_count: int) -> Case:
    images = []
    for (step, camera), picture in sorted(pictures.items()):
        load = functools.partial(as_rgb_array, picture.path)
        images.append(CaseImage(step * camera_count + camera, step, camera, load, picture.tool))
    # Every row has the block's pose. The truth is that of step 1 and camera 0, or else that of the first picture.
    reference = pictures.get((1, 0), pictures[min(pictures)])
    return Case(scene, reference.block, images)


def _parse_integer(table: CsvFile, row: CsvRow, column: str) -> int:
    return table.integer(row, _COLUMNS.index(column), column)


def _parse_pose(table: CsvFile, row: CsvRow, columns: tuple[str, str, str]) -> Pose:
    values = [table.number(row, _COLUMNS.index(column), column) for column in columns]
    if not all(math.isfinite(value) for value in values):
        raise InputError(f"{row.where}: {', '.join(columns)} must be finite numbers.")
    x_mm, y_mm, degrees = values
    return Pose(x_mm / _MM_PER_METRE, y_mm / _MM_PER_METRE, math.radians(degrees))


def _format_pose(pose: Pose | None) -> list[str]:
    if pose is None:
        return ["none", "none", "none"]
    values = (_MM_PER_METRE * pose.x, _MM_PER_METRE * pose.y, math.degrees(pose.theta))
    return [f"{value:.4f}" for value in values]
