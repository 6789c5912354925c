"""The objects that a dataset was rendered with, made ready for a model card."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.shape import has_colors
from synthgen.bodies.symmetry import Symmetries, expand_symmetries, of_solid
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.files import cached_file, digest, source_digest
from synthgen.formats.bop_export.shapes import ObjectShape, load_shapes
from synthgen.geometry.points import diameter
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.stored_mesh import StoredMesh
from synthgen.progress import progress_bar
from synthgen.recorded.classes import DatasetClasses, ObjectClass
from synthgen.recorded.sizes import has_one_size
from synthgen.training.card import typical_values

MAX_CLASSES = 256  # Each adds its mesh to the weights, and takes its share of the training windows.
_MIN_SHARE_IN_OWN_COLORS = 0.5  # Of the scenes. With fewer, the file's colours are not taken for the real ones.


def recorded_objects(data: Dataset, meshes: Path | None = None) -> list[RigidObject]:
    """Return each of the dataset's classes that has one size, or raise if the method cannot learn from the dataset.

    `meshes` is the folder in which their files now lie, if they have moved. The other classes count as clutter.
    """
    manifest = data.manifest
    classes = DatasetClasses(manifest)
    _refuse_unsuitable(manifest, classes)
    objects = []
    shapes = load_shapes(data, classes, meshes, {})
    for object_class, shape in progress_bar(shapes.items(), "Preparing meshes", unit=" meshes", leave=False):
        if not has_one_size(manifest, object_class):
            warnings.warn(f"{object_class.name} varies in size, so it is taken for clutter.", stacklevel=2)
        elif (scale := _scale_of(data, classes, object_class, shape)) is None:
            warnings.warn(f"{object_class.name} is in no image, so it is left out.", stacklevel=2)
        else:
            objects.append(_describe(manifest, object_class, shape, scale))
    if not objects:
        raise InputError("No image of this dataset shows an object of one size. Render more of it.")
    return objects


def _refuse_unsuitable(manifest: Manifest, classes: DatasetClasses) -> None:
    """Raise for all that the manifest alone shows, before any mesh is read."""
    if not len(classes):
        raise InputError("This dataset has no rigid objects. Render with --task objects --objects FILE.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"This dataset has {len(classes):,} classes, and one network takes {MAX_CLASSES} at most. "
            "Render a dataset for each group of them."
        )
    if not any(has_one_size(manifest, each) for each in classes):
        raise InputError(
            "This dataset's objects vary in size, and an image gives a pose only if the size is known. "
            "Render with one number for each `scale` and `size_mm` under `objects`."
        )
    if "mask" not in manifest["passes"]:
        raise InputError("Training on rigid objects needs the mask pass. Render with --passes mask.")


def _scale_of(
    data: Dataset, classes: DatasetClasses, object_class: ObjectClass, shape: ObjectShape
) -> np.ndarray | None:
    """Return the (3,) factors on a shape of one size. None if only a label could tell, and none has the shape."""
    if shape.scale and not shape.solid:
        return np.full(3, shape.scale)
    extent = np.ptp(shape.load().mesh.bounds, axis=0)
    for index in range(len(data)):
        for _, entry, found_class in classes.instances(data.label(index)):
            if found_class is object_class:
                size = np.array(entry["size"])
                return size / extent if shape.solid else np.full(3, size.max() / extent.max())
    return None


def _describe(manifest: Manifest, object_class: ObjectClass, shape: ObjectShape, scale: np.ndarray) -> RigidObject:
    geometry = shape.load()
    mesh = geometry.coloured_mesh
    assert shape.obj_id is not None
    return RigidObject(
        name=object_class.name,
        obj_id=shape.obj_id,
        diameter=diameter(scale * geometry.hull),
        symmetry_entries=_symmetries(shape, scale).entries(),
        has_colors=has_colors([mesh]) and _keeps_colors(manifest, object_class),
        stored_mesh=_simplify(replace(mesh, vertices=scale * mesh.vertices)),
    )


def _symmetries(shape: ObjectShape, scale: np.ndarray) -> Symmetries:
    if shape.solid:
        return expand_symmetries(of_solid(shape.solid, scale), pivot=np.zeros(3))
    return shape.symmetries.scaled(scale)


def _keeps_colors(manifest: Manifest, object_class: ObjectClass) -> bool:
    """Return whether most scenes show a class in the colours of its file, with or without a tint."""
    materials = manifest["spec"]["materials"]
    material = materials.get(object_class.object) or materials.get("default")
    if not material:
        return False
    _, keep, _ = typical_values(manifest, material["keep"])
    _, jitter, _ = typical_values(manifest, material["jitter"])
    return keep + jitter >= _MIN_SHARE_IN_OWN_COLORS


def _simplify(mesh: Mesh) -> StoredMesh:
    """Return the mesh as the weights carry it, from the cache if that has seen it."""
    key = digest(mesh.digest, source_digest("bodies", "methods/rigid/stored_mesh.py"))
    file = cached_file(f"stored_meshes/{key}.json", lambda: StoredMesh.of(mesh).model_dump_json().encode())
    return StoredMesh.model_validate_json(file.read_bytes())
