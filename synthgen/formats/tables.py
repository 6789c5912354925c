"""Files of values with commas, semicolons or tabs between them."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

from synthgen.errors import InputError


def rows_of(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each row that has anything in it, with its place for a message."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
            first = next((line for line in lines if line.strip()), "")
            reader = csv.reader(lines, delimiter=max(",;\t", key=first.count), skipinitialspace=True)
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield f"{path}:{reader.line_num}", cells
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8: {error}.") from None


def number(text: str, where: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{where}: {name} is '{text}', which is not a number.") from None


def whole(text: str, where: str, name: str) -> int:
    value = number(text, where, name)
    if not math.isfinite(value) or value != int(value):
        raise InputError(f"{where}: {name} is '{text}', which is not a whole number.")
    return int(value)
