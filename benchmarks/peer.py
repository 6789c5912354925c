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
    """Return the arrays that `save_views` in render.py wrote."""
    return dict(np.load(sys.argv[1]))


def run(views: dict[str, np.ndarray], draw: Callable[[int], bytes]) -> None:
    """Write this process's share of the JPEGs and labels to a tar."""
    part, parts, count = map(int, sys.argv[3:6])
    with tarfile.open(Path(sys.argv[2], f"{part}.tar"), "w") as tar:
        for i in range(part, count, parts):
            for suffix, data in (("jpg", draw(i)), ("json", views["labels"][i])):
                header = tarfile.TarInfo(f"{i:09d}-00.{suffix}")
                header.size = len(data)
                tar.addfile(header, io.BytesIO(data))
