"""The part of a preset that takes the robot's joint values from a file."""

from typing import Annotated, Literal

from pydantic import Field

from synthgen.spec.values import Number, Section, constant, name_or_file


class Recording(Section):
    """A CSV file of joint values, with one pose a row."""

    stream = "Recording"

    file: Annotated[str, name_or_file()]
    unit: Literal["rad", "deg"] | None = None
    """The unit of the revolute joints. By default it is the one that the headings name, or else radians."""
    length_unit: Literal["m", "mm"] = "m"
    """The unit of the prismatic joints."""
    columns: dict[str, str | None] = Field(default_factory=dict)
    """The heading of a joint's column, by the joint's name. With null, the joint is drawn instead."""
    order: Literal["random", "sequential"] = "random"
    """With `sequential`, scene i has row i, and the file starts again at its end."""
    noise_deg: Number = constant(0)
    """Drawn for each recorded revolute joint, and added to it."""
    noise_mm: Number = constant(0)
    """The same for prismatic joints."""
