"""Symmetries: turns about an axis (0, 1 or 2) through an object's pivot, of an order that may be infinite."""

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.geometry.transforms import length, rotation_about

Turn = tuple[int, float]
# As BOP has it: a turn is a symmetry if it moves the surface by less than this share of the object's size.
TOLERANCE = 0.1
_UPRIGHT = np.cos(np.radians(30))


def pivot(mesh: Mesh) -> np.ndarray:
    """The centroid of the surface, which every axis of symmetry goes through."""
    return np.average(mesh.triangles.mean(axis=1), axis=0, weights=length(area_vectors(mesh.triangles)))


def asymmetry(mesh: Mesh, turn: Turn) -> float:
    """How far the turn moves the surface off itself, as a share of the mesh's size."""
    from scipy.spatial import cKDTree

    points = mesh.sample(20_000)[0] - pivot(mesh)
    angles = [2 * np.pi / turn[1]] if np.isfinite(turn[1]) else [0.8, 1.6, 3.1]
    turned = points[::10] @ rotation_about(np.eye(3)[turn[0]], angles)
    return float(cKDTree(points).query(turned)[0].max() / length(np.ptp(mesh.bounds, axis=0)))


def of_solid(name: str, size: np.ndarray) -> tuple[Turn, ...]:
    """The symmetries of a built-in shape of this size. Litter has none."""
    if name == "box":
        return tuple((axis, 4 if abs(size[axis - 1] - size[axis - 2]) < 1e-9 else 2) for axis in range(3))
    turns: dict[str, tuple[Turn, ...]] = {
        "cylinder": ((0, 2), (2, np.inf)),
        "cone": ((2, np.inf),),
        "sphere": ((0, np.inf), (1, np.inf), (2, np.inf)),
    }
    return turns.get(name, ())


def pointer(turns: tuple[Turn, ...], up: np.ndarray) -> Turn:
    """The object's axis whose heading is told, and how many headings look the same. `up` is in its frame."""
    level = int(abs(up[0]) > _UPRIGHT)
    for axis, order in turns:
        if abs(up[axis]) > _UPRIGHT:
            return level, order
    if turns:  # lying on its side, it shows only where its axis points; a second axis swaps the ends
        return max(turns, key=lambda turn: turn[1])[0], min(len({axis for axis, _ in turns}), 2)
    return level, 1
