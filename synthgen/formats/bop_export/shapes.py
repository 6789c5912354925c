"""Loads the shapes of a dataset's objects, and gives each its number in a BOP export."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import build_shape
from synthgen.bodies.symmetry import Symmetries, expand_symmetries, surface_centroid
from synthgen.dataset.reader import Dataset
from synthgen.dataset.spec_values import extreme_values
from synthgen.errors import InputError, suggest
from synthgen.formats.bop_export.ply import merge_for_ply
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.recorded.classes import DatasetClasses, ObjectClass
from synthgen.recorded.models import RecordedMeshes
from synthgen.sampling.class_info import ListedSymmetries, bop_number
from synthgen.sampling.shape_library import MODEL_WINDOW
from synthgen.spec.layout import Symmetry

_MAX_OBJ_ID = 999_999  # BOP's file names have six digits.
_MAX_LOADED_CLASSES = 2 * MODEL_WINDOW  # Of one object. Consecutive scenes draw from nearly the same window of files.


class Geometry:
    """A shape's meshes, unscaled, in metres, and in the frame of its labels."""

    def __init__(self, meshes: tuple[Mesh, ...]) -> None:
        self._meshes = meshes
        self.mesh = weld_geometry(meshes)  # Without colours.
        self.hull = self.mesh.hull  # (n, 3) vertices of the convex hull.

    @functools.cached_property
    def coloured_mesh(self) -> Mesh:
        """The mesh with one texture, or else with colours at the vertices."""
        return merge_for_ply(self._meshes)

    @functools.cached_property
    def outside(self) -> OuterSurface:
        """The sides of its faces that the renderer draws when it reaches through the camera's near plane."""
        return OuterSurface(build_shape([self.mesh]))


@dataclass(frozen=True, eq=False)
class ObjectShape:
    """One entry of an object's `shape`."""

    title: str
    solid: str | None  # The name of a built-in shape, whose symmetries depend on its size.
    load: Callable[[], Geometry]  # Of a large folder, only the latest are kept in memory.
    symmetries: Symmetries
    scale: float | None  # None if it is drawn at random.
    has_one_size: bool
    bop_file: Path | None  # Its file, if that is named like a BOP model.
    keeps_frame: bool  # Otherwise it is moved to the centre of its bounding box.
    metres_per_unit: float  # Of its file.
    obj_id: int | None  # None until `load_shapes` has numbered it.


def load_shapes(
    data: Dataset, classes: DatasetClasses, mesh_folder: Path | None, bop_ids: Mapping[str, Sequence[int]]
) -> dict[ObjectClass, ObjectShape]:
    """Return the shape of each of a dataset's classes, with its `obj_id`.

    `mesh_folder` is where the files lie, if they have moved. A shape's number is the first that there is of: that in
    `bop_ids`, the spec's `bop_id`, that in its file's name, and the lowest free one.
    """
    spec = data.manifest["spec"]
    objects = spec["objects"]
    if not objects:
        hint = " For a jointed object's parts, use --format challenge." if spec["labels"]["target"] == "parts" else ""
        raise InputError(f"This dataset has no rigid objects, and BOP describes nothing else.{hint}")
    given_ids = _given_ids(bop_ids, classes, objects)
    shapes = {}
    for name, members in itertools.groupby(classes, key=lambda each: each.object):
        maker = _ShapeMaker(RecordedMeshes(data, name, mesh_folder), objects[name])
        for each in members:
            raise_if_interrupted()
            shape = maker.make(each)
            shapes[each] = replace(shape, obj_id=given_ids.get(each, shape.obj_id))
    _refuse_clashing_ids(shapes, objects)
    return _assign_free_ids(shapes)


def _given_ids(
    bop_ids: Mapping[str, Sequence[int]], classes: DatasetClasses, objects: dict[str, Any]
) -> dict[ObjectClass, int]:
    """Return the numbers that the options or the spec give. A name in `bop_ids` is that of an object or of a class."""
    members = {name: list(group) for name, group in itertools.groupby(classes, key=lambda each: each.object)}
    members = {each.name: [each] for each in classes if each.info is not None} | members
    given: dict[ObjectClass, int] = {}
    for name, object_spec in objects.items():
        given.update(zip(members[name], object_spec.get("bop_id") or (), strict=False))
    for name, obj_ids in bop_ids.items():
        if name not in members:
            raise InputError(f"--bop-id: no object is called '{name}'. {suggest(name, members)}")
        shape_count = len(members[name])
        if np.shape(obj_ids) != (shape_count,):
            raise InputError(f"--bop-id: give a list of one number for each of the {shape_count} shapes of {name}.")
        if not all(obj_id in range(1, _MAX_OBJ_ID + 1) for obj_id in obj_ids):
            raise InputError(f"--bop-id: the numbers of {name} must be whole, and from 1 to {_MAX_OBJ_ID:,}.")
        given.update(zip(members[name], map(int, obj_ids), strict=True))
    return given


class _ShapeMaker:
    """Describes the shapes of one object."""

    def __init__(self, recorded: RecordedMeshes, object_spec: dict[str, Any]) -> None:
        self._recorded = recorded
        self._spec = object_spec
        self._listed = ListedSymmetries()
        self._load: Callable[[int], Geometry]
        if object_spec.get("class_per_file"):
            self._load = functools.lru_cache(_MAX_LOADED_CLASSES)(lambda index: Geometry(recorded.load(index)))
        else:
            self._load = [Geometry(meshes) for meshes in recorded.load_all()].__getitem__

    def make(self, object_class: ObjectClass) -> ObjectShape:
        """Return a class' shape. Its `obj_id` is that in its file's name, if any."""
        index = object_class.model
        path = self._recorded.files[index]
        obj_id = bop_number(path) if path else None
        # A manifest holds a constant as a number, and a distribution as a dict.
        scale = None if isinstance(self._spec["scale"], dict) else self._spec["scale"]
        sides_vary = not path and any(len(set(extreme_values(side))) > 1 for side in self._spec["size_mm"].values())
        return ObjectShape(
            title=object_class.name,
            solid=None if path else object_class.shape,
            load=functools.partial(self._load, index),
            symmetries=self._symmetries(object_class, path),
            scale=scale,
            has_one_size=scale is not None and not sides_vary,
            bop_file=None if obj_id is None else path,
            keeps_frame=obj_id is not None or object_class.info is not None,
            metres_per_unit=self._recorded.metres_per_unit(index),
            obj_id=obj_id,
        )

    def _symmetries(self, object_class: ObjectClass, path: Path | None) -> Symmetries:
        if object_class.info is not None:
            return Symmetries.from_entries(object_class.info)
        if self._spec["symmetry"]:
            generators = [Symmetry(**entry).turn for entry in self._spec["symmetry"]]
            return expand_symmetries(generators, surface_centroid(self._load(object_class.model).mesh))
        listed = self._listed.of(path, self._recorded.metres_per_unit(object_class.model)) if path else None
        return listed or Symmetries.none()


def _refuse_clashing_ids(shapes: dict[ObjectClass, ObjectShape], objects: dict[str, Any]) -> None:
    """Raise if two shapes share a number and are not the same model."""

    def signature(object_class: ObjectClass) -> tuple[Any, ...]:
        shape = shapes[object_class]
        object_spec = objects[object_class.object]
        size = object_spec["size_mm"] if shape.solid else None
        return shape.load().mesh.digest, object_spec["scale"], size, shape.keeps_frame

    first_with_id: dict[int, ObjectClass] = {}
    for each, shape in shapes.items():
        if shape.obj_id is None:
            continue
        first = first_with_id.setdefault(shape.obj_id, each)
        if first is not each and signature(first) != signature(each):
            name = each.object if each.info is None else each.name
            example = ",".join("N" for _ in objects[name]["shape"]) if each.info is None else "N"
            raise InputError(
                f"objects.{first.name} and objects.{shape.title} differ, and both would be BOP object {shape.obj_id}. "
                f"Give one another number, with --bop-id {name}={example} or with bop_id in the preset."
            )


def _assign_free_ids(shapes: dict[ObjectClass, ObjectShape]) -> dict[ObjectClass, ObjectShape]:
    """Number the shapes that have no number, in the spec's order: first the meshes, and then the built-in solids."""
    taken_ids = {shape.obj_id for shape in shapes.values()}
    free_ids = (obj_id for obj_id in itertools.count(1) if obj_id not in taken_ids)
    numbered = dict(shapes)
    for key in sorted(shapes, key=lambda key: shapes[key].solid is not None):
        if shapes[key].obj_id is None:
            numbered[key] = replace(shapes[key], obj_id=next(free_ids))
    return numbered
