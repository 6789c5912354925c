"""The model card of the dense method. The fields' names are keys in stored weights, and must stay as they are."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, PositiveFloat

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.robot_geometry import RobotGeometry
from synthgen.methods.dense.settings import DenseSettings
from synthgen.training.card import ModelCard, refuse_unless_block_training_set, typical_values
from synthgen.training.recipe import Recipe


class BlockDescription(BaseModel):
    """The block that the networks were trained on. Lengths are in metres."""

    name: str  # its key among a label's objects
    sides: tuple[PositiveFloat, PositiveFloat]  # the shortest and the longest
    reach: PositiveFloat  # its largest distance from the base, along either axis

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> Self:
        """Describe a dataset's object, or raise if that is not a single box."""
        spec = manifest["spec"]
        name, block = next(iter(spec["objects"].items()))
        if block["shape"] != ["box"] or block["count"] != 1:
            raise InputError(
                f"The dense method finds one box, and objects.{name} is something else. "
                "Use --method bins, or for calibration alone render with --set labels.target=none."
            )
        # A row for each axis, with its low, median and high value.
        sides = np.array([typical_values(manifest, side) for side in block["size_mm"].values()]) / 1000
        sides *= typical_values(manifest, block["scale"])

        reach = np.abs([manifest["target_ranges"][axis] for axis in "xy"]).max()
        if spec["labels"]["target"] == "object_from_tool":
            _, _, tool_reach = typical_values(manifest, spec["robot"]["tool_down"]["reach_m"])
            reach += tool_reach
        return cls(name=name, sides=(sides.min(), sides.max()), reach=reach + sides.max())

    @property
    def prior(self) -> BlockPrior:
        """The same ranges, as the fits take them."""
        min_side, max_side = self.sides
        return BlockPrior(min_side, max_side, self.reach)


class DenseCard(ModelCard):
    """What the dense networks were trained on, including the robot that the fits need."""

    mesh_fields: ClassVar[set[str]] = {"rig"}

    width: int  # of the training images, in pixels
    height: int
    rig: RobotGeometry
    block: BlockDescription | None  # None if it was trained for calibration alone

    @classmethod
    def from_dataset(cls, data: Dataset, recipe: Recipe, robot: Path | None = None, tool: Path | None = None) -> Self:
        """Return the card of new networks for a dataset. `robot` and `tool` say where its files are now."""
        from synthgen.recorded.models import recorded_arm  # It is slow to import, and only training needs it.

        manifest = data.manifest
        refuse_unless_block_training_set(manifest, "dense")
        spec = manifest["spec"]
        has_block = spec["labels"]["target"].startswith("object")
        block = BlockDescription.from_manifest(manifest) if has_block else None
        support_from_base = np.array(manifest["tool_frame"]["support_from_base"])
        return cls(
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            rig=RobotGeometry.from_arm(recorded_arm(data, robot, tool), support_from_base),
            block=block,
            recipe=recipe,
        )

    @cached_property
    def settings(self) -> DenseSettings:
        """The recipe's `network.dense`."""
        return self.recipe.network.settings("dense", DenseSettings)

    @property
    def image_size(self) -> np.ndarray:
        """(2,): the width and the height of the training images."""
        return np.array([self.width, self.height])
