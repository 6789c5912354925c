"""Finds a robot's joint values in a CSV file, as ROS, PlotJuggler, a controller or a spreadsheet saved it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.tables import CsvFile, CsvRow, is_number

# Words in a heading which show that its column holds no position, or only one that was asked for.
_OTHER_QUANTITIES = re.compile(
    r"vel.*|speed|qdd?|dq|acc.*|eff.*|torque|tau|force|moment|amps|temp.*|volt.*|err.*|mode|s"
)
_COMMANDS = {"target", "command", "cmd", "desired", "reference", "goal", "action", "setpoint"}
_POSITIONS = {"position", "pos", "angle"}
# Columns are numbered joints if their headings have a number, one of these words, and only those below besides.
_JOINT_WORDS = {"q", "j", "joint", "a", "axis", "theta"}
_UNITS = {"deg": "deg", "degree": "deg", "degrees": "deg", "rad": "rad", "radian": "rad", "radians": "rad"}
_NEUTRAL_WORDS = {"actual", "measured", "mm", "m", *_POSITIONS, *_UNITS, *_COMMANDS}
_SUMMARIES = {"total", "sum", "mean", "average", "min", "max"}  # A spreadsheet's rows that are no poses.
_FIRST_NAME = re.compile(r"(.*_)?name_?0")  # The heading of the first of a JointState message's names.
_ROS2_NAME_COLUMN = 3  # `ros2 topic echo --csv` writes no headings. The stamp's two numbers and the frame come first.

_Readings = Iterator[tuple[CsvRow, dict[str, int]]]  # Each row, with the column of each joint that it has.


class JointTable(NamedTuple):
    """The poses in a file, as they are written there."""

    names: list[str]  # The k joints that the file has.
    values: np.ndarray  # (n, k)
    lines: np.ndarray  # (n,) where each pose is in the file
    unit: str  # "deg" or "rad" if the headings say so, and else empty.


def read_joint_table(
    path: Path, joints: list[str], arm_joints: list[str], given: Mapping[str, str | None]
) -> JointTable:
    """Read the values of those of the `joints` that the file has. A cell that is empty keeps the value above it.

    Columns that have only numbers stand for the `arm_joints`, in their order. `given` has the user's own headings for
    joints, or None for a joint that is to be left out.
    """
    table = CsvFile(path)
    wanted = [joint for joint in joints if given.get(joint, joint) is not None]
    headings = {joint: heading for joint, heading in given.items() if heading is not None}

    def is_header(names: list[str]) -> bool:
        has_given = any(_words(name) == _words(heading) for name in names for heading in headings.values())
        has_names = any(_FIRST_NAME.fullmatch(name) for name in names)
        return has_given or has_names or bool(_named_columns(names, joints) or _numbered_columns(names, arm_joints))

    header = None if _is_ros2_echo(table) else table.find_header(is_header)
    unit = ""
    if header and not any(map(_FIRST_NAME.fullmatch, header.names)):
        columns = _find_columns(header, joints, wanted, arm_joints, headings)
        rows = [row for row in table.rows_below(header) if row.cells[0].lower().rstrip(":") not in _SUMMARIES]
        heading_rows = [header]
        if rows and not any(map(is_number, rows[0].cells)):  # The units may have a row of their own.
            heading_rows.append(rows.pop(0))
        readings: _Readings = ((row, columns) for row in rows)
        cells = [cell for row in heading_rows for column, cell in enumerate(row.cells) if column in columns.values()]
        units = {_UNITS[word] for word in _words(" ".join(cells)) if word in _UNITS}
        if len(units) > 1:
            raise InputError(f"{header.where}: some joints are in degrees and others in radians. Use one unit.")
        unit = "".join(units)
    elif header:
        first_name = next(column for column, name in enumerate(header.names) if _FIRST_NAME.fullmatch(name))
        readings = _joint_states(table.rows_below(header), first_name, wanted, headings)
    else:
        readings = _joint_states(iter(table.rows if _is_ros2_echo(table) else []), _ROS2_NAME_COLUMN, wanted, headings)

    names, values, lines = _fill_rows(table, readings, wanted)
    if not len(values):
        first_cells = ", ".join((header or table.rows[0]).cells[:8]) if table.rows else "nothing"
        raise InputError(
            f"{path} has no values for the robot's joints, which are {', '.join(joints)}. It begins with "
            f"{first_cells}. Head the columns with those names, or say which is which in robot.recording.columns."
        )
    return JointTable(names, values, lines, unit)


def _words(name: str) -> list[str]:
    """Split a name into lower-case words and numbers, so that `joint1`, `Joint 1` and `joint_1` are alike."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("°", " deg").lower())


def _find_columns(
    header: CsvRow, joints: list[str], wanted: list[str], arm_joints: list[str], headings: Mapping[str, str]
) -> dict[str, int]:
    """Return the column of each wanted joint that has one."""
    candidates = _named_columns(header.names, joints)
    if not candidates.keys() >= set(arm_joints):
        candidates |= _numbered_columns(header.names, arm_joints)
    for joint, heading in headings.items():
        candidates[joint] = [column for column, cell in enumerate(header.cells) if _words(cell) == _words(heading)]
        if not candidates[joint]:
            raise InputError(f"{header.where}: no column is called '{heading}'. {suggest(heading, header.cells)}")
    columns = {}
    for joint in filter(candidates.__contains__, wanted):
        if len(candidates[joint]) > 1:
            rivals = " or ".join(f"'{header.cells[column]}'" for column in candidates[joint])
            raise InputError(f"{header.where}: {joint} could be {rivals}. Choose one in robot.recording.columns.")
        columns[joint] = candidates[joint][0]
    return columns


def _rank(other_words: list[str]) -> tuple[bool, bool, bool]:
    """Return a key that is least for the heading of a measured position, given its words besides the joint's name."""
    words = set(other_words)
    return not _COMMANDS.isdisjoint(words), not words <= _NEUTRAL_WORDS, _POSITIONS.isdisjoint(words)


def _named_columns(names: list[str], joints: list[str]) -> dict[str, list[int]]:
    """Return the best columns for each joint whose name is in a heading, such as `/joint_states/joint_1/position`."""
    longest_first = sorted(joints, key=lambda joint: -len(_words(joint)))
    ranked: dict[str, dict[tuple[bool, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, name in enumerate(names):
        text = f" {' '.join(_words(name))} "
        for joint in longest_first:
            before, found, after = text.rpartition(f" {' '.join(_words(joint))} ")
            if not found:
                continue
            others = before.split() + after.split()
            if not any(map(_OTHER_QUANTITIES.fullmatch, after.split() + before.split()[-1:])):
                ranked[joint][_rank(others)].append(column)
            break
    return {joint: by_rank[min(by_rank)] for joint, by_rank in ranked.items()}


def _numbered_columns(names: list[str], arm_joints: list[str]) -> dict[str, list[int]]:
    """Return the arm's columns in a series such as `J1` to `J6`, or `actual_q_0` to `actual_q_5`."""
    series: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        numbers = [int(word) for word in _words(name) if word.isdecimal()]
        words = {word for word in _words(name) if not word.isdecimal()}
        if len(numbers) == 1 and words & _JOINT_WORDS and words <= _JOINT_WORDS | _NEUTRAL_WORDS:
            series[tuple(sorted(words - {"mm", "m", *_UNITS}))][numbers[0]] = column
    count = len(arm_joints)
    whole_ranges = (set(range(count)), set(range(1, count + 1)))
    complete = [words for words, columns in series.items() if set(columns) in whole_ranges]
    best = [words for words in complete if _COMMANDS.isdisjoint(words)] or complete
    if not best:
        return {}
    return {joint: [series[words][min(series[words]) + i] for words in best] for i, joint in enumerate(arm_joints)}


def _is_ros2_echo(table: CsvFile) -> bool:
    cells = table.rows[0].cells if table.rows else []
    is_stamped = len(cells) > _ROS2_NAME_COLUMN and cells[0].isdecimal() and cells[1].isdecimal()
    return is_stamped and not is_number(cells[_ROS2_NAME_COLUMN])


def _joint_states(rows: Iterator[CsvRow], first_name: int, wanted: list[str], aliases: Mapping[str, str]) -> _Readings:
    """Read JointState messages, which have their names and then as many positions. Each may name other joints."""
    joint_of_name = {aliases.get(joint, joint): joint for joint in wanted}
    for row in rows:
        cells = row.cells[first_name:]
        count = next((index for index, cell in enumerate(cells) if is_number(cell)), 0)
        named = [(index, joint_of_name.get(name.strip("'\""))) for index, name in enumerate(cells[:count])]
        yield row, {joint: first_name + count + index for index, joint in named if joint}


def _fill_rows(table: CsvFile, readings: _Readings, joints: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the joints that have values, their (n, k) latest values at each row that changes one, and its line."""
    latest = dict.fromkeys(joints, math.nan)
    poses = []
    lines = []
    for row, columns in readings:
        filled = {joint: column for joint, column in columns.items() if column < len(row.cells) and row.cells[column]}
        numbers = {joint: table.number(row, column, joint) for joint, column in filled.items()}
        numbers = {joint: number for joint, number in numbers.items() if not math.isnan(number)}
        if numbers:
            latest |= numbers
            poses.append(list(latest.values()))
            lines.append(int(row.where.rpartition(":")[2]))
    is_recorded = ~np.isnan(list(latest.values()))
    values = np.reshape(poses, (-1, len(joints)))[:, is_recorded]
    is_complete = ~np.isnan(values).any(axis=1)
    names = [joint for joint, has_values in zip(joints, is_recorded, strict=True) if has_values]
    return names, values[is_complete], np.array(lines, int)[is_complete]
