"""Files of values with commas, semicolons or tabs between them, as programs and spreadsheets write them."""

import csv
import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from synthgen.errors import InputError

_SAMPLED_LINES = 200  # These decide the delimiter.
_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = re.compile(r"[+-]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# 1,234 is a little over one in Germany, and over a thousand in England.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,'\u2019\s])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")


class CsvRow(NamedTuple):
    where: str  # The file and the line, for a message.
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """The cells as columns' names: `Angle (°)` becomes `angle_deg`, and `sceneId` becomes `scene_id`."""
        spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).replace("°", " deg") for cell in self.cells)
        return ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in spaced]


class CsvFile:
    """A file's rows, and their numbers with a decimal point or a decimal comma."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                lines = file.readlines()
            reader = csv.reader(lines, delimiter=_delimiter(lines[:_SAMPLED_LINES]), skipinitialspace=True)
            rows = [CsvRow(f"{path}:{reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{path} is not CSV in UTF-8: {error}.") from None
        self._with_comments = [row for row in rows if any(row.cells)]
        self.rows = [row for row in self._with_comments if not row.cells[0].startswith("#")]

    def find_header(self, is_header: Callable[[list[str]], bool]) -> CsvRow | None:
        """The first row whose names pass the test. A title may stand above it, and NumPy writes it as a comment."""
        for row in self._with_comments:
            if is_header(row.names) and sum(map(bool, row.cells)) > 1:
                return row
            if _is_data(row):
                break
        return None

    def below(self, header: CsvRow) -> Iterator[CsvRow]:
        """The rows after the header, without comments, and without the header's repeats in files that were joined."""
        for row in self._with_comments[self._with_comments.index(header) + 1 :]:
            if row.cells != header.cells and not row.cells[0].startswith("#"):
                yield row

    def without_heading(self) -> list[CsvRow]:
        """The rows from the first that holds numbers, for a file whose columns go by position."""
        first = next((i for i, row in enumerate(self.rows) if _is_data(row)), 0)
        return self.rows[first:]

    def number(self, row: CsvRow, column: int, name: str) -> float:
        return self._parse(row.cells[column], row, column, name)

    def numbers(self, row: CsvRow, column: int, name: str) -> list[float]:
        """Those in a cell that holds several, with spaces between them."""
        return [self._parse(text, row, column, name) for text in row.cells[column].split()]

    def whole(self, row: CsvRow, column: int, name: str) -> int:
        value = self.number(row, column, name)
        if not math.isfinite(value) or value != int(value):
            raise InputError(f"{row.where}: {name} is '{row.cells[column]}', which is not a whole number.")
        return int(value)

    def _parse(self, written: str, row: CsvRow, column: int, name: str) -> float:
        text = written.replace("\N{MINUS SIGN}", "-")
        if ambiguous := _AMBIGUOUS.fullmatch(text):
            mark = ambiguous["mark"]
            # The other numbers decide: those of its column, or else those of the whole file.
            marks = self._decimal_marks.get(column) or set().union(*self._decimal_marks.values()) or {"."}
            if marks != {mark}:
                raise InputError(
                    f"{row.where}: {name} is '{written}', which could mean {text.replace(mark, '')} or "
                    f"{float(text.replace(mark, '.')):g}. Save it with decimal points and no thousands separators."
                )
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped["mark"], "").replace(",", "."))
        raise InputError(f"{row.where}: {name} is '{written}', which is not a number.")

    @functools.cached_property
    def _decimal_marks(self) -> dict[int, set[str]]:
        """For each column, the decimal marks of the numbers that can be read in only one way."""
        marks: dict[int, set[str]] = defaultdict(set)
        for row in self.rows:
            for column, cell in enumerate(row.cells):
                for text in cell.replace("\N{MINUS SIGN}", "-").split():
                    if _AMBIGUOUS.fullmatch(text):
                        continue
                    if _PLAIN.fullmatch(text):
                        marks[column].update(mark for mark in ".," if mark in text)
                    elif (grouped := _GROUPED.fullmatch(text)) and grouped["mark"] in _OTHER_MARK:
                        marks[column].add(_OTHER_MARK[grouped["mark"]])
        return marks


def _delimiter(lines: list[str]) -> str:
    """A tab or a semicolon if it divides most lines. Commas cannot be counted, since they may be decimal marks."""
    rows = [line for line in lines if line.strip() and not line.startswith("#")]
    divided = {mark: sum(len(cells) > 2 for cells in csv.reader(rows, delimiter=mark)) for mark in ";\t,"}
    if 2 * divided[";"] > divided[","]:
        return ";"
    # Tabs that only align the values after commas are not the delimiter.
    if 2 * divided["\t"] > divided[","] and not any(",\t" in row for row in rows):
        return "\t"
    return ","


def _is_data(row: CsvRow) -> bool:
    """Whether it has more numbers than a title or a header would."""
    return not row.cells[0].startswith("#") and sum(bool(_PLAIN.fullmatch(cell)) for cell in row.cells) > 2
