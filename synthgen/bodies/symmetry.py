"""Rotational symmetries of an object, about axes that are parallel to x, y or z and go through its centroid."""

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.geometry.transforms import length, rotation_about

# One symmetry: its axis (0, 1 or 2) and its order, which is infinite for a body of revolution.
AxisSymmetry = tuple[int, float]

# As in BOP, a rotation is a symmetry if it moves the surface by less than this share of the object's size.
TOLERANCE = 0.1

_VERTICAL_COSINE = np.cos(np.radians(30))  # An axis within this angle of the vertical has no useful heading.
_SURFACE_SAMPLES = 20_000  # The gaps between them are far below the tolerance.
_ROTATE_ONE_IN = 10  # Of the samples, to save time.
_CONTINUOUS_TEST_ANGLES = (0.8, 1.6, 3.1)  # Radians: a small, a middling and a large rotation.
_SYMMETRIES_OF_ROUND_SOLIDS: dict[str, tuple[AxisSymmetry, ...]] = {
    "cylinder": ((0, 2), (2, np.inf)),
    "cone": ((2, np.inf),),
    "sphere": ((0, np.inf), (1, np.inf), (2, np.inf)),
}


def surface_centroid(mesh: Mesh) -> np.ndarray:
    """Return the (3,) centroid of the surface, which every axis of symmetry goes through."""
    triangles = mesh.triangles
    return np.average(triangles.mean(axis=1), axis=0, weights=length(area_vectors(triangles)))


def asymmetry(mesh: Mesh, turn: AxisSymmetry) -> float:
    """Return how far a supposed symmetry moves the surface off itself, as a share of the mesh's diagonal."""
    from scipy.spatial import cKDTree

    axis, order = turn
    samples, _ = mesh.sample(_SURFACE_SAMPLES)
    points = samples - surface_centroid(mesh)
    angles = [2 * np.pi / order] if np.isfinite(order) else _CONTINUOUS_TEST_ANGLES
    rotated = points[::_ROTATE_ONE_IN] @ rotation_about(np.eye(3)[axis], angles)
    distances, _ = cKDTree(points).query(rotated)
    return float(distances.max() / mesh.diagonal)


def of_solid(name: str, size: np.ndarray) -> tuple[AxisSymmetry, ...]:
    """Return the symmetries of a built-in shape with the (3,) `size`. Paper, cables and gravel have none."""
    if name != "box":
        return _SYMMETRIES_OF_ROUND_SOLIDS.get(name, ())
    symmetries = []
    for axis in range(3):
        has_square_section = abs(size[axis - 1] - size[axis - 2]) < 1e-9
        symmetries.append((axis, 4 if has_square_section else 2))
    return tuple(symmetries)


def heading_axis_and_order(symmetries: tuple[AxisSymmetry, ...], up: np.ndarray) -> AxisSymmetry:
    """Return the axis whose heading labels a resting object, and the number of headings that look the same.

    `up` is the vertical, as a unit vector in the object's frame.
    """
    horizontal_axis = 1 if abs(up[0]) > _VERTICAL_COSINE else 0
    if not symmetries:
        return horizontal_axis, 1
    for axis, order in symmetries:
        if abs(up[axis]) > _VERTICAL_COSINE:
            return horizontal_axis, order
    # Lying on its side, the object shows only where its main axis points. A second axis swaps that one's ends.
    main_axis, _ = max(symmetries, key=lambda symmetry: symmetry[1])
    has_second_axis = any(axis != main_axis for axis, _ in symmetries)
    return main_axis, 2 if has_second_axis else 1
