"""Reads CSV files as programs and spreadsheets write them: with commas, semicolons, tabs or spaces, in any locale."""

import csv
import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from synthgen.errors import InputError

_SAMPLED_LINES = 200  # These decide the delimiter. They are enough to outweigh a title and comments.
_MIN_DATA_CELLS = 3  # Every table that we read has this many numbers in a row, and a title or a header has fewer.
_OTHER_MARK = {".": ",", ",": "."}
# A number without thousands separators, such as -0.5, 0,5 or 1e-3.
_PLAIN = re.compile(r"[+-]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# 1,234 is a little over one in Germany, and over a thousand in England.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
# A number with them, such as 1,234.5 or 1 234,5. `mark` is the separator.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,'\u2019\s])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")


class CsvRow(NamedTuple):
    """One line of a file."""

    where: str  # The file and the line, for a message.
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """The cells as columns' names: `Angle (°)` becomes `angle_deg`, and `sceneId` becomes `scene_id`."""
        return [_normalize_name(cell) for cell in self.cells]


class CsvFile:
    """A file's `rows`, without empty lines and comments, and their numbers, with a decimal point or a decimal comma.

    The methods that parse a cell take the `name` that a message is to call its column.
    """

    def __init__(self, path: Path) -> None:
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                lines = file.readlines()
            reader = csv.reader(lines, delimiter=_detect_delimiter(lines[:_SAMPLED_LINES]), skipinitialspace=True)
            rows = [CsvRow(f"{path}:{reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{path} is not CSV in UTF-8: {error}.") from None
        self._with_comments = [row for row in rows if any(row.cells)]
        self.rows = [row for row in self._with_comments if not _is_comment(row)]

    def find_header(self, is_header: Callable[[list[str]], bool]) -> CsvRow | None:
        """Return the first row whose names pass the test. A title may be above it, and NumPy makes it a comment."""
        for row in self._with_comments:
            filled_cells = [cell for cell in row.cells if cell]
            if len(filled_cells) > 1 and is_header(row.names):
                return row
            if _is_data(row):
                break
        return None

    def rows_below(self, header: CsvRow) -> Iterator[CsvRow]:
        """Yield the rows after the header, without comments, and without its repeats in files that were joined."""
        for row in self._with_comments[self._with_comments.index(header) + 1 :]:
            if row.cells != header.cells and not _is_comment(row):
                yield row

    def rows_without_heading(self) -> list[CsvRow]:
        """Return the rows from the first that holds numbers, for a file whose columns go by position."""
        for index, row in enumerate(self.rows):
            if _is_data(row):
                return self.rows[index:]
        return self.rows

    def number(self, row: CsvRow, column: int, name: str) -> float:
        """Return the number in a cell."""
        return self._parse(row.cells[column], row, column, name)

    def numbers(self, row: CsvRow, column: int, name: str) -> list[float]:
        """Return the numbers in a cell that holds several, with spaces between them."""
        return [self._parse(text, row, column, name) for text in row.cells[column].split()]

    def integer(self, row: CsvRow, column: int, name: str) -> int:
        """Return the whole number in a cell, which may be written as 7.0."""
        value = self.number(row, column, name)
        if not math.isfinite(value) or value != int(value):
            raise InputError(f"{row.where}: {name} is '{row.cells[column]}', which is not a whole number.")
        return int(value)

    def _parse(self, written: str, row: CsvRow, column: int, name: str) -> float:
        text = written.replace("\N{MINUS SIGN}", "-")
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            mark = ambiguous["mark"]
            if self._expected_decimal_marks(column) != {mark}:
                raise InputError(
                    f"{row.where}: {name} is '{written}', which could mean {text.replace(mark, '')} or "
                    f"{float(text.replace(mark, '.')):g}. Save it with decimal points and no thousands separators."
                )
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped["mark"], "").replace(",", "."))
        raise InputError(f"{row.where}: {name} is '{written}', which is not a number.")

    def _expected_decimal_marks(self, column: int) -> set[str]:
        """Return the decimal marks that a column's numbers use, or else those of the whole file, or else the point."""
        if self._decimal_marks.get(column):
            return self._decimal_marks[column]
        marks_in_file = set().union(*self._decimal_marks.values())
        return marks_in_file or {"."}

    @functools.cached_property
    def _decimal_marks(self) -> dict[int, set[str]]:
        """For each column, the decimal marks of the numbers that can be read in only one way."""
        marks: dict[int, set[str]] = defaultdict(set)
        for row in self.rows:
            for column, cell in enumerate(row.cells):
                for text in cell.replace("\N{MINUS SIGN}", "-").split():
                    marks[column].update(_decimal_marks_shown_by(text))
        return marks


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number without thousands separators."""
    return bool(_PLAIN.fullmatch(cell))


def _decimal_marks_shown_by(text: str) -> set[str]:
    """Return the decimal mark that a number has, or that its thousands separator implies. It may show none."""
    if _AMBIGUOUS.fullmatch(text):
        return set()
    if _PLAIN.fullmatch(text):
        return {mark for mark in ".," if mark in text}
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped["mark"] in _OTHER_MARK:
        return {_OTHER_MARK[grouped["mark"]]}
    return set()


def _normalize_name(cell: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).replace("°", " deg")
    words = re.findall(r"[^\W_]+", spaced.lower())
    return "_".join(words)


def _detect_delimiter(lines: list[str]) -> str:
    """Return a semicolon or a tab if it divides over half as many lines as the comma does, and else the comma.

    The comma cannot simply win by its count, since it may be the decimal mark. Spaces, as in the logs of Universal
    Robots, are the delimiter only if nothing else divides most lines.
    """
    rows = [line for line in lines if line.strip() and not line.startswith("#")]

    def count_divided(delimiter: str) -> int:
        return sum(len(cells) >= _MIN_DATA_CELLS for cells in csv.reader(rows, delimiter=delimiter))

    threshold = count_divided(",") / 2
    if count_divided(";") > threshold:
        return ";"
    # Tabs that only align the values after commas are not the delimiter.
    if count_divided("\t") > threshold and not any(",\t" in row for row in rows):
        return "\t"
    if count_divided(" ") > len(rows) / 2 > count_divided(","):
        return " "
    return ","


def _is_comment(row: CsvRow) -> bool:
    return row.cells[0].startswith("#")


def _is_data(row: CsvRow) -> bool:
    """Return whether a row has more numbers than a title or a header would."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    return not _is_comment(row) and len(numbers) >= _MIN_DATA_CELLS
