"""The recipe's `network.parts`. The fields' names are keys in users' files and in stored weights."""

from pydantic import Field

from synthgen.spec.values import Section, Whole


class PartsSettings(Section):
    """Says of each pixel of an RGB-D window which part of a jointed object it shows, and where on that part."""

    side: Whole = Field(128, ge=64, le=1024, multiple_of=32)
    """Of the window around the object, in pixels."""
    width: Whole = Field(16, ge=4, le=128, multiple_of=4)
    """Channels of the first layer."""
    windows: Whole = Field(3, ge=1, le=16)
    """Cut from each image of a batch."""
