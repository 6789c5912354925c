"""STL, binary or ASCII. It has neither a unit nor a standard for colours."""

import re
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.model import Model, Primitive, TruncatedError
from synthgen.bodies.importers.text import parse_numbers, plain_text

# A binary file is a header, a four-byte count of triangles, and the triangles. Sizes are in bytes.
_HEADER_SIZE = 80
_PREAMBLE_SIZE = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_SNIFFED_SIZE = 512  # A zero in this much of the file, after the header, shows that it is not text.


def load(path: Path, content: bytes) -> Model:
    """Import an .stl file."""
    if len(content) == _HEADER_SIZE and b"facet" not in content:  # SolidWorks writes this for a link without a body.
        return Model([])
    # Many binary files begin with the word `solid` too, so that does not tell the two kinds apart.
    is_binary = b"\0" in content[_HEADER_SIZE:_SNIFFED_SIZE]
    vertices = _binary_corners(content) if is_binary else _ascii_corners(plain_text(content).lower())
    return Model([Primitive(vertices, np.arange(len(vertices)).reshape(-1, 3))])


def _binary_corners(content: bytes) -> np.ndarray:
    count = int.from_bytes(content[_HEADER_SIZE:_PREAMBLE_SIZE], "little")
    spare = len(content) - _PREAMBLE_SIZE - count * _TRIANGLE.itemsize
    is_padding = spare < _TRIANGLE.itemsize or not content[-spare:].strip(b"\0 \r\n\x1a")
    if spare < 0 or not is_padding:
        raise TruncatedError(f"{count:,} triangles do not fit {len(content):,} bytes")
    return np.frombuffer(content, _TRIANGLE, count, _PREAMBLE_SIZE)["corners"].reshape(-1, 3)


def _ascii_corners(text: bytes) -> np.ndarray:
    last_line = text.rstrip(b"\0\x1a \t\n").rpartition(b"\n")[2]
    if not re.search(rb"end ?solid", last_line):
        raise TruncatedError("it does not end with `endsolid`")
    facets = re.findall(rb"outer\s+loop(.*?)end\s?loop", text, flags=re.DOTALL)
    numbers = parse_numbers(b" ".join(facets).replace(b"vertex", b" "))
    if len(numbers) != 9 * len(facets):
        raise TruncatedError("a facet does not have three vertices")
    return numbers.reshape(-1, 3)
