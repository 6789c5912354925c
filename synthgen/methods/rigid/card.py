"""The model card of the rigid method."""

from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from synthgen.files import digest
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.settings import RigidSettings
from synthgen.training.card import ModelCard


class RigidCard(ModelCard):
    """What is stored beside the weights: the recipe, and all that the fit needs to know of the objects."""

    mesh_fields: ClassVar[set[str]] = {"objects"}

    objects: list[RigidObject] = Field(min_length=1)  # in the order of the network's classes
    image_side: int = Field(640, gt=0)  # the longer one of the training images, in pixels

    @cached_property
    def settings(self) -> RigidSettings:
        """The recipe's section `network.rigid`."""
        return self.recipe.network.settings("rigid", RigidSettings)

    def shared_facts(self) -> dict[str, Any]:
        """Return each object's shape by its name. Its number, its place in the list and its colours may differ."""
        objects = {}
        for obj in self.objects:
            mesh_digest = digest(obj.stored_mesh.vertices, obj.stored_mesh.faces)[:12]
            objects[obj.name] = {"diameter": obj.diameter, "mesh": mesh_digest, **obj.symmetry_entries}
        return {"objects": objects}
