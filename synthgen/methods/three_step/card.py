"""The model card of this method's networks: enough to rebuild one, and to prepare its images."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel

from synthgen.dataset.bins import Bins
from synthgen.dataset.manifest import Manifest
from synthgen.dataset.spec_values import scene_scale
from synthgen.errors import InputError
from synthgen.methods.estimators import STAGE_BY_TARGET
from synthgen.methods.three_step.edgelets import EdgeModel
from synthgen.methods.three_step.nominal_view import NominalView
from synthgen.methods.three_step.settings import ClassifierSettings, FactoredSettings, FixedSettings
from synthgen.methods.three_step.verifier import Verifier
from synthgen.training.card import ModelCard, refuse_unless_block_training_set, typical_values
from synthgen.training.recipe import BinnedTarget, Recipe

DESIGNS = ("factored", "classifier", "fixed")


class ToolFrame(BaseModel):
    """How the tool and the robot were mounted in training, as in the dataset's manifest. The poses are 4x4."""

    link: str  # the one that carries the tool
    base_from_link: list[list[float]]  # with every joint at zero
    link_from_tool: list[list[float]]
    support_from_base: list[list[float]]
    heights: tuple[float, float]  # the lowest and highest that the tip was above the support, in metres


class ThreeStepCard(ModelCard):
    """The card of a coarse, tool or fine network."""

    mesh_fields: ClassVar[set[str]] = {"edge_model", "nominal_view"}

    task: BinnedTarget
    axes: dict[str, tuple[float, float, int]]  # for each axis of the bins: the lower edge, a bin's width, the count
    width: int  # of the images in pixels, which are RGB and uint8
    height: int
    zoom: float  # a training image is this many times smaller than the camera's whole view
    scene_scale: float = 1.0  # of the block and of the space around the tool, relative to the paper's
    robot_size: float  # relative to the built-in robot
    tool_frame: ToolFrame
    verifier: Verifier | None = None  # a coarse or fine network gets one when its training ends, unless a classifier
    edge_model: EdgeModel | None = None  # of a fine network that aligns edges
    nominal_view: NominalView | None = None  # of the design `fixed`

    @property
    def name(self) -> str:
        """The step that the network is for: `coarse`, `tool` or `fine`."""
        return STAGE_BY_TARGET[self.task]

    @property
    def title(self) -> str:
        """What progress bars and plots call the network."""
        return self.name

    @property
    def bins(self) -> Bins:
        """The bins that the network answers in."""
        return Bins(self.axes)

    def shared_facts(self) -> dict[str, Any]:
        """Return all but what is estimated from a dataset's labels. That is taken from the first dataset."""
        estimated = {"edge_model": {"log_focal", "log_focal_std"}, "nominal_view": {"plane_height"}}
        return self.model_dump(mode="json", exclude=estimated)

    @cached_property
    def factored(self) -> FactoredSettings:
        """The recipe's section `network.factored`."""
        return self.recipe.network.settings("factored", FactoredSettings)

    @cached_property
    def classifier(self) -> ClassifierSettings:
        """The recipe's section `network.classifier`."""
        return self.recipe.network.settings("classifier", ClassifierSettings)

    @cached_property
    def fixed(self) -> FixedSettings:
        """The recipe's section `network.fixed`."""
        return self.recipe.network.settings("fixed", FixedSettings)

    @classmethod
    def of(cls, manifest: Manifest, recipe: Recipe) -> Self:
        """Return the card of a new network for a dataset, or raise if the recipe cannot learn from it."""
        _check_trainable(manifest, recipe)
        spec = manifest["spec"]
        # A step of zero stands for the paper's.
        step = (recipe.bins.step_mm or 0) / 1000
        angle_step = float(np.radians(recipe.bins.angle_step_deg or 0))
        _, median_zoom, _ = typical_values(manifest, spec["camera"]["zoom"])
        lowest_mm, _, highest_mm = typical_values(manifest, spec["robot"]["tool_down"]["height_mm"])
        return cls(
            task=spec["labels"]["target"],
            axes=Bins.of(manifest, step, angle_step).axes,
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            zoom=median_zoom,
            scene_scale=scene_scale(manifest),
            robot_size=manifest["robot_size"],
            tool_frame=ToolFrame(**manifest["tool_frame"], heights=(lowest_mm / 1000, highest_mm / 1000)),
            recipe=recipe,
        )


def _check_trainable(manifest: Manifest, recipe: Recipe) -> None:
    refuse_unless_block_training_set(manifest, "coarse, tool or fine")
    target = manifest["spec"]["labels"]["target"]
    if target not in STAGE_BY_TARGET:
        raise InputError("This dataset has no target to learn: its preset says `labels.target: none`.")
    if target != "tool_in_image":
        return
    if recipe.bins.step_mm:
        raise InputError("bins.step_mm: the tool's bins are shares of the image, not millimetres.")
    if recipe.network.settings("classifier", ClassifierSettings).heads == "x":
        raise InputError("network.classifier.heads: the tool's network needs both x and y.")
