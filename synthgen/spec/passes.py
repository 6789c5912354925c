"""The names of the label passes, in the order in which a sample holds them. It imports nothing slow, for `--help`."""

from typing import Literal, get_args

Pass = Literal["mask", "depth", "sensor_depth", "normals", "coords"]
PASSES: tuple[str, ...] = get_args(Pass)
