"""Keeps slow results of mesh processing in the cache folder."""

import functools
import io
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from synthgen.files import cached, digest, source_digest


def stored(kind: str, key: str, build: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays that `build` returns, computed once for each `key` and each version of the code and libraries."""

    def packed() -> bytes:
        file = io.BytesIO()
        np.savez(file, **build())  # type: ignore[arg-type, unused-ignore]
        return file.getvalue()

    name = digest(key, source_digest("bodies", "geometry"), _versions())
    with np.load(cached(f"{kind}/{name[:32]}.npz", packed)) as arrays:
        return dict(arrays)


@functools.cache
def _versions() -> str:
    return " ".join(map(version, ("numpy", "scipy", "trimesh", "embreex")))
