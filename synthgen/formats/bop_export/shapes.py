"""Loads the shapes of a dataset's objects, and gives each its number in a BOP export."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies import symmetry
from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import build_shape
from synthgen.dataset.reader import Dataset
from synthgen.dataset.spec_values import extreme_values
from synthgen.errors import InputError, suggest
from synthgen.formats.bop_export.ply import merge_for_ply
from synthgen.formats.bop_export.symmetries import Symmetries, expand_symmetries, read_symmetries
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.object_names import shape_title
from synthgen.recorded.models import recorded_meshes
from synthgen.spec.layout import SOLIDS, Symmetry
from synthgen.spec.scene_file import METRES_PER_UNIT

_BOP_FILE_STEM = re.compile(r"obj_(?P<obj_id>\d{6})", re.IGNORECASE)
_MAX_OBJ_ID = 999_999  # BOP's file names have six digits.

ShapeKey = tuple[str, int]  # An object's name in the spec, and an index into its `shape`.


@dataclass(frozen=True, eq=False)
class ObjectShape:
    """One entry of an object's `shape`: unscaled, in metres, and in the frame of its labels."""

    title: str
    solid: str | None  # The name of a built-in shape, whose symmetries depend on its size.
    mesh: Mesh  # Geometry alone.
    coloured_mesh: Mesh  # With one texture, or else with colours at the vertices.
    hull: np.ndarray  # (n, 3) vertices of the convex hull.
    symmetries: Symmetries
    scale: float | None  # None if it is drawn at random.
    has_one_size: bool
    bop_file: Path | None  # Its file, if that is named like a BOP model. It then keeps its frame.
    metres_per_unit: float  # Of its file.
    obj_id: int | None  # None until `load_shapes` has numbered it.

    @functools.cached_property
    def outside(self) -> OuterSurface:
        """The sides of its faces that the renderer draws when it reaches through the camera's near plane."""
        return OuterSurface(build_shape([self.mesh]))


def load_shapes(
    data: Dataset, mesh_folder: Path | None, bop_ids: Mapping[str, Sequence[int]]
) -> dict[ShapeKey, ObjectShape]:
    """Return every shape of a dataset's objects, each with its `obj_id`.

    `mesh_folder` is where the files lie, if they have moved. A shape's number is the first that there is of: that in
    `bop_ids`, the spec's `bop_id`, that in its file's name, and the lowest free one.
    """
    spec = data.manifest["spec"]
    objects = spec["objects"]
    if not objects:
        hint = " For a jointed object's parts, use --format challenge." if spec["labels"]["target"] == "parts" else ""
        raise InputError(f"This dataset has no rigid objects, and BOP describes nothing else.{hint}")
    _check_bop_ids(bop_ids, objects)
    shapes = {}
    for name, object_spec in objects.items():
        obj_ids = bop_ids.get(name) or object_spec.get("bop_id")
        for index, meshes in enumerate(recorded_meshes(data, name, mesh_folder)):
            raise_if_interrupted()
            shape = _make_shape(name, object_spec, object_spec["shape"][index], meshes, mesh_folder)
            if obj_ids:
                shape = replace(shape, obj_id=int(obj_ids[index]))
            shapes[name, index] = shape
    _refuse_clashing_ids(shapes, objects)
    return _assign_free_ids(shapes)


def _check_bop_ids(bop_ids: Mapping[str, Sequence[int]], objects: dict[str, Any]) -> None:
    for name, obj_ids in bop_ids.items():
        if name not in objects:
            raise InputError(f"--bop-id: no object is called '{name}'. {suggest(name, objects)}")
        shape_count = len(objects[name]["shape"])
        if np.shape(obj_ids) != (shape_count,):
            raise InputError(f"--bop-id: give a list of one number for each of the {shape_count} shapes of {name}.")
        if not all(obj_id in range(1, _MAX_OBJ_ID + 1) for obj_id in obj_ids):
            raise InputError(f"--bop-id: the numbers of {name} must be whole, and from 1 to {_MAX_OBJ_ID:,}.")


def _make_shape(
    name: str, object_spec: dict[str, Any], source: str, meshes: tuple[Mesh, ...], mesh_folder: Path | None
) -> ObjectShape:
    """Describe the shape from `source`, a file or a built-in solid. Its `obj_id` is that in its file's name, if any."""
    mesh = weld_geometry(meshes)
    is_solid = source in SOLIDS
    metres_per_unit = METRES_PER_UNIT[object_spec["unit"]]
    path = mesh_folder / Path(source).name if mesh_folder else Path(source)
    bop_name = _BOP_FILE_STEM.fullmatch(path.stem)
    obj_id = int(bop_name["obj_id"]) if bop_name else None
    if obj_id is not None and not object_spec["symmetry"]:
        symmetries = read_symmetries(path.with_name("models_info.json"), obj_id, metres_per_unit)
    else:
        generators = [Symmetry(**entry).turn for entry in object_spec["symmetry"]]
        symmetries = expand_symmetries(generators, symmetry.surface_centroid(mesh))
    # A manifest holds a constant as a number, and a distribution as a dict.
    scale = None if isinstance(object_spec["scale"], dict) else object_spec["scale"]
    sides_vary = is_solid and any(len(set(extreme_values(side))) > 1 for side in object_spec["size_mm"].values())
    return ObjectShape(
        title=shape_title(name, object_spec["shape"], source),
        solid=source if is_solid else None,
        mesh=mesh,
        coloured_mesh=merge_for_ply(meshes),
        hull=mesh.hull,
        symmetries=symmetries,
        scale=scale,
        has_one_size=scale is not None and not sides_vary,
        bop_file=path if bop_name else None,
        metres_per_unit=metres_per_unit,
        obj_id=obj_id,
    )


def _refuse_clashing_ids(shapes: dict[ShapeKey, ObjectShape], objects: dict[str, Any]) -> None:
    """Raise if two shapes share a number and are not the same model."""
    first_with_id: dict[int, tuple[ObjectShape, tuple[Any, ...]]] = {}
    for (name, _), shape in shapes.items():
        if shape.obj_id is None:
            continue
        object_spec = objects[name]
        size = object_spec["size_mm"] if shape.solid else None
        is_centred = shape.bop_file is None
        signature = (shape.mesh.digest, object_spec["scale"], size, is_centred)
        first, first_signature = first_with_id.setdefault(shape.obj_id, (shape, signature))
        if signature != first_signature:
            example = ",".join("N" for _ in object_spec["shape"])
            raise InputError(
                f"objects.{first.title} and objects.{shape.title} differ, and both would be BOP object {shape.obj_id}. "
                f"Give one another number, with --bop-id {name}={example} or with bop_id in the preset."
            )


def _assign_free_ids(shapes: dict[ShapeKey, ObjectShape]) -> dict[ShapeKey, ObjectShape]:
    """Number the shapes that have no number, in the spec's order: first the meshes, and then the built-in solids."""
    taken_ids = {shape.obj_id for shape in shapes.values()}
    free_ids = (obj_id for obj_id in itertools.count(1) if obj_id not in taken_ids)
    numbered = dict(shapes)
    for key in sorted(shapes, key=lambda key: shapes[key].solid is not None):
        if shapes[key].obj_id is None:
            numbered[key] = replace(shapes[key], obj_id=next(free_ids))
    return numbered
