"""Atomic writes, digests, and the folders of shipped and cached files."""

import contextlib
import functools
import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import orjson
import platformdirs

from synthgen.errors import NO_SPACE_ERRNOS, InputError, SynthgenError

_PACKAGE = Path(__file__).parent
# A wheel carries configs/, scenes/ and assets/ inside the package; a checkout has them beside it.
SHIPPED_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent


def digest(*parts: bytes | str) -> str:
    """Return the SHA-256 of the parts, in hexadecimal. For a single part it is what `sha256sum` gives."""
    as_bytes = [part.encode() if isinstance(part, str) else part for part in parts]
    return hashlib.sha256(b"\0".join(as_bytes)).hexdigest()


@functools.cache
def source_digest(*names: str) -> str:
    """Return a digest of synthgen's own source in the named subpackages or files."""
    files = []
    for name in names:
        path = _PACKAGE / name
        if path.is_dir():
            files += sorted(path.rglob("*"))
        else:
            files.append(path)
    return digest(*(file.read_bytes() for file in files if file.suffix in (".py", ".glsl")))


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, which is renamed to `path` unless the block raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno in NO_SPACE_ERRNOS:
            error.filename = str(path)  # A failed write names no file, and the draft's name would mean nothing.
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `path` so that a reader, or a crash, sees all of it or none."""
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, data: object) -> None:
    """Write `data` atomically as indented JSON. NaN and infinity, which JSON lacks, become null."""
    write_atomically(path, orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def refuse_existing(out: Path) -> None:
    """Raise InputError if anything is at `out`, even a broken symbolic link."""
    if os.path.lexists(out):
        raise InputError(f"{out} exists. Choose another --out.")


def cache_folder() -> Path:
    """Return $SYNTHGEN_CACHE, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("SYNTHGEN_CACHE") or platformdirs.user_cache_dir("synthgen")).absolute()


def cached_file(name: str, build: Callable[[], bytes]) -> Path:
    """Return the path of the cache file `name`, which is built first if it is absent or damaged.

    The name must include a digest of everything that the content depends on.
    """
    path = cache_folder() / name
    checksum_file = path.with_name(f"{path.name}.crc32")
    with contextlib.suppress(OSError):
        if checksum_file.read_bytes() == _checksum(path.read_bytes()):
            return path
    data = build()
    try:
        write_atomically(path, data)
        # The checksum need not wait for the disk: if a crash loses it, the file is built again.
        with atomic_path(checksum_file) as draft:
            draft.write_bytes(_checksum(data))
    except OSError as error:
        error_class = SynthgenError if error.errno in NO_SPACE_ERRNOS else InputError
        raise error_class(
            f"Cannot write to the cache folder {cache_folder()}: {error.strerror}. "
            "Set SYNTHGEN_CACHE to a folder that can be written."
        ) from error
    return path


def _checksum(data: bytes) -> bytes:
    return f"{zlib.crc32(data):08x} {len(data)}\n".encode()
