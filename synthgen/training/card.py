"""A model card: what a file of weights says about itself, which is enough to rebuild its network and to use it."""

from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from synthgen.dataset.manifest import Manifest
from synthgen.errors import InputError
from synthgen.spec.values import Number
from synthgen.training.recipe import Recipe

FORMAT_VERSION = 1


class ModelCard(BaseModel):
    """Each method adds its own fields. Their names are keys in stored weights, and must stay as they are."""

    model_config = ConfigDict(frozen=True)

    # Fields that hold meshes or other geometry. They follow from the dataset, so a checkpoint does not repeat them.
    mesh_fields: ClassVar[set[str]] = set()

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    training: dict[str, Any] = {}  # how much the network has had: `images`, `seconds`, `progress`, and what it ran `on`

    @property
    def title(self) -> str:
        """What progress bars and plots call the network."""
        return self.recipe.network.design

    def shared_facts(self) -> dict[str, Any]:
        """Return, as JSON data, what must be the same in the cards of datasets that are trained on together."""
        return self.model_dump(mode="json")


def refuse_unless_block_training_set(manifest: Manifest, presets: str) -> None:
    """Raise for a jointed object's dataset, and for a benchmark. `presets` names those to train on instead."""
    spec = manifest["spec"]
    if spec["labels"]["target"] == "parts":
        raise InputError("This dataset is of a jointed object. Train it with --method dense, or the recipe parts.")
    if spec["robot"]["pose"] == "three_steps":
        raise InputError(f"This dataset is a benchmark. Train on {presets}, and evaluate on this.")


def typical_values(manifest: Manifest, distribution: Any) -> tuple[float, float, float]:
    """Return a low, the median and a high value of one of the distributions in a manifest's spec, in its key's unit."""
    number = Number.model_validate(distribution)
    scale = manifest["robot_size"] if number.times else 1
    low, median, high = (number.quantile(np.array([0.001, 0.5, 0.999])) * scale).tolist()
    return low, median, high
