"""The objects that a dataset was rendered with, made ready for a model card."""

from dataclasses import replace
from pathlib import Path

from synthgen.dataset.reader import Dataset
from synthgen.formats.bop_export.shapes import load_shapes
from synthgen.geometry.points import diameter
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.stored_mesh import StoredMesh
from synthgen.recorded.classes import DatasetClasses


def recorded_objects(data: Dataset, meshes: Path | None = None) -> list[RigidObject]:
    """Return each of the dataset's classes. `meshes` is the folder in which their files now lie, if they have moved."""
    objects = []
    for object_class, shape in load_shapes(data, DatasetClasses(data.manifest), meshes, {}).items():
        geometry = shape.load()
        scale = shape.scale or 1.0
        mesh = geometry.coloured_mesh
        objects.append(
            RigidObject(
                name=object_class.name,
                obj_id=shape.obj_id,
                diameter=scale * diameter(geometry.hull),
                symmetry_entries=shape.symmetries.scaled(scale).entries(),
                has_colors=mesh.image is not None or bool((mesh.colors != mesh.colors[0]).any()),
                stored_mesh=StoredMesh.of(replace(mesh, vertices=scale * mesh.vertices)),
            )
        )
    return objects
