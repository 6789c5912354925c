"""Keeps slow results of mesh processing in the cache folder."""

import io
from collections.abc import Callable

import numpy as np

from synthgen.files import cached, digest, source_digest


def stored(kind: str, key: str, build: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays that `build` returns, computed once for each `key` and each version of the code."""

    def packed() -> bytes:
        file = io.BytesIO()
        np.savez(file, **build())  # type: ignore[arg-type, unused-ignore]
        return file.getvalue()

    name = digest(key, source_digest("bodies", "geometry"), np.__version__)
    with np.load(cached(f"{kind}/{name[:32]}.npz", packed)) as arrays:
        return dict(arrays)
