"""The files in a folder or an archive. An archive is only ever read: nothing is unpacked onto the disk."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from synthgen.errors import InputError
from synthgen.sampling.folders import files_below

LARGEST = 256 << 20  # bytes in a file that is read
MOST = 2 << 30  # and in all of them


def files_in(location: Path, wanted: Callable[[str], object]) -> dict[str, bytes]:
    """The `wanted` files of a folder, a tar or a zip, by their paths in it. Links in an archive are passed over."""
    found, total = {}, 0
    try:
        for name, size, opened in _entries(location):
            name = name.replace("\\", "/")
            if wanted(name) and not name.rpartition("/")[2].startswith("."):
                if size > LARGEST or (total := total + size) > MOST:
                    raise InputError(f"{location}: {name} is beyond {LARGEST >> 20} MB, or {MOST >> 30} GB in all.")
                with opened() as file:
                    found[name] = file.read()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError(
            f"{location} is neither a folder nor a whole .tgz, .tar or .zip archive, nor named .csv."
        ) from None
    return found


def _entries(location: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
    """Each entry can be opened until the next is asked for."""
    if location.is_dir():
        for path in files_below(location):
            yield path.relative_to(location).as_posix(), path.stat().st_size, lambda: path.open("rb")  # noqa: B023
    elif location.exists() and not location.is_file():
        raise InputError(f"{location} is neither a folder nor a regular file.")
    elif location.suffix.lower() == ".zip":
        with zipfile.ZipFile(location) as archive:
            for entry in archive.infolist():
                yield entry.filename, entry.file_size, lambda: archive.open(entry)  # noqa: B023
    else:
        with tarfile.open(location) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                yield member.name, member.size, lambda: tar.extractfile(member)  # type: ignore[return-value, misc]  # noqa: B023
            # tarfile takes a header that it cannot read for the end. Only reading on finds a damaged stream.
            while tar.fileobj.read(1 << 20):
                pass
