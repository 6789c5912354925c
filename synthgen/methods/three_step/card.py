"""What a file of weights says about itself: enough to rebuild its network and to prepare its images."""

from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from synthgen.dataset.bins import Bins
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.fitting.simplified_body import SimplifiedBody, simplify_body
from synthgen.methods.dense.rig import Rig
from synthgen.methods.three_step.steps import STEPS
from synthgen.spec.values import Number
from synthgen.training.recipe import Recipe, Task

FORMAT_VERSION = 1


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
    def name(self) -> str:
        return STEPS[self.task]

    @property
    def bins(self) -> Bins:
        return Bins(self.axes)

    @classmethod
    def of(cls, manifest: Manifest, recipe: Recipe) -> Self:
        spec, sizes = manifest["spec"], recipe.bins
        _refuse_parts(spec)
        if spec["labels"]["target"] not in STEPS:
            raise InputError("This dataset has no target to learn: its preset says `labels.target: none`.")
        _refuse_benchmark(spec, "coarse, tool or fine")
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


class Block(BaseModel):
    name: str  # among a label's objects
    sides: tuple[PositiveFloat, PositiveFloat]  # the shortest and the longest that training had
    reach: PositiveFloat  # how far from the base it was, along either axis


class DenseCard(BaseModel):
    model_config = ConfigDict(frozen=True)
    name: ClassVar[str] = "dense"

    format_version: int = FORMAT_VERSION
    width: int  # of the images that it was trained on
    height: int
    rig: Rig
    block: Block | None
    recipe: Recipe
    training: dict[str, Any] = {}

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe, robot: Path | None = None, tool: Path | None = None) -> Self:
        """`robot` and `tool` say where the dataset's files are now."""
        from synthgen.recorded.models import recorded_arm

        manifest = data.manifest
        spec, block = manifest["spec"], None
        _refuse_parts(spec)
        _refuse_benchmark(spec, "dense")
        if spec["labels"]["target"].startswith("object"):
            name, thing = next(iter(spec["objects"].items()))
            if thing["shape"] != ["box"] or thing["count"] != 1:
                raise InputError(
                    f"The dense method finds one box, and objects.{name} is something else. "
                    "Use --method bins, or for calibration alone render with --set labels.target=none."
                )
            sides = np.array([_spread(side, manifest["robot_size"]) for side in thing["size_mm"].values()]) / 1000
            sides *= _spread(thing["scale"], manifest["robot_size"])
            reach = np.abs([manifest["target_ranges"][axis] for axis in "xy"]).max()
            if spec["labels"]["target"] == "object_from_tool":
                reach += _spread(spec["robot"]["tool_down"]["reach_m"], manifest["robot_size"])[2]
            block = Block(name=name, sides=(sides.min(), sides.max()), reach=reach + sides.max())
        return cls(
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            rig=Rig.of(recorded_arm(data, robot, tool), np.array(manifest["tool_frame"]["support_from_base"])),
            block=block,
            recipe=recipe,
        )


class PartsCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    name: str  # of the object
    figure: SimplifiedBody
    recipe: Recipe
    training: dict[str, Any] = {}

    @classmethod
    def of(cls, data: Dataset, recipe: Recipe, robot: Path | None = None) -> Self:
        """`robot` says where the object's URDF is now."""
        from synthgen.recorded.models import object_name, recorded_arm

        manifest = data.manifest
        spec = manifest["spec"]
        if spec["labels"]["target"] != "parts":
            raise InputError("The parts recipe is for a jointed object. Render with --task jointed --robot URDF.")
        if not {"mask", "depth"} <= set(manifest["passes"]):
            raise InputError("Training on parts needs the passes mask and depth. Render with --passes mask,depth.")
        arm = recorded_arm(data, robot)
        return cls(name=object_name(manifest), figure=simplify_body(arm.body, arm.length), recipe=recipe)


AnyCard = Card | DenseCard | PartsCard


def _refuse_parts(spec: dict[str, Any]) -> None:
    if spec["labels"]["target"] == "parts":
        raise InputError("This dataset is of a jointed object. Train it with --method dense, or the recipe parts.")


def _refuse_benchmark(spec: dict[str, Any], presets: str) -> None:
    if spec["robot"]["pose"] == "three_steps":
        raise InputError(f"This dataset is a benchmark. Train on {presets}, and evaluate on this.")


def _spread(given: Any, robot_size: float) -> list[float]:
    """A low, the middle and a high value of one of a spec's numbers."""
    number = Number.model_validate(given)
    return (number.quantile(np.array([0.001, 0.5, 0.999])) * (robot_size if number.times else 1)).tolist()
