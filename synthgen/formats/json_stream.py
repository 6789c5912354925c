"""Writes a JSON list one item at a time, so that memory does not grow with the list."""

import contextlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import orjson


@contextlib.contextmanager
def stream_json_list(file: IO[bytes]) -> Iterator[Callable[[Any], None]]:
    """Open a JSON list in `file`, and yield a function that appends an item to it. The block's end closes the list."""
    separator = b""

    def append(item: Any) -> None:
        nonlocal separator
        file.write(separator + orjson.dumps(item))
        separator = b","

    file.write(b"[")
    yield append
    file.write(b"]")
