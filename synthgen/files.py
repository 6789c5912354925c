"""Where shipped and cached files lie, and how a file appears only when whole."""

import contextlib
import functools
import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import orjson
import platformdirs

from synthgen.errors import InputError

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


def refuse_overwriting(inputs: Iterable[Path], *outputs: Path | None) -> None:
    read = {path.resolve() for path in inputs}
    for path in outputs:
        if path and path.resolve() in read:
            raise InputError(f"{path} is one of the inputs, and would be overwritten. Write to another file.")


def refuse_existing(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} exists. Choose another --out.")


def cache_folder() -> Path:
    return Path(os.environ.get("SYNTHGEN_CACHE") or platformdirs.user_cache_dir("synthgen")).absolute()


def cached(name: str, build: Callable[[], bytes]) -> Path:
    """The cache file `name`, built if absent. The name must hash all that the content depends on."""
    path = cache_folder() / name
    if not os.path.exists(path):
        data = build()
        try:
            write_atomically(path, data)
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache folder {cache_folder()}: {error.strerror}. "
                "Set SYNTHGEN_CACHE to a folder that can be written."
            ) from error
    return path
