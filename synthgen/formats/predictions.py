"""Reads a CSV file of another model's answers. Lengths come out in metres, and angles in radians."""

import math
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError
from synthgen.tables import CsvFile, CsvRow

_VALUES = ("x", "y", "theta", "u", "v")
# What else a column may be called. Its own name takes precedence.
_SYNONYMS = {
    "scene": ("scene_id", "scene_index", "position_id"),
    "view": ("view_id", "view_index"),
    "theta": ("θ", "angle", "yaw", "heading", "rotation", "rot", "orientation"),
}
# Parts of a column's name that say nothing, as in pred_x, x_estimated or x_in_mm.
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
_MAX_LENGTH = 5  # Metres. Most values being larger means that the unit is wrong.
_MAX_ANGLE = 7  # Radians: a little over a full turn. Most values being larger means that they are degrees.
_MAX_QUOTED_CHARACTERS = 80  # Of a header, in a message.


class _Column(NamedTuple):
    position: int
    title: str  # As the file spells it.
    factor: float  # To metres, radians or pixels.


def read_predictions(path: Path, has_angle: bool) -> dict[tuple[int, int | None], list[float]]:
    """Return x, y, theta and the pixel u, v by scene and view, with NaN for what is not given.

    The view is None for a row that is about a whole scene. `has_angle` says whether the truth has a theta.
    """
    table = CsvFile(path)
    header = table.find_header(lambda names: bool(_candidate_columns(names, "x")))
    if header is None:
        raise _wrong_columns_error(table.rows[0] if table.rows else CsvRow(str(path), []))
    columns = _find_columns(header)
    if has_angle and "theta" not in columns:
        _refuse_unknown_columns(header, columns)
    predictions: dict[tuple[int, int | None], list[float]] = {}
    last_named_column = max(position for position, cell in enumerate(header.cells) if cell)
    for row in table.rows_below(header):
        if any(row.cells[len(header.cells) :]) or len(row.cells) <= last_named_column:
            raise InputError(f"{row.where}: there are {len(row.cells)} values for {len(header.cells)} columns.")
        scene = table.integer(row, columns["scene"].position, "scene")
        view = table.integer(row, columns["view"].position, "view") if _has_value(row, columns, "view") else None
        if (scene, view) in predictions:
            of_view = "" if view is None else f", view {view}"
            raise InputError(f"{row.where}: a second row for scene {scene}{of_view}.")
        predictions[scene, view] = [_parse_value(table, row, columns, key) for key in _VALUES]
    values = np.reshape(list(predictions.values()), (-1, len(_VALUES)))
    _check_units(path, columns, values)
    if has_angle and predictions and np.isnan(values[:, _VALUES.index("theta")]).all():
        warnings.warn(f"{path} gives no theta, so every angle counts as a miss.", stacklevel=2)
    return predictions


def _has_value(row: CsvRow, columns: dict[str, _Column], key: str) -> bool:
    return key in columns and row.cells[columns[key].position].lower() not in _MISSING


def _parse_value(table: CsvFile, row: CsvRow, columns: dict[str, _Column], key: str) -> float:
    """Return one of a row's `_VALUES` in metres, radians or pixels, or NaN if it is not given."""
    if not _has_value(row, columns, key):
        return math.nan
    column = columns[key]
    return column.factor * table.number(row, column.position, column.title)


def _spellings(key: str, stems: tuple[str, ...]) -> dict[str, float]:
    """Return each of `stems`, with and without each unit that suits `key`, and the factor that it stands for."""
    factors = dict.fromkeys(stems, 1.0)
    for stem in stems:
        for unit, factor in _UNITS.get(key, {}).items():
            factors[f"{stem}_{unit}"] = factor
    return factors


def _candidate_columns(names: list[str], key: str) -> dict[int, float]:
    """Return the factor of each column that may hold `key`, by position. Synonyms count only if `key` is absent."""
    exact_spellings = _spellings(key, (key,))
    if exact_matches := _match_names(names, exact_spellings):
        return exact_matches
    all_spellings = exact_spellings | _spellings(key, _SYNONYMS.get(key, ()))
    return _match_names([_FILLER_WORDS.sub("", name) for name in names], all_spellings)


def _match_names(names: list[str], factors: dict[str, float]) -> dict[int, float]:
    return {position: factors[name] for position, name in enumerate(names) if name in factors}


def _find_columns(header: CsvRow) -> dict[str, _Column]:
    columns = {}
    for key in ("scene", "view", *_VALUES):
        for position, factor in _candidate_columns(header.names, key).items():
            if key in columns:
                raise _wrong_columns_error(header)
            columns[key] = _Column(position, header.cells[position], factor)
    if {"scene", "x", "y"} - columns.keys():
        raise _wrong_columns_error(header)
    return columns


def _wrong_columns_error(header: CsvRow) -> InputError:
    shown = ",".join(header.cells)[:_MAX_QUOTED_CHARACTERS]
    return InputError(f"{header.where}: expected the columns scene,view,x,y,theta, once each, not '{shown}'.")


def _refuse_unknown_columns(header: CsvRow, columns: dict[str, _Column]) -> None:
    """Refuse the file if a column that we do not know may hold the angle."""
    known = {column.position for column in columns.values()}
    unknown = [cell for position, cell in enumerate(header.cells) if cell and position not in known]
    if unknown:
        quoted = ", ".join(unknown)[:_MAX_QUOTED_CHARACTERS]
        raise InputError(
            f"{header.where}: none of the columns {quoted} is known as the angle. Call it theta "
            "(radians) or theta_deg. To score positions alone, add an empty theta column."
        )


def _check_units(path: Path, columns: dict[str, _Column], values: np.ndarray) -> None:
    """Raise if the (rows, 5) `values` are too large to be in metres and radians."""
    for key, limit, unit, suggestion in (
        ("x", _MAX_LENGTH, "metres", "x_mm and y_mm"),
        ("y", _MAX_LENGTH, "metres", "x_mm and y_mm"),
        ("theta", _MAX_ANGLE, "radians", "theta_deg"),
    ):
        magnitudes = np.abs(values[:, _VALUES.index(key)])
        magnitudes = magnitudes[np.isfinite(magnitudes)]
        if len(magnitudes) and np.median(magnitudes) > limit:
            raise InputError(
                f"{path}: {columns[key].title} is mostly above {limit}, too much for {unit}. Did you mean {suggestion}?"
            )
