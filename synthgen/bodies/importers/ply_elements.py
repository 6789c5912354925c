"""Parses a PLY file, binary or ASCII, into the columns of its elements."""

import re
import struct
from dataclasses import dataclass, field

import numpy as np

from synthgen.bodies.importers.model import FormatError, TruncatedError
from synthgen.bodies.importers.text import parse_numbers, plain_text, with_standard_nan

# As the codes that NumPy and the struct module share.
_TYPES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q"},
    **{"uint64": "Q", "float16": "e", "float32": "f", "float64": "d"},
}
_END_OF_HEADER = re.compile(rb"(\r\n|\n|\r)end_header[ \t]*(?:\1|\r?\n|\Z)")


@dataclass
class Column:
    """One property of all the rows of an element."""

    type: str
    size_type: str | None = None  # Only a list has one.
    values: np.ndarray = field(default_factory=lambda: np.zeros(0))  # Those of a list are in one row.
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # The length of the list in each row.


Element = dict[str, Column]


def parse(content: bytes) -> tuple[dict[str, Element], list[str]]:
    """Return the elements by name, and the header's comments."""
    end = _END_OF_HEADER.search(content)
    if end is None:
        raise TruncatedError("it has no whole PLY header")
    elements: dict[str, Element] = {}
    counts = {}
    comments = []
    encoding = ""
    for line in plain_text(content[: end.start()]).decode(errors="surrogateescape").splitlines():
        match line.split():
            case ["format", name, *_]:
                encoding = name
            case ["comment", *_]:
                comments.append(line.strip().removeprefix("comment").strip())
            case ["element", name, count]:
                element = elements.setdefault(name, {})
                counts[name] = int(count)
            case ["property", "list", size_type, value_type, name] if elements:
                element[name] = Column(_TYPES[value_type], _TYPES[size_type])
            case ["property", value_type, name] if elements:
                element[name] = Column(_TYPES[value_type])
    if encoding not in ("ascii", "binary_little_endian", "binary_big_endian"):
        raise FormatError("has no `format` line that PLY knows.")

    is_text = encoding == "ascii"
    body = content[end.end() :]
    if is_text:  # It becomes a binary body in which every value is a double.
        body = parse_numbers(with_standard_nan(body.rstrip(b"\0\x1a"))).astype("<d").tobytes()
    reader = _BodyReader(body, ">" if encoding == "binary_big_endian" else "<", is_text)
    for name, element in elements.items():
        try:
            reader.read(element, counts[name])
        except struct.error:
            raise TruncatedError(f"it ends before the last of its {counts[name]:,} `{name}` elements") from None
    if is_text and reader.offset < len(body):
        raise FormatError("has more numbers than its header describes.")
    return elements, comments


class _BodyReader:
    """Reads one element after another. `offset` is where the next begins."""

    def __init__(self, body: bytes, byte_order: str, is_text: bool) -> None:
        self._body = body
        self._byte_order = byte_order
        self._is_text = is_text
        self.offset = 0

    def read(self, element: Element, count: int) -> None:
        """Fill the columns with the next `count` rows. Raises `struct.error` if the body is too short."""
        if not count or not element:
            return
        start = self.offset
        first_row = [self._next_values(column) for column in element.values()]
        self.offset = start
        if not self._read_table(element, count, [len(values) for values in first_row]):
            self._read_row_by_row(element, count)

    def _read_table(self, element: Element, count: int, sizes: list[int]) -> bool:
        """Read all rows at once if their lists have the lengths `sizes`, and return whether they do."""
        fields: list[tuple] = []
        for (name, column), size in zip(element.items(), sizes, strict=True):
            if column.size_type:
                fields.append((f"{name} size", self._code(column.size_type)))
            fields.append((name, self._code(column.type), (size,)))
        row_type = np.dtype(fields)
        if self.offset + count * row_type.itemsize > len(self._body):
            return False
        table = np.frombuffer(self._body, row_type, count, self.offset)
        for (name, column), size in zip(element.items(), sizes, strict=True):
            if column.size_type and (table[f"{name} size"] != size).any():
                return False
            column.values = table[name].ravel()
            column.sizes = np.full(count, size)
        self.offset += table.nbytes
        return True

    def _read_row_by_row(self, element: Element, count: int) -> None:
        columns = list(element.values())
        rows = [[self._next_values(column) for column in columns] for _ in range(count)]
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column.values = np.array([value for cell in cells for value in cell])
            column.sizes = np.array([len(cell) for cell in cells])

    def _next_values(self, column: Column) -> tuple:
        size = int(self._unpack(column.size_type, 1)[0]) if column.size_type else 1
        return self._unpack(column.type, size)

    def _unpack(self, value_type: str, count: int) -> tuple:
        layout = self._code(value_type, count)
        values = struct.unpack_from(layout, self._body, self.offset)
        self.offset += struct.calcsize(layout)
        return values

    def _code(self, value_type: str, count: int | str = "") -> str:
        return f"{self._byte_order}{count}{'d' if self._is_text else value_type}"
