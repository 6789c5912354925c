"""Keeps slow results of mesh processing in the cache folder."""

import functools
import io
import threading
from collections.abc import Callable, Sequence
from importlib.metadata import version

import numpy as np

from synthgen.files import cache_folder, cached_file, digest, source_digest

# NumPy parses an array's header with `ast`, which in early releases of Python 3.11 fails if two threads are in it.
_READING = threading.Lock()


def cached_arrays(
    kind: str, key: str, build: Callable[[], dict[str, np.ndarray]], code: Sequence[str] = ("bodies",)
) -> dict[str, np.ndarray]:
    """Return the arrays that `build` makes, from the cache's subfolder `kind` if they are there.

    They are computed once for each `key` and each version of the libraries and of `code`, which names synthgen's files
    or subpackages.
    """

    def build_npz() -> bytes:
        file = io.BytesIO()
        np.savez(file, **build())  # type: ignore[arg-type, unused-ignore]
        return file.getvalue()

    path = cached_file(_file_name(kind, key, code), build_npz)
    with _READING, np.load(path) as arrays:
        return dict(arrays)


def is_cached(kind: str, key: str, code: Sequence[str]) -> bool:
    """Return whether `cached_arrays` has stored these arrays."""
    return (cache_folder() / _file_name(kind, key, code)).exists()


def _file_name(kind: str, key: str, code: Sequence[str]) -> str:
    name = digest(key, source_digest(*code, "geometry"), _library_versions())
    return f"{kind}/{name[:32]}.npz"


@functools.cache
def _library_versions() -> str:
    return " ".join(map(version, ("numpy", "scipy", "trimesh", "embreex")))
