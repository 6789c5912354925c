"""What a file of weights says about itself: enough to rebuild its network and to prepare its images."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel

from synthgen.dataset.bins import Bins
from synthgen.dataset.manifest import Manifest
from synthgen.errors import InputError
from synthgen.methods.estimators import STAGE_BY_TARGET
from synthgen.methods.three_step.settings import ClassifierSettings, FactoredSettings
from synthgen.training.card import ModelCard, refuse_unless_block_training_set, typical_values
from synthgen.training.recipe import BinnedTarget, Recipe


class ToolFrame(BaseModel):
    """As in the manifest, with the lowest and highest that the tip was above the support."""

    link: str
    base_from_link: list[list[float]]
    link_from_tool: list[list[float]]
    support_from_base: list[list[float]]
    heights: tuple[float, float]


class Card(ModelCard):
    task: BinnedTarget
    axes: dict[str, tuple[float, float, int]]  # the bins
    width: int  # of the images, which are RGB and uint8
    height: int
    zoom: float  # a close-up is this many times smaller than the view that it is cut from
    robot_size: float
    tool_frame: ToolFrame

    @property
    def name(self) -> str:
        return STAGE_BY_TARGET[self.task]

    @property
    def bins(self) -> Bins:
        return Bins(self.axes)

    @cached_property
    def factored(self) -> FactoredSettings:
        return self.recipe.network.settings("factored", FactoredSettings)

    @cached_property
    def classifier(self) -> ClassifierSettings:
        return self.recipe.network.settings("classifier", ClassifierSettings)

    @property
    def title(self) -> str:
        return self.name

    @classmethod
    def of(cls, manifest: Manifest, recipe: Recipe) -> Self:
        spec, sizes = manifest["spec"], recipe.bins
        refuse_unless_block_training_set(manifest, "coarse, tool or fine")
        if spec["labels"]["target"] not in STAGE_BY_TARGET:
            raise InputError("This dataset has no target to learn: its preset says `labels.target: none`.")
        if sizes.step_mm and spec["labels"]["target"] == "tool_in_image":
            raise InputError("bins.step_mm: the tool's bins are shares of the image, not millimetres.")
        if (
            recipe.network.settings("classifier", ClassifierSettings).heads == "x"
            and spec["labels"]["target"] == "tool_in_image"
        ):
            raise InputError("network.classifier.heads: the tool's network needs both x and y.")
        step, angle_step = (sizes.step_mm or 0) / 1000, float(np.radians(sizes.angle_step_deg or 0))
        zoom, height = (
            typical_values(manifest, given)
            for given in (spec["camera"]["zoom"], spec["robot"]["tool_down"]["height_mm"])
        )
        return cls(
            task=spec["labels"]["target"],
            axes=Bins.of(manifest, step, angle_step).axes,
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            zoom=zoom[1],
            robot_size=manifest["robot_size"],
            tool_frame=ToolFrame(**manifest["tool_frame"], heights=(height[0] / 1000, height[2] / 1000)),
            recipe=recipe,
        )
