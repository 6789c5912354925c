"""An object's symmetries for a BOP export: from the preset or a models_info.json, and into the exported one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies import symmetry
from synthgen.errors import InputError
from synthgen.formats.bop import MM_PER_METRE, read_json
from synthgen.geometry.transforms import invert, rigid_transform, rotation_about

_MAX_GROUP_SIZE = 720  # A 360-sided prism has this many symmetries.
_SAME_ROTATION_TOLERANCE = 1e-6  # In any entry of two matrices. It is far above what rounding adds to their products.
_JSON_DECIMALS = 9  # Enough to lose nothing but rounding errors.


@dataclass(frozen=True, eq=False)
class Symmetries:
    """An object's symmetries in its own frame, in metres."""

    discrete: np.ndarray  # (n, 4, 4), without the identity.
    axes: np.ndarray  # (m, 3) directions of the continuous ones.
    points: np.ndarray  # (m, 3), one on each of those axes.


def expand_symmetries(generators: Sequence[symmetry.AxisSymmetry], pivot: np.ndarray) -> Symmetries:
    """Return all symmetries that follow from some rotations about `pivot`, since BOP lists every discrete one.

    A generator is the index of an axis and an order, which is infinite for a continuous symmetry.
    """
    axes = np.eye(3)
    steps = [rotation_about(axes[axis], 2 * np.pi / order) for axis, order in generators if np.isfinite(order)]
    rotations = _generate_group(steps)[1:]
    discrete = [rigid_transform(rotation, pivot - rotation @ pivot) for rotation in rotations]
    continuous_axes = [axis for axis, order in generators if np.isinf(order)]
    return Symmetries(
        discrete=np.reshape(discrete, (-1, 4, 4)),
        axes=axes[continuous_axes],
        points=np.tile(pivot, (len(continuous_axes), 1)),
    )


def read_symmetries(path: Path, obj_id: int, metres_per_unit: float) -> Symmetries:
    """Return an object's symmetries from a models_info.json. It has none if there is no such file or entry."""
    infos = read_json(path) if path.is_file() else {}
    try:
        infos_by_id = {int(key): value for key, value in infos.items()}
        info = infos_by_id.get(obj_id, {})
        discrete = np.array(info.get("symmetries_discrete", []), float).reshape(-1, 4, 4)
        continuous = info.get("symmetries_continuous", [])
        axes = np.array([entry["axis"] for entry in continuous], float).reshape(-1, 3)
        points = np.array([entry["offset"] for entry in continuous], float).reshape(axes.shape)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the symmetries of object {obj_id} are not in BOP's form ({error!r}).") from error
    discrete[:, :3, 3] *= metres_per_unit
    return Symmetries(discrete, axes, points * metres_per_unit)


def symmetry_entries(symmetries: Symmetries, scale: np.ndarray, object_from_model: np.ndarray) -> dict[str, Any]:
    """Return the symmetries as models_info.json holds them: scaled, in the model's frame, and in millimetres."""
    model_from_object = invert(object_from_model)
    discrete = symmetries.discrete.copy()
    discrete[:, :3, 3] *= scale
    discrete = model_from_object @ discrete @ object_from_model
    discrete[:, :3, 3] *= MM_PER_METRE
    points = (symmetries.points * scale + model_from_object[:3, 3]) * MM_PER_METRE
    entries: dict[str, Any] = {}
    if len(discrete):
        entries["symmetries_discrete"] = [rounded_list(matrix) for matrix in discrete]
    if len(points):
        entries["symmetries_continuous"] = [
            {"axis": rounded_list(axis), "offset": rounded_list(point)}
            for axis, point in zip(symmetries.axes, points, strict=True)
        ]
    return entries


def rounded_list(values: np.ndarray) -> list[float]:
    """Return an array as a flat list for JSON, without its rounding errors."""
    rounded = values.round(_JSON_DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.
    return rounded.ravel().tolist()


def _generate_group(generators: list[np.ndarray]) -> list[np.ndarray]:
    """Return every product of some (3, 3) rotations, beginning with the identity."""
    group = [np.eye(3)]
    for member in group:  # The loop also visits the members that it appends.
        for generator in generators:
            product = generator @ member
            differences = np.abs(np.array(group) - product).max(axis=(1, 2))
            if not (differences < _SAME_ROTATION_TOLERANCE).any():
                group.append(product)
        if len(group) > _MAX_GROUP_SIZE:
            raise InputError("No solid has all of the symmetries that this object declares.")
    return group
