"""The model card of the rigid method."""

from functools import cached_property
from typing import ClassVar

from pydantic import Field

from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.settings import RigidSettings
from synthgen.training.card import ModelCard


class RigidCard(ModelCard):
    """What is stored beside the weights: the recipe, and all that the fit needs to know of the objects."""

    mesh_fields: ClassVar[set[str]] = {"objects"}

    objects: list[RigidObject] = Field(min_length=1)  # in the order of the network's classes

    @cached_property
    def settings(self) -> RigidSettings:
        """The recipe's section `network.rigid`."""
        return self.recipe.network.settings("rigid", RigidSettings)
