"""The things that a scene drops, each at its size in that scene, and how much room they take."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.rigid_body import RigidBody, rigid_body
from synthgen.geometry.transforms import length
from synthgen.sampling.world import Slot, ThingModel, World

# Poured things take more room than their hulls. Each side of a hull counts as longer by this share of its diagonal,
# since thin things prop one another up, and the hulls then fill this share of the pile.
_LOOSENESS = 0.06
_PACKING = 0.65
_MAX_NESTING = 2  # Thin angle brackets reach about this.
MAX_FULLNESS = 1.3  # A container is full when the middles of its top parts, and not their tips, reach its rim.


@dataclass(frozen=True, eq=False)
class Solid:
    """A shape at one scale, in metres. All the copies that have this shape and scale share it."""

    shape: int  # An index into the world's shapes.
    scale: np.ndarray  # (3,)
    mesh: Mesh  # The exact geometry, before it is scaled.
    body: RigidBody  # Scaled.

    @functools.cached_property
    def axes(self) -> np.ndarray:
        """(3, 3): the rotation that lays it flat, with its longest side along x and its shortest along z."""
        _, directions = np.linalg.eigh(self.body.covariance)
        frames = [directions.T, np.eye(3)]  # A CAD part's own axes often give the smaller box.
        frame = min(frames, key=lambda axes: np.ptp(self.body.hull @ axes.T, axis=0).prod())
        _, middle, longest = frame[np.argsort(np.ptp(self.body.hull @ frame.T, axis=0))]
        return np.array([longest, middle, np.cross(longest, middle)])

    @functools.cached_property
    def extents(self) -> np.ndarray:
        """(3,): the sides of its box along those axes, from the longest to the shortest."""
        return np.ptp(self.body.hull @ self.axes.T, axis=0)

    @functools.cached_property
    def diagonal(self) -> float:
        """The diagonal of that box."""
        return float(length(self.extents))

    @functools.cached_property
    def footprint(self) -> float:
        """The area that its hull covers when it lies flat."""
        return _hull_size((self.body.hull @ self.axes.T)[:, :2])

    @functools.cached_property
    def bulk(self) -> float:
        """The volume that it adds to a loose pile."""
        growth = 1 + _LOOSENESS * self.diagonal / self.extents
        return _hull_size(self.body.hull) * float(growth.prod()) / _PACKING

    @functools.cached_property
    def nesting(self) -> float:
        """How many times more copies than their bulk says may fit in a full bin, since hollow ones interlock."""
        solid_volume = sum(_hull_size(piece) for piece in self.body.pieces)
        return float(np.clip(np.sqrt(_hull_size(self.body.hull) / solid_volume), 1, _MAX_NESTING))


def _hull_size(points: np.ndarray) -> float:
    """Return the area of the hull of (n, 2) points, or the volume of that of (n, 3) points."""
    from scipy.spatial import ConvexHull

    return float(ConvexHull(points, qhull_options="QJ").volume)


def max_scale_of(world: World, slot: Slot, model: ThingModel) -> float:
    """Return the largest factor by which a scene stretches one of a thing's models along any axis."""
    thing = slot.thing
    scale = thing.scale.support[1] * world.size_factor(thing.scale)
    if not (model.is_built_in and thing.size_mm):
        return scale
    return scale * max(side.support[1] * world.size_factor(side) for side in vars(thing.size_mm).values()) / 1000


def solid_of(world: World, slot: Slot, shape: int, scale: np.ndarray) -> Solid:
    """Return one of a slot's shapes at a (3,) scale."""
    loaded = world.shapes[shape]
    model = slot.models[world.model_of_shape[shape]]
    return Solid(shape, scale, loaded.mesh, rigid_body(loaded, max_scale_of(world, slot, model)).scaled(scale))


def fullness(solids: Sequence[Solid], area: float, depth: float) -> float:
    """Return the share of a container's room that the solids take. A shallow one holds a layer of them all the same."""
    return sum(solid.bulk / (area * max(depth, solid.bulk / solid.footprint)) for solid in solids)


def typical_diagonal(solids: Sequence[Solid]) -> float:
    """Return the length by which a pile's tolerances and time steps are chosen."""
    return float(np.median([solid.diagonal for solid in solids]))
