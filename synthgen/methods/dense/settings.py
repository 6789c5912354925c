"""The recipe's `network.dense`. The fields' names are keys in users' files and in stored weights."""

from pydantic import Field

from synthgen.spec.values import Section, Whole


class DenseSettings(Section):
    """One network finds keypoints on the robot, and another the block's centre and corners."""

    backbone: str = Field("resnet18", pattern=r"^resnet[\w.]+$")
    """The robot's: a ResNet's name in timm."""
    pretrained: bool = False
    side: Whole = Field(128, ge=64, le=1024, multiple_of=32)
    """Of the window around the robot, in pixels."""
    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layer of the block's network."""
