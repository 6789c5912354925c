"""An object's rotational symmetries, and those that a preset declares about x, y or z through its centroid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.errors import InputError
from synthgen.geometry.transforms import length, rigid_transform, rotation_about, unit

# One symmetry: its axis (0, 1 or 2) and its order, which is infinite for a body of revolution.
AxisSymmetry = tuple[int, float]

# As in BOP, a rotation is a symmetry if it moves the surface by less than this share of the object's size.
TOLERANCE = 0.1
MAX_ORDER = 360

_SAME_ROTATION_TOLERANCE = 1e-6  # In any entry of two matrices. It is far above what rounding adds to their products.
_JSON_DECIMALS = 9  # Enough to lose nothing but rounding errors.
_VERTICAL_COSINE = np.cos(np.radians(30))  # An axis within this angle of the vertical has no useful heading.
_SURFACE_SAMPLES = 20_000  # The gaps between them are far below the tolerance.
_ROTATE_ONE_IN = 10  # Of the samples, to save time.
_CONTINUOUS_TEST_ANGLES = (0.8, 1.6, 3.1)  # Radians: a small, a middling and a large rotation.
_SYMMETRIES_OF_ROUND_SOLIDS: dict[str, tuple[AxisSymmetry, ...]] = {
    "cylinder": ((0, 2), (2, np.inf)),
    "cone": ((2, np.inf),),
    "sphere": ((0, np.inf), (1, np.inf), (2, np.inf)),
}


@dataclass(frozen=True, eq=False)
class Symmetries:
    """An object's symmetries in its own frame. As in BOP, each discrete one combines with each continuous one."""

    discrete: np.ndarray  # (n, 4, 4), without the identity.
    axes: np.ndarray  # (m, 3) directions of the continuous ones.
    points: np.ndarray  # (m, 3), one on each of those axes.

    @classmethod
    def none(cls) -> "Symmetries":
        """Return those of an object that has none."""
        return cls(np.zeros((0, 4, 4)), np.zeros((0, 3)), np.zeros((0, 3)))

    @classmethod
    def from_entries(cls, entries: Mapping[str, Any]) -> "Symmetries":
        """Read `symmetries_discrete` and `symmetries_continuous`, as BOP's models_info.json holds them."""
        discrete = np.array(entries.get("symmetries_discrete", []), float).reshape(-1, 4, 4)
        continuous = entries.get("symmetries_continuous", [])
        axes = np.array([entry["axis"] for entry in continuous], float).reshape(-1, 3)
        points = np.array([entry["offset"] for entry in continuous], float).reshape(axes.shape)
        return cls(discrete, axes, points)

    def entries(self) -> dict[str, Any]:
        """Return the JSON data that `from_entries` reads. A kind of which there are none is left out."""
        entries: dict[str, Any] = {}
        if len(self.discrete):
            entries["symmetries_discrete"] = [rounded_list(matrix) for matrix in self.discrete]
        if len(self.axes):
            entries["symmetries_continuous"] = [
                {"axis": rounded_list(axis), "offset": rounded_list(point)}
                for axis, point in zip(self.axes, self.points, strict=True)
            ]
        return entries

    def scaled(self, factor: float | np.ndarray) -> "Symmetries":
        """Return those of the object once its coordinates are multiplied by `factor`."""
        discrete = self.discrete.copy()
        discrete[:, :3, 3] *= factor
        return Symmetries(discrete, self.axes, self.points * factor)

    def shifted(self, offset: np.ndarray) -> "Symmetries":
        """Return those of the object once the (3,) `offset` is added to its coordinates."""
        discrete = self.discrete.copy()
        discrete[:, :3, 3] += offset - discrete[:, :3, :3] @ offset
        return Symmetries(discrete, self.axes, self.points + offset)

    def transforms(self, steps: int) -> np.ndarray:
        """Return (s, 4, 4) transforms, from the identity on, with `steps` turns about each continuous axis."""
        transforms = np.concatenate([np.eye(4)[None], self.discrete])
        angles = np.arange(steps) * 2 * np.pi / steps
        for axis, point in zip(self.axes, self.points, strict=True):
            turns = rotations_around(rotation_about(unit(axis), angles), point)
            transforms = (turns[:, None] @ transforms).reshape(-1, 4, 4)
        return transforms

    def in_words(self) -> str:
        """Return a short description, such as `6-fold` or `continuous, with a flip`."""
        if len(self.axes) > 1:
            return "spherical"
        if len(self.axes):
            return "continuous, with a flip" if len(self.discrete) else "continuous"
        if not len(self.discrete):
            return "none"
        cosines = (np.trace(self.discrete[:, :3, :3], axis1=1, axis2=2) - 1) / 2
        smallest_turn = max(np.arccos(cosines.clip(-1, 1)).min(), 2 * np.pi / MAX_ORDER)
        order = round(2 * np.pi / smallest_turn)
        count = len(self.discrete) + 1
        return {order: f"{order}-fold", 2 * order: f"{order}-fold, with a flip"}.get(count, f"{count} rotations")


def rounded_list(values: np.ndarray) -> list[float]:
    """Return an array as a flat list for JSON, without its rounding errors."""
    rounded = values.round(_JSON_DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
    return rounded.ravel().tolist()


def rotations_around(rotations: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    """Return the (k, 4, 4) motions that apply (k, 3, 3) rotations and leave the point `pivot` in place."""
    return rigid_transform(rotations, pivot - rotations @ pivot)


def generate_group(generators: Sequence[np.ndarray], tolerance: float, max_size: int) -> np.ndarray | None:
    """Return every product of some (3, 3) rotations, beginning with the identity, or None if there are too many."""
    group = [np.eye(3)]
    for member in group:  # The loop also visits the members that it appends.
        for generator in generators:
            product = generator @ member
            if np.abs(np.array(group) - product).max(axis=(1, 2)).min() >= tolerance:
                group.append(product)
        if len(group) > max_size:
            return None
    return np.array(group)


def expand_symmetries(generators: Sequence[AxisSymmetry], pivot: np.ndarray) -> Symmetries:
    """Return all symmetries that follow from some rotations about `pivot`, since BOP lists every discrete one."""
    axes = np.eye(3)
    steps = [rotation_about(axes[axis], 2 * np.pi / order) for axis, order in generators if np.isfinite(order)]
    group = generate_group(steps, _SAME_ROTATION_TOLERANCE, max_size=2 * MAX_ORDER)
    if group is None:
        raise InputError("No solid has all of the symmetries that this object declares.")
    continuous_axes = [axis for axis, order in generators if np.isinf(order)]
    points = np.tile(pivot, (len(continuous_axes), 1))
    return Symmetries(rotations_around(group[1:], pivot), axes[continuous_axes], points)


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
