"""What a file of weights says about itself: enough to rebuild its network and to prepare its images."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from synthgen.dataset.bins import Bins
from synthgen.dataset.manifest import Manifest
from synthgen.errors import InputError
from synthgen.spec.recipe import Recipe, Task
from synthgen.spec.values import Number

FORMAT_VERSION = 1
NAMES = {"object_in_base": "coarse", "tool_in_image": "tool", "object_from_tool": "fine"}


class ToolFrame(BaseModel):
    """As in the manifest, with the lowest and highest that the tip was above the support."""

    link: str
    base_from_link: list[list[float]]
    link_from_tool: list[list[float]]
    support_from_base: list[list[float]]
    heights: tuple[float, float]


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    task: Task
    axes: dict[str, tuple[float, float, int]]  # the bins
    width: int  # of the images, which are RGB and uint8
    height: int
    zoom: float  # a close-up is this many times smaller than the view that it is cut from
    robot_size: float
    tool_frame: ToolFrame
    recipe: Recipe
    training: dict[str, Any] = {}  # how much it had

    @property
    def bins(self) -> Bins:
        return Bins(self.axes)

    @classmethod
    def of(cls, manifest: Manifest, recipe: Recipe) -> Self:
        spec, sizes = manifest["spec"], recipe.bins
        if spec["labels"]["target"] not in NAMES:
            raise InputError("This dataset has no target to learn: its preset says `labels.target: none`.")
        if spec["robot"]["pose"] == "three_steps":
            raise InputError("This dataset is a benchmark. Train on coarse, tool or fine, and evaluate on this.")
        if sizes.step_mm and spec["labels"]["target"] == "tool_in_image":
            raise InputError("bins.step_mm: the tool's bins are shares of the image, not millimetres.")
        if recipe.network.classifier.heads == "x" and spec["labels"]["target"] == "tool_in_image":
            raise InputError("network.classifier.heads: the tool's network needs both x and y.")
        step, angle_step = (sizes.step_mm or 0) / 1000, float(np.radians(sizes.angle_step_deg or 0))
        zoom, height = (
            _spread(given, manifest["robot_size"])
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


def _spread(given: Any, robot_size: float) -> list[float]:
    """A low, the middle and a high value of one of a spec's numbers."""
    number = Number.model_validate(given)
    return (number.quantile(np.array([0.001, 0.5, 0.999])) * (robot_size if number.times else 1)).tolist()
