"""Tells whether points lie inside a shape, and finds lines that run just below its surface."""

import numpy as np

from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import length, unit

# They are oblique, so that they do not run along the faces and edges of a box.
_DIRECTIONS = unit(np.array([[7, 2, 1], [1, 7, 2], [2, 1, 7], [-7, -2, -1], [-1, -7, -2], [-2, -1, -7]], float))
_DEPTH = 0.002  # Metres. A robot may seem to stand this deep in its table, since poses are measured roughly.
_NEIGHBOURS = 3  # Each of a shape's surface points is joined to this many others.


def is_inside(surface: OuterSurface, points: np.ndarray) -> np.ndarray:
    """Return (n,): whether (n, 3) points mostly see the inner sides of faces. The mesh need not be watertight."""
    low, high = surface.mesh.bounds
    inside = ((points > low) & (points < high)).all(axis=1)
    if inside.any():
        origins = np.repeat(points[inside], len(_DIRECTIONS), axis=0)
        directions = np.tile(_DIRECTIONS, (inside.sum(), 1))
        to_any_side, _ = surface.mesh.cast(origins, directions)
        to_outer_side, _ = surface.cast(origins, directions)
        sees_inner_side = (to_any_side < to_outer_side).reshape(-1, len(_DIRECTIONS))
        inside[inside] = sees_inner_side.mean(axis=1) >= 0.5
    return inside


def inner_lines(shape: Shape, surface: OuterSurface) -> np.ndarray:
    """Return the (k, 2, 3) ends of short lines that cover a shape a little below its surface.

    What crosses one of them goes into the shape, and does not merely touch it.
    """
    from scipy.spatial import cKDTree

    points = shape.points - _DEPTH * unit(shape.areas)
    _, nearest = cKDTree(points).query(points, _NEIGHBOURS + 1)
    pairs = np.column_stack([np.repeat(nearest[:, 0], _NEIGHBOURS), nearest[:, 1:].ravel()])
    lines = points[np.unique(np.sort(pairs, axis=1), axis=0)]
    steps = lines[:, 1] - lines[:, 0]
    to_surface, _ = surface.mesh.cast(lines[:, 0], steps)
    return lines[(to_surface > 1) & (length(steps) > 0)]
