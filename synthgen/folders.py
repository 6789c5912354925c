"""Lists the files in a user's folder, following symbolic links without being trapped by them."""

import errno
import os
import stat
import warnings
from collections import Counter
from pathlib import Path

from synthgen.errors import InputError

_MAX_ROUTES = 1000  # Links to links can multiply the routes to one folder without ever forming a loop.


def files_below(top: Path) -> list[Path]:
    """Return the regular files in and below a folder, sorted, by every route that links give.

    Hidden files are left out, and so, with a warning, are dangling links. Raises InputError for a loop of links.
    """
    files: list[Path] = []
    dangling: list[Path] = []
    route_counts: Counter[Path] = Counter()
    # Each folder comes with its real path, and with the real folders that hold any part of the route to it.
    pending: list[tuple[Path, Path, set[Path]]] = [(top, top.resolve(), set())]
    while pending:
        folder, real_folder, ancestors = pending.pop()
        ancestors = ancestors | {real_folder, *real_folder.parents}
        for path in _visible_entries(folder):
            mode = _file_mode(path)
            if mode is None:
                dangling.append(path)
            elif stat.S_ISREG(mode):
                files.append(path)
            elif stat.S_ISDIR(mode):
                real_path = (real_folder / path.name).resolve()
                if real_path in ancestors:
                    raise InputError(f"{path} is a loop of links: it leads back to {real_path}. Remove the link.")
                route_counts[real_path] += 1
                if route_counts[real_path] > _MAX_ROUTES:
                    raise InputError(f"Links in {top} lead to {real_path} by more than {_MAX_ROUTES:,} routes.")
                pending.append((path, real_path, ancestors))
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


def _file_mode(path: Path) -> int | None:
    """Return the `st_mode` of what a path leads to, or None if it leads nowhere."""
    try:
        return path.stat().st_mode
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{path} is a loop of links, or too long a chain of them. Remove the link.") from error
        if path.is_symlink():
            return None
        raise
