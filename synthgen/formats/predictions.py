"""Reads a CSV file of another model's answers. Lengths come out in metres, and angles in radians."""

import math
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError
from synthgen.formats.tables import CsvFile, CsvRow

_VALUES = ("x", "y", "theta", "u", "v")
# What else a column may be called. Its own name takes precedence.
_SYNONYMS = {
    "scene": ("scene_id", "scene_index", "position_id"),
    "view": ("view_id", "view_index"),
    "theta": ("θ", "angle", "yaw", "heading", "rotation", "rot", "orientation"),
}
_FILLER_WORDS = re.compile(r"^(pred(icted)?|est(imated)?)_|_(pred(icted)?|est(imated)?)(?=_|$)|_in(?=_)")
_LENGTH_UNITS = {
    **dict.fromkeys(("m", "metres", "meters"), 1.0),
    **dict.fromkeys(("cm", "centimetres", "centimeters"), 1e-2),
    **dict.fromkeys(("mm", "millimetres", "millimeters"), 1e-3),
}
_ANGLE_UNITS = {
    **dict.fromkeys(("rad", "rads", "radian", "radians"), 1.0),
    **dict.fromkeys(("deg", "degs", "degree", "degrees"), math.pi / 180),
}
_PIXEL_UNITS = dict.fromkeys(("px", "pixels"), 1.0)
_UNITS = {"x": _LENGTH_UNITS, "y": _LENGTH_UNITS, "theta": _ANGLE_UNITS, "u": _PIXEL_UNITS, "v": _PIXEL_UNITS}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "-"}
_LARGEST_LENGTH = 5  # Metres. Most values being larger means that the unit is wrong.
_LARGEST_ANGLE = 7  # Radians.


class _Column(NamedTuple):
    position: int
    title: str  # As the file spells it.
    factor: float  # To metres, radians or pixels.


def read_predictions(path: Path, has_angle: bool) -> dict[tuple[int, int | None], list[float]]:
    """x, y, theta, u and v by scene and view, with NaN for what is not given. `has_angle` is about the truth."""
    table = CsvFile(path)
    header = table.find_header(lambda names: bool(_candidates(names, "x")))
    if header is None:
        raise _wrong_columns(table.rows[0] if table.rows else CsvRow(str(path), []))
    columns = _find_columns(header)
    if has_angle and "theta" not in columns:
        _refuse_unknown_columns(header, columns)
    width = max(i for i, cell in enumerate(header.cells) if cell) + 1
    found: dict[tuple[int, int | None], list[float]] = {}
    for row in table.below(header):
        if any(row.cells[len(header.cells) :]) or len(row.cells) < width:
            raise InputError(f"{row.where}: {len(row.cells)} values for {len(header.cells)} columns.")
        given = {key: column for key, column in columns.items() if row.cells[column.position].lower() not in _MISSING}
        scene = table.whole(row, columns["scene"].position, "scene")
        view = table.whole(row, given["view"].position, "view") if "view" in given else None
        if (scene, view) in found:
            raise InputError(f"{row.where}: a second row for scene {scene}{'' if view is None else f', view {view}'}.")
        values = dict.fromkeys(_VALUES, math.nan)
        for key in given.keys() & values.keys():
            column = given[key]
            values[key] = column.factor * table.number(row, column.position, column.title)
        found[scene, view] = list(values.values())
    answers = np.reshape(list(found.values()), (-1, len(_VALUES)))
    _check_units(path, columns, answers)
    if has_angle and found and np.isnan(answers[:, _VALUES.index("theta")]).all():
        warnings.warn(f"{path} gives no theta, so every angle counts as a miss.", stacklevel=2)
    return found


def _spellings(key: str, stems: tuple[str, ...]) -> dict[str, float]:
    """Each of `stems`, with and without each unit that suits `key`, and the factor that it stands for."""
    with_units = {f"{stem}_{unit}": factor for stem in stems for unit, factor in _UNITS.get(key, {}).items()}
    return dict.fromkeys(stems, 1.0) | with_units


def _candidates(names: list[str], key: str) -> dict[int, float]:
    """The position and factor of each column that may hold `key`. A synonym counts only if its own name is absent."""
    own = _spellings(key, (key,))
    if found := {i: own[name] for i, name in enumerate(names) if name in own}:
        return found
    known = own | _spellings(key, _SYNONYMS.get(key, ()))
    stripped = (_FILLER_WORDS.sub("", name) for name in names)
    return {i: known[name] for i, name in enumerate(stripped) if name in known}


def _find_columns(header: CsvRow) -> dict[str, _Column]:
    columns = {}
    for key in ("scene", "view", *_VALUES):
        for position, factor in _candidates(header.names, key).items():
            if key in columns:
                raise _wrong_columns(header)
            columns[key] = _Column(position, header.cells[position], factor)
    if {"scene", "x", "y"} - columns.keys():
        raise _wrong_columns(header)
    return columns


def _wrong_columns(header: CsvRow) -> InputError:
    shown = ",".join(header.cells)[:80]
    return InputError(f"{header.where}: expected the columns scene,view,x,y,theta, once each, not '{shown}'.")


def _refuse_unknown_columns(header: CsvRow, columns: dict[str, _Column]) -> None:
    """Refuse the file if a column that we do not know may hold the angle."""
    known = {column.position for column in columns.values()}
    unknown = [cell for position, cell in enumerate(header.cells) if cell and position not in known]
    if unknown:
        raise InputError(
            f"{header.where}: none of the columns {', '.join(unknown)[:80]} is known as the angle. Call it theta "
            "(radians) or theta_deg. To score positions alone, add an empty theta column."
        )


def _check_units(path: Path, columns: dict[str, _Column], values: np.ndarray) -> None:
    """`values` is (rows, 5), in metres and radians."""
    for key, largest, unit, other in (
        ("x", _LARGEST_LENGTH, "metres", "x_mm and y_mm"),
        ("y", _LARGEST_LENGTH, "metres", "x_mm and y_mm"),
        ("theta", _LARGEST_ANGLE, "radians", "theta_deg"),
    ):
        sizes = np.abs(values[:, _VALUES.index(key)])
        sizes = sizes[np.isfinite(sizes)]
        if len(sizes) and np.median(sizes) > largest:
            title = columns[key].title
            raise InputError(f"{path}: {title} is mostly above {largest}, too much for {unit}. Did you mean {other}?")
