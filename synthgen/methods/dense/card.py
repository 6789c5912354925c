"""The model card of the dense method."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, PositiveFloat

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.methods.dense.rig import Rig
from synthgen.methods.dense.settings import DenseSettings
from synthgen.recorded.models import recorded_arm
from synthgen.training.card import ModelCard, refuse_unless_block_training_set, typical_values
from synthgen.training.recipe import Recipe


class Block(BaseModel):
    name: str  # among a label's objects
    sides: tuple[PositiveFloat, PositiveFloat]  # the shortest and the longest that training had
    reach: PositiveFloat  # how far from the base it was, along either axis


class DenseCard(ModelCard):
    mesh_fields: ClassVar[set[str]] = {"rig"}

    width: int  # of the images that it was trained on
    height: int
    rig: Rig
    block: Block | None

    @cached_property
    def settings(self) -> DenseSettings:
        return self.recipe.network.settings("dense", DenseSettings)

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe, robot: Path | None = None, tool: Path | None = None) -> Self:
        """`robot` and `tool` say where the dataset's files are now."""
        manifest = data.manifest
        spec, block = manifest["spec"], None
        refuse_unless_block_training_set(manifest, "dense")
        if spec["labels"]["target"].startswith("object"):
            name, thing = next(iter(spec["objects"].items()))
            if thing["shape"] != ["box"] or thing["count"] != 1:
                raise InputError(
                    f"The dense method finds one box, and objects.{name} is something else. "
                    "Use --method bins, or for calibration alone render with --set labels.target=none."
                )
            sides = np.array([typical_values(manifest, side) for side in thing["size_mm"].values()]) / 1000
            sides *= typical_values(manifest, thing["scale"])
            reach = np.abs([manifest["target_ranges"][axis] for axis in "xy"]).max()
            if spec["labels"]["target"] == "object_from_tool":
                reach += typical_values(manifest, spec["robot"]["tool_down"]["reach_m"])[2]
            block = Block(name=name, sides=(sides.min(), sides.max()), reach=reach + sides.max())
        return cls(
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            rig=Rig.of(recorded_arm(data, robot, tool), np.array(manifest["tool_frame"]["support_from_base"])),
            block=block,
            recipe=recipe,
        )
