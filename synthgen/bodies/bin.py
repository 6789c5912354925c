"""The built-in bin."""

from synthgen.bodies import primitives
from synthgen.bodies.mesh import Mesh


def bin_mesh() -> Mesh:
    """Return the bin, before a scene scales it."""
    return primitives.solid("box")
