"""The model card of a jointed object's network."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.fitting.simplified_body import SimplifiedBody, simplify_body
from synthgen.methods.jointed.settings import PartsSettings
from synthgen.training.card import ModelCard
from synthgen.training.recipe import Recipe


class PartsCard(ModelCard):
    """What is stored beside the weights: the recipe, and all that the fit needs to know of the object."""

    mesh_fields: ClassVar[set[str]] = {"figure"}

    name: str  # of the object
    figure: SimplifiedBody  # its links, joints and meshes

    @cached_property
    def settings(self) -> PartsSettings:
        """The recipe's section `network.parts`."""
        return self.recipe.network.settings("parts", PartsSettings)

    @property
    def title(self) -> str:
        """The network's name in the progress bar and above its curves."""
        return self.name

    @cached_property
    def part_centres(self) -> np.ndarray:
        """(P, 3) metres: the origin of each part's normalized coordinates."""
        return np.array([np.mean(mesh.bounds, axis=0) for mesh in self.figure.meshes.values()])

    @cached_property
    def part_scales(self) -> np.ndarray:
        """(P,) metres: their unit, which is half of the part's longest side."""
        return np.array([np.ptp(mesh.bounds, axis=0).max() / 2 for mesh in self.figure.meshes.values()])

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe, robot: Path | None = None) -> Self:
        """Return the card for a dataset's object, or raise if it has none. `robot` says where its URDF is now."""
        from synthgen.recorded.models import object_name, recorded_arm  # It is slow, and only training needs it.

        manifest = data.manifest
        spec = manifest["spec"]
        if spec["labels"]["target"] != "parts":
            raise InputError("The parts recipe is for a jointed object. Render with --task jointed --robot URDF.")
        if not {"mask", "depth"} <= set(manifest["passes"]):
            raise InputError("Training on parts needs the passes mask and depth. Render with --passes mask,depth.")
        recorded = recorded_arm(data, robot)  # The object takes the robot's place in a scene.
        body = simplify_body(recorded.body, recorded.length)
        return cls(name=object_name(manifest), figure=body, recipe=recipe)
