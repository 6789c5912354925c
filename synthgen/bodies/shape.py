"""A link or an object with all that sampling and rendering need of it."""

import bisect
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.levels import Level, levels
from synthgen.bodies.mesh import Mesh, area_vectors, bare
from synthgen.geometry.transforms import length, unit

_SAMPLES = 240


@dataclass(frozen=True, eq=False)
class Look:
    """One way to draw a shape, or a piece of it, at several levels of detail."""

    levels: tuple[Level, ...]
    image: np.ndarray | None = None

    def within(self, tolerance: float) -> Level:
        """The coarsest level that is nearer than that to the full mesh."""
        return self.levels[max(bisect.bisect_left(self._errors, tolerance) - 1, 0)]

    @functools.cached_property
    def _errors(self) -> list[float]:
        return [level.error for level in self.levels]

    @property
    def pixels(self) -> np.ndarray:
        """The texture from a model's file, or white."""
        return np.full((1, 1, 3), 255, np.uint8) if self.image is None else self.image


@dataclass(frozen=True, eq=False)
class Shape:
    mesh: Mesh  # the exact geometry, which all labels come from
    plain: Look  # for a random material
    own: tuple[Look, ...]  # with the colours and textures of its file, if any scene can want them
    hull: np.ndarray  # (n, 3) the convex hull's vertices
    points: np.ndarray  # (s, 3) spread evenly over the outside, to measure how much is visible
    areas: np.ndarray  # (s, 3) the normal at each point, as long as the area that the point stands for

    @property
    def bounds(self) -> np.ndarray:
        return self.mesh.bounds

    @property
    def per_extent(self) -> np.ndarray:
        """(3,): one over the size of the bounds, or zero along an axis on which the shape is flat."""
        extent = self.bounds[1] - self.bounds[0]
        return np.divide(1, extent, out=np.zeros(3), where=extent > 1e-9)


def prepare(meshes: Sequence[Mesh], own_looks: bool = False) -> Shape:
    mesh = bare(meshes)
    plain = Look(levels(mesh))
    own = tuple(Look(levels(m.welded(), with_looks=True), m.image) for m in meshes) if own_looks else ()
    outside = Mesh.plain(plain.levels[0].vertices, plain.levels[0].faces)
    points, face = outside.sample(_SAMPLES)
    faces = area_vectors(outside.triangles)
    areas = unit(faces[face]) * length(faces).sum() / _SAMPLES
    return Shape(mesh, plain, own, mesh.hull, points, areas)
