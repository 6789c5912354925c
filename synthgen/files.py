"""Where shipped and cached files lie, and how a file appears only when whole."""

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

from synthgen.errors import NO_ROOM, InputError, SynthgenError

_PACKAGE = Path(__file__).parent
# A wheel carries configs/, scenes/ and assets/ inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent


def digest(*parts: bytes | str) -> str:
    """SHA-256 of the parts; of a single part, the same as `sha256sum` gives."""
    return hashlib.sha256(b"\0".join(p.encode() if isinstance(p, str) else p for p in parts)).hexdigest()


@functools.cache
def source_digest(*names: str) -> str:
    """A digest of synthgen's own source in the named subpackages or files."""
    places = [_PACKAGE / name for name in names]
    files = [f for p in places for f in (sorted(p.rglob("*")) if p.is_dir() else [p])]
    return digest(*(f.read_bytes() for f in files if f.suffix in (".py", ".glsl")))


@contextlib.contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Where to make a file or a folder, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno in NO_ROOM:
            error.filename = str(path)  # A failed write names no file, and the draft's name would mean nothing.
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `path` so that a reader, or a crash, sees all of it or none."""
    with drafted(path) as draft, draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, data: object) -> None:
    """NaN and infinity, which JSON lacks, become null."""
    write_atomically(path, orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def refuse_existing(out: Path) -> None:
    if os.path.lexists(out):
        raise InputError(f"{out} exists. Choose another --out.")


def cache_folder() -> Path:
    return Path(os.environ.get("SYNTHGEN_CACHE") or platformdirs.user_cache_dir("synthgen")).absolute()


def cached(name: str, build: Callable[[], bytes]) -> Path:
    """The cache file `name`, built if it is absent or damaged. The name must hash all that the content depends on."""
    path = cache_folder() / name
    checksum_file = path.with_name(f"{path.name}.crc32")
    with contextlib.suppress(OSError):
        if checksum_file.read_bytes() == _checksum(path.read_bytes()):
            return path
    data = build()
    try:
        write_atomically(path, data)
        # The checksum need not wait for the disk: if a crash loses it, the file is built again.
        with drafted(checksum_file) as draft:
            draft.write_bytes(_checksum(data))
    except OSError as error:
        kind = SynthgenError if error.errno in NO_ROOM else InputError
        raise kind(
            f"Cannot write to the cache folder {cache_folder()}: {error.strerror}. "
            "Set SYNTHGEN_CACHE to a folder that can be written."
        ) from error
    return path


def _checksum(data: bytes) -> bytes:
    return f"{zlib.crc32(data):08x} {len(data)}\n".encode()
