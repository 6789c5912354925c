"""The parts of a preset that describe the built-in bin, and how dropped things settle."""

from synthgen.spec.values import Section


class Bin(Section):
    """An open box on the support, into which things are dropped."""

    stream = "Bin"


class Physics(Section):
    """How dropped things settle."""

    stream = "Physics"
