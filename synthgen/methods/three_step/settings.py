"""The recipe's sections for this method. The fields' names are keys in users' files and in stored weights."""

from typing import Literal

from pydantic import Field

from synthgen.spec.values import Section, Whole
from synthgen.training.recipe import PositiveFloat


class ClassifierSettings(Section):
    """A backbone with one linear layer for each head."""

    backbone: str = Field("resnet18", pattern=r"^[\w.]+$")
    """A model's name in timm."""
    pretrained: bool = False
    """Whether a new backbone starts from timm's weights, which are downloaded."""
    heads: Literal["separate", "x", "grid"] = "separate"
    """Bins for each of x, y and the angle; for x alone; or one bin for each square of x and y."""
    crop: float = Field(0.875, gt=0, le=1)
    """The share of the image's side that the backbone sees. For the tool, the image is shrunk by it instead."""


class FactoredSettings(Section):
    """Detects the robot's base or tool and the object, regresses each from a crop, and relates the two."""

    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layers."""
    detail: float = Field(1, ge=1, le=3)
    """Multiplies the pixels along a close-up's side."""
    edges: bool = False
    """Whether a fine network for a box ends by aligning the edges of the tool and of the box with the image."""
    base_span_mm: PositiveFloat = 550
    """The side of the close-up of the base. It grows with the robot."""
    tool_span_mm: PositiveFloat = 200
    """The side of the close-up of the tool. It grows with the robot where the block does."""


class FixedSettings(Section):
    """Finds the errors of one fixed camera from the cell that it sees, and the object, in one pass over the image."""

    backbone: str = Field("resnet18.a1_in1k", pattern=r"^[\w.]+$")
    """A ResNet's name in timm."""
    pretrained: bool = True
    """Whether a new backbone starts from timm's weights, which are downloaded."""
    side: Whole = Field(192, ge=64, le=1024)
    """Pixels along the shorter side of what the network sees."""
