"""Two randomizers that make one checkout render the scenes of another, whose rules may place things differently.

The scenes are kept in the folder that $SAME_SCENES names.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

_ARRAYS = ("shape", "scale", "world_from_part")


def record(scene: Any, rng: np.random.Generator) -> None:
    """Save which things a scene has, and where."""
    np.savez(_file_of(scene), **{name: getattr(scene, name) for name in _ARRAYS})


def replay(scene: Any, rng: np.random.Generator) -> None:
    """Give a scene the things that were saved for its index."""
    with np.load(_file_of(scene)) as saved:
        for name in _ARRAYS:
            getattr(scene, name)[:] = saved[name]


def _file_of(scene: Any) -> Path:
    return Path(os.environ["SAME_SCENES"], f"{int(scene.index)}.npz")
