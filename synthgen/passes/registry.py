"""The list of label passes. It imports nothing slow, since `--help` and the spec read the names."""

import functools
import importlib
from typing import TYPE_CHECKING, Literal, get_args

from synthgen.errors import InputError, suggest

if TYPE_CHECKING:
    from synthgen.passes.interface import LabelPass

# Each is a module of this package that defines `PASS`. A sample holds its passes in this order.
PassName = Literal["mask", "depth", "sensor_depth", "normals", "coords"]
PASSES: tuple[str, ...] = get_args(PassName)


@functools.cache
def load_pass(name: str) -> "LabelPass":
    """Import the pass of this name, and return its definition."""
    if name not in PASSES:
        raise InputError(f"No pass is called '{name}'. {suggest(name, PASSES)}")
    return importlib.import_module(f"synthgen.passes.{name}").PASS
