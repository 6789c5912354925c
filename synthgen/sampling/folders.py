"""Walks a user's folder, links included."""

import errno
import os
import stat
import warnings
from collections import Counter
from pathlib import Path

from synthgen.errors import InputError

MOST_ROUTES = 1000  # Links to links can multiply the routes to one folder without ever forming a loop.


def files_below(top: Path) -> list[Path]:
    """The regular files in and below a folder, sorted, by every route that links give. Hidden ones are left out."""
    files: list[Path] = []
    dangling: list[Path] = []
    routes: Counter[Path] = Counter()
    # Each folder comes with its real path, and with the real folders that hold any part of the route to it.
    pending: list[tuple[Path, Path, set[Path]]] = [(top, top.resolve(), set())]
    while pending:
        folder, real_folder, passed = pending.pop()
        passed = passed | {real_folder, *real_folder.parents}
        for path in _visible_entries(folder):
            mode = _mode(path)
            if mode is None:
                dangling.append(path)
            elif stat.S_ISREG(mode):
                files.append(path)
            elif stat.S_ISDIR(mode):
                real = (real_folder / path.name).resolve()
                if real in passed:
                    raise InputError(f"{path} is a loop of links: it leads back to {real}. Remove the link.")
                routes[real] += 1
                if routes[real] > MOST_ROUTES:
                    raise InputError(f"Links in {top} lead to {real} by more than {MOST_ROUTES:,} routes.")
                pending.append((path, real, passed))
    if dangling:
        message = f"Left out {len(dangling):,} link(s) in {top} whose target is out of reach, such as {min(dangling)}."
        warnings.warn(message, stacklevel=2)
    return sorted(files)


def _visible_entries(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)
    except PermissionError:  # The top of a disk has a lost+found that only root may read.
        return []
    return [folder / name for name in names if not name.startswith(".")]


def _mode(path: Path) -> int | None:
    """The `st_mode` of what a path leads to, or None if it leads nowhere."""
    try:
        return path.stat().st_mode
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{path} is a loop of links, or too long a chain of them. Remove the link.") from error
        if path.is_symlink():
            return None
        raise
