"""How a network is built and trained."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from synthgen.spec.load import Override, checked, overridden
from synthgen.spec.presets import RECIPES, find
from synthgen.spec.values import Section, Whole, problem

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Task = Literal["object_in_base", "object_from_tool", "tool_in_image"]


class Classifier(Section):
    """A backbone with one linear layer for each head."""

    backbone: str = Field("resnet18", pattern=r"^[\w.]+$")
    """A model's name in timm."""
    pretrained: bool = False
    heads: Literal["separate", "x", "grid"] = "separate"
    """Bins for each of x, y and the angle; for x alone; or one bin for each square of x and y."""
    crop: float = Field(0.875, gt=0, le=1)
    """The share of the image's side that the backbone sees. For the tool, the image is shrunk by it instead."""


class Factored(Section):
    """Finds the robot's base or tool and the object, reads each from a close-up, and relates the two."""

    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layers."""
    base_span_mm: Positive = 550
    """The side of the close-up of the base. It grows with the robot."""
    tool_span_mm: Positive = 200


class Dense(Section):
    """One network finds keypoints on the robot, and another the block's centre and corners."""

    backbone: str = Field("resnet18", pattern=r"^resnet[\w.]+$")
    """The robot's: a ResNet's name in timm."""
    pretrained: bool = False
    side: Whole = Field(128, ge=64, le=1024, multiple_of=32)
    """Of the window around the robot, in pixels."""
    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layer of the block's network."""


class Parts(Section):
    """Says of each pixel of an RGB-D window which part of a jointed object it shows, and where on that part."""

    side: Whole = Field(128, ge=64, le=1024, multiple_of=32)
    """Of the window around the object, in pixels."""
    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layer."""
    windows: Whole = Field(3, ge=1, le=16)
    """Cut from each image of a batch."""


class Network(Section):
    design: Literal["factored", "classifier", "dense", "parts"]
    parts: Parts = Parts()
    dense: Dense = Dense()
    factored: Factored = Factored()
    classifier: Classifier = Classifier()


class BinSizes(Section):
    """By default the paper's, for the dataset's task."""

    step_mm: Positive | None = None
    angle_step_deg: Annotated[float, Field(ge=0.5, le=90)] | None = None
    softness: NonNegative = 0
    """A classifier's targets are Gaussians this many bins wide, which wrap around for the angle."""


class Optimizer(Section):
    kind: Literal["sgd", "adamw", "muon"]
    """Muon takes the hidden weight matrices, and leaves the rest to AdamW."""
    rate: Positive
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: NonNegative = 0
    warmup: float = Field(0, ge=0, le=1)
    """The share of the run in which the rate rises from zero."""
    decay: float = Field(0, ge=0, le=1)
    """The share of the run in which it falls to zero."""


class Epochs(Section):
    full_rate: NonNegative
    half_rate: NonNegative = 0

    @model_validator(mode="after")
    def _has_some(self) -> Self:
        if not self.full_rate + self.half_rate:
            raise problem("full_rate or half_rate must be above zero.")
        return self


class Augmentation(Section):
    """Nothing here mirrors an image, which would change the robot's handedness."""

    color: NonNegative = 0
    """How far the channels are mixed and scaled."""
    noise: NonNegative = 0
    """The most noise, where 1 is white."""


class Recipe(Section):
    description: str = ""
    network: Network
    bins: BinSizes = BinSizes()
    batch_size: Whole = Field(ge=4)
    """Over all ranks together."""
    optimizer: Optimizer
    augmentation: Augmentation = Augmentation()
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 where the processor has instructions for it."""
    minutes: Positive = 30
    """The budget, unless the command or `epochs` gives one."""
    epochs: dict[Task, Epochs] = Field(default_factory=dict)
    """By the dataset's `labels.target`. Under another budget, the two stages keep their shares."""


def usual_recipe(target: str, method: str | None = None) -> str:
    """The name of the one for a dataset's `labels.target`."""
    return "default" if method == "bins" else "parts" if target == "parts" else method or "default"


def load_recipe(name: str | Path, overrides: Iterable[Override] = ()) -> Recipe:
    """A shipped recipe, or a YAML file."""
    return checked(Recipe, overridden(name, overrides, RECIPES), str(find(name, RECIPES)), "default")
