"""The model card of a jointed object's network."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.fitting.simplified_body import SimplifiedBody, simplify_body
from synthgen.methods.jointed.settings import PartsSettings
from synthgen.recorded.models import object_name, recorded_arm
from synthgen.training.card import ModelCard
from synthgen.training.recipe import Recipe


class PartsCard(ModelCard):
    mesh_fields: ClassVar[set[str]] = {"figure"}

    name: str  # of the object
    figure: SimplifiedBody

    @cached_property
    def settings(self) -> PartsSettings:
        return self.recipe.network.settings("parts", PartsSettings)

    @property
    def title(self) -> str:
        return self.name

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe, robot: Path | None = None) -> Self:
        """`robot` says where the object's URDF is now."""
        manifest = data.manifest
        spec = manifest["spec"]
        if spec["labels"]["target"] != "parts":
            raise InputError("The parts recipe is for a jointed object. Render with --task jointed --robot URDF.")
        if not {"mask", "depth"} <= set(manifest["passes"]):
            raise InputError("Training on parts needs the passes mask and depth. Render with --passes mask,depth.")
        arm = recorded_arm(data, robot)
        return cls(name=object_name(manifest), figure=simplify_body(arm.body, arm.length), recipe=recipe)
