"""Keeps slow results of mesh processing in the cache folder."""

import functools
import io
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from synthgen.files import cached_file, digest, source_digest


def cached_arrays(kind: str, key: str, build: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the arrays that `build` makes, from the cache's subfolder `kind` if they are there.

    They are computed once for each `key` and each version of the code and the libraries.
    """

    def build_npz() -> bytes:
        file = io.BytesIO()
        np.savez(file, **build())  # type: ignore[arg-type, unused-ignore]
        return file.getvalue()

    name = digest(key, source_digest("bodies", "geometry"), _library_versions())
    with np.load(cached_file(f"{kind}/{name[:32]}.npz", build_npz)) as arrays:
        return dict(arrays)


@functools.cache
def _library_versions() -> str:
    return " ".join(map(version, ("numpy", "scipy", "trimesh", "embreex")))
