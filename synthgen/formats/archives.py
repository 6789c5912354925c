"""Reads the files in a folder or an archive into memory. Nothing is ever unpacked onto the disk."""

import functools
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from synthgen.errors import InputError
from synthgen.folders import files_below

# A small archive can unpack to more than memory holds. These limits are far above a test set's poses and models.
_MAX_FILE_BYTES = 256 << 20
_MAX_TOTAL_BYTES = 2 << 30
_CHUNK_BYTES = 1 << 20
# zipfile raises a RuntimeError for an encrypted file.
_ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError, OSError)


class _ArchiveEntry(NamedTuple):
    name: str
    size: int  # In bytes, once unpacked.
    open: Callable[[], Any]  # Returns a binary file. It works only until the next entry is asked for.


def read_files(location: Path, wanted: Callable[[str], object]) -> dict[str, bytes]:
    """Return the content of the files in a folder, a tar or a zip, by their paths in it, if `wanted(path)` is true.

    Hidden files, and links in an archive, are skipped.
    """
    contents = {}
    total_bytes = 0
    try:
        for entry in _list_entries(location):
            name = entry.name.replace("\\", "/")
            is_hidden = name.rpartition("/")[2].startswith(".")
            if is_hidden or not wanted(name):
                continue
            total_bytes += entry.size
            if entry.size > _MAX_FILE_BYTES or total_bytes > _MAX_TOTAL_BYTES:
                raise InputError(
                    f"{location}: {name} is beyond {_MAX_FILE_BYTES >> 20} MB, or {_MAX_TOTAL_BYTES >> 30} GB in all."
                )
            with entry.open() as file:
                contents[name] = file.read()
    except _ARCHIVE_ERRORS as error:
        if isinstance(error, OSError) and error.filename:
            raise  # The file is absent or unreadable, which the system's message says better.
        raise InputError(
            f"{location} is neither a folder nor a whole .tgz, .tar or .zip archive, nor named .csv."
        ) from None
    return contents


def _list_entries(location: Path) -> Iterator[_ArchiveEntry]:
    if location.is_dir():
        return _list_folder(location)
    if location.exists() and not location.is_file():
        raise InputError(f"{location} is neither a folder nor a regular file.")
    if location.suffix.lower() == ".zip":
        return _list_zip(location)
    return _list_tar(location)


def _list_folder(folder: Path) -> Iterator[_ArchiveEntry]:
    for path in files_below(folder):
        name = path.relative_to(folder).as_posix()
        yield _ArchiveEntry(name, path.stat().st_size, functools.partial(path.open, "rb"))


def _list_zip(path: Path) -> Iterator[_ArchiveEntry]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            yield _ArchiveEntry(member.filename, member.file_size, functools.partial(archive.open, member))


def _list_tar(path: Path) -> Iterator[_ArchiveEntry]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield _ArchiveEntry(member.name, member.size, functools.partial(archive.extractfile, member))
        # tarfile takes a header that it cannot read for the end. Only reading on finds a damaged stream.
        while archive.fileobj.read(_CHUNK_BYTES):
            pass
