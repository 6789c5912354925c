"""The recipe's `network.rigid`. The fields' names are keys in users' files and in stored weights."""

from pydantic import Field

from synthgen.spec.values import Section, Whole


class RigidSettings(Section):
    """One network detects the objects, and finds the points of their surfaces in a close-up of each."""

    backbone: str = Field("resnet18", pattern=r"^resnet\d[\w.]*$")
    """The name in timm of the ResNet that it is built on."""
    pretrained: bool = False
    """Whether that starts from ImageNet weights, which timm downloads once."""
    blocks: Whole = Field(2, ge=1)
    """How many residual blocks are kept of each of the ResNet's stages."""
    side: Whole = Field(96, ge=48, le=512, multiple_of=16)
    """The side of a close-up, in pixels."""
    width: Whole = Field(64, ge=8, le=512, multiple_of=8)
    """The number of channels in the decoder's finest layer."""
    close_ups: Whole = Field(5, ge=1, le=64)
    """How many close-ups each training image gives."""
    overview_side: Whole = Field(112, ge=48, le=1024, multiple_of=16)
    """The side of the one window of each training image that the detector learns from, in pixels."""
