"""The parts of a preset that describe the built-in bin, and how dropped things settle."""

from typing import Annotated, Literal

from pydantic import Field

from synthgen.spec.values import Number, Section, brackets_optional, constant, in_range, uniform

BinStyle = Literal["tote", "crate", "pan"]
_Side = Annotated[Number, in_range(5, 5000)]


class Bin(Section):
    """An open box, into which things are dropped. A side that is not given follows the things of each scene."""

    stream = "Bin"

    length_mm: _Side | None = None
    """Inside, at the rim, along the bin's x axis."""
    width_mm: _Side | None = None
    height_mm: _Side | None = None
    """Inside, from the floor to the rim."""
    style: Annotated[tuple[BinStyle, ...], brackets_optional(str), Field(min_length=1)] = ("tote", "crate", "pan")
    """A tapered `tote`, an upright `crate` with ribs, or a thin `pan` with a flat rim. Each scene draws one."""
    x_mm: Number = constant(0)
    """The middle of its underside, from the point on the support below the robot's base."""
    y_mm: Number = constant(0)
    z_mm: Number = constant(0)
    heading_deg: Number = constant(0)

    @property
    def sides(self) -> dict[str, Number | None]:
        """The three sides by their keys."""
        return {"length_mm": self.length_mm, "width_mm": self.width_mm, "height_mm": self.height_mm}


class Physics(Section):
    """How dropped things settle."""

    stream = "Physics"

    friction: Annotated[Number, in_range(0.1, 2)] = uniform(0.4, 0.7)
    """The coefficient of sliding friction. More makes steeper and looser piles."""
    layers: Annotated[Number, in_range(0.1, 10)] = uniform(1.7, 2.7)
    """How many times the things, lying flat, would cover the area over which they are poured."""
