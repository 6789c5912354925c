"""The recipe's `network.dense`. The fields' names are keys in users' files and in stored weights."""

from pydantic import Field

from synthgen.spec.values import Section, Whole


class DenseSettings(Section):
    """One network finds keypoints on the robot, and another the block's centre and corners."""

    backbone: str = Field("resnet18", pattern=r"^resnet[\w.]+$")
    """The name in timm of the ResNet that the robot's network is built on."""
    pretrained: bool = False
    """Whether that starts from ImageNet weights, which timm downloads once."""
    side: Whole = Field(128, ge=64, le=1024, multiple_of=32)
    """The side of the window around the robot, in pixels."""
    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """The number of channels in the first layer of the block's network."""
