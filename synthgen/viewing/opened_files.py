"""Records which files this process opens, through one of Python's audit hooks.

Nothing else gives the paths of all the pictures that a scene uses: mesh files name their own textures.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

_recordings: dict[int, set[str]] = {}  # The sets of the blocks that are under way, by their ids.


@contextlib.contextmanager
def record_opened_files() -> Iterator[set[str]]:
    """Yield a set that collects the paths which any thread of this process opens in the block."""
    _install_hook()
    paths: set[str] = set()
    _recordings[id(paths)] = paths
    try:
        yield paths
    finally:
        del _recordings[id(paths)]


@functools.cache
def _install_hook() -> None:
    """Python cannot remove a hook. So there is only ever one, and it does nothing outside a recording."""
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | os.PathLike):
        for paths in list(_recordings.values()):
            paths.add(os.fspath(arguments[0]))
