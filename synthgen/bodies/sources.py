"""The files that a model is read from: their digests, and those that are missing.

The digests are of the files' bytes, so that they outlast any change to the code that parses them.
"""

import contextlib
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from synthgen.files import SHIPPED_ROOT, digest

_XML_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)
# The path and the digest of each file that has been read in the present recording, if there is one.
_files_read: ContextVar[list[tuple[Path, str]] | None] = ContextVar("files read", default=None)
_missing: ContextVar[dict[str, str] | None] = ContextVar("missing files", default=None)  # Names by their messages.


@contextlib.contextmanager
def recording_sources(key: str, digests: dict[str, str]) -> Iterator[list[Path]]:
    """Add to `digests` the files that are read in this block. Yields a list, which has their paths once it has ended.

    The first goes under `key`, and those that it refers to under `key/FILE NAME`. A shipped model adds nothing.
    """
    files: list[tuple[Path, str]] = []
    paths: list[Path] = []
    token = _files_read.set(files)
    try:
        with _one_warning_for_missing_files():
            yield paths
    finally:
        _files_read.reset(token)
    paths += [path for path, _ in files]
    if not files:
        return
    _, digests[key] = files[0]
    digests_by_name = defaultdict(set)  # Files in several folders may share a name.
    for path, file_digest in files[1:]:
        digests_by_name[path.name].add(file_digest)
    for name, file_digests in sorted(digests_by_name.items()):
        digests[f"{key}/{name}"] = " ".join(sorted(file_digests))


def record_file(path: Path, content: bytes | None = None) -> None:
    """Note that a file is being read. `content` is its bytes, if the caller has them."""
    files = _files_read.get()
    if files is None or path.is_relative_to(SHIPPED_ROOT / "assets"):
        return
    if content is None:
        content = path.read_bytes()
    files.append((path, digest(content)))


def record_xml(path: Path) -> None:
    """Note that a URDF or a xacro is being read. Its comments, indentation and line endings do not count."""
    words = _XML_COMMENT.sub(b"", path.read_bytes()).split()
    record_file(path, b" ".join(words))


def report_missing(name: str, message: str) -> None:
    """Warn that a material library or a texture is absent or unreadable. A model gets one warning for all of its."""
    missing = _missing.get()
    if missing is None:
        warnings.warn(message, stacklevel=2)
    else:
        missing[message] = name


@contextlib.contextmanager
def ignoring_missing_files() -> Iterator[dict[str, str]]:
    """Give no warning for the files that are missing in this block. Yields their names, by their messages."""
    missing: dict[str, str] = {}
    token = _missing.set(missing)
    try:
        yield missing
    finally:
        _missing.reset(token)


@contextlib.contextmanager
def _one_warning_for_missing_files() -> Iterator[None]:
    with ignoring_missing_files() as missing:
        yield
    if missing:
        message = next(iter(missing))
        others = sorted(set(missing.values()) - {missing[message]})
        warnings.warn(f"{message} The same goes for {', '.join(others)}." if others else message, stacklevel=2)
