"""What the text formats share."""

import codecs
import re

import numpy as np

from synthgen.bodies.importers.model import FormatError


def plain_text(content: bytes) -> bytes:
    """Return a text file's bytes without a byte order mark, and with Unix's line endings."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise FormatError("is saved as UTF-16. Save it as UTF-8.")
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def with_standard_nan(text: bytes) -> bytes:
    """Return the text with `nan` for Windows' `1.#IND00` and `nan(ind)`, which exporters write for a zero normal."""
    return re.sub(rb"1\.#[A-Z]+\d*|nan\([a-z]+\)", b"nan", text)


def parse_numbers(text: bytes) -> np.ndarray:
    """Return the numbers that white space separates. Exporters in some locales write decimal commas."""
    return np.array(text.replace(b",", b".").split(), float)
