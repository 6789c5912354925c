"""The names of the label passes, from `synthgen.passes.registry`."""

from synthgen.passes.registry import PASSES
from synthgen.passes.registry import PassName as Pass

__all__ = ["PASSES", "Pass"]
