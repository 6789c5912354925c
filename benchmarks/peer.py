"""What the peers share: they draw views that synthgen sampled beforehand, and write the same files.

python benchmarks/mujoco_peer.py VIEWS.npz OUT PART PARTS COUNT
"""

import io
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np


def read_views() -> dict[str, np.ndarray]:
    """Return the arrays that `save_views` in render.py or parts.py wrote."""
    return dict(np.load(sys.argv[1]))


def run(views: dict[str, np.ndarray], draw: Callable[[int], dict[str, bytes]]) -> None:
    """Write this process's share of the views to a tar. `draw` returns a view's files by their suffixes."""
    part, parts, count = map(int, sys.argv[3:6])
    with tarfile.open(Path(sys.argv[2], f"{part}.tar"), "w") as tar:
        for i in range(part, count, parts):
            for suffix, data in (draw(i) | {"json": views["labels"][i]}).items():
                header = tarfile.TarInfo(f"{i:09d}-00.{suffix}")
                header.size = len(data)
                tar.addfile(header, io.BytesIO(data))
