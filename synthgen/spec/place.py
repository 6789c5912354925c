"""The part of a preset that says where a thing is: on the support, on or in the cell, or in the hand."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from synthgen.spec.history import is_shipped
from synthgen.spec.values import NonNegative, Number, Section, Whole, constant, in_range, uniform, validation_error

_REGION_KEYS = {"radius_m", "x_mm", "y_mm"}


def _without_shipped(data: dict[str, Any], moved_by: str, keys: set[str]) -> dict[str, Any]:
    """Drop those of the `keys` that come from a shipped preset, if the user has moved the thing with another key."""
    shipped = {key for key in data if is_shipped(getattr(key, "where", ""))}
    if moved_by in shipped:
        return data
    return {key: value for key, value in data.items() if key not in shipped & keys}


class Place(Section):
    """A point spread evenly over a disc of `radius_m`, then moved by `x_mm` and `y_mm`."""

    stream = "Place"

    around: Literal["base", "tool", "hand"] = "base"
    """With `tool`, the origin is below the tip, and x and the heading follow the tool's heading. With `hand`, the
    thing is held between the fingers, and its offsets and turns are from there, in the tool's frame."""
    radius_m: NonNegative = constant(0)
    x_mm: Number = constant(0)
    y_mm: Number = constant(0)
    z_mm: Number = constant(0)
    """With `around: hand`: how much further out of the hand the thing is held."""
    reachable: bool = False
    """Keep only places above which the tool can point down. It has no effect for an arm that never can."""
    heading_deg: Number = uniform(0, 360)
    tilt_deg: Annotated[Number, in_range(0, 45)] = constant(0)
    """The tilt away from the resting pose, in a random direction."""
    lift_mm: NonNegative = constant(0)
    """The height of the lowest point above the support."""
    on: str | None = None
    """A mesh of `scene.cell`, or `bin`, on whose surface the thing stands. The origin is then that mesh's middle."""
    level: Literal["any", "top"] | Annotated[Whole, Field(ge=1)] = "any"
    """Which of that mesh's surfaces, such as the boards of a shelf. The lowest is 1."""
    anywhere: bool = False
    """Spread the thing over the whole surface. It is true if `on` is given without a radius or an offset."""
    overhang: bool = False
    """Let the thing reach beyond the surface's edge, as long as its middle is on it."""
    footprint: Literal["box", "hull"] = "box"
    """What other things keep out of: the thing's bounding box, or its convex outline as seen from above."""
    into: str | None = None
    """`bin`, or a mesh of `scene.cell`, into which the copies are dropped."""
    drop: bool = False
    """Drop the copies over the disc and let them settle, so that they can lie on one another."""

    @property
    def is_dropped(self) -> bool:
        """Whether physics gives the thing its pose."""
        return self.drop or self.into is not None

    @property
    def is_held(self) -> bool:
        """Whether the thing is in the robot's hand."""
        return self.around == "hand"

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_follow_the_place(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("around") == "hand":
            return {"heading_deg": {"choice": [0, 180]}} | _without_shipped(data, "around", set(data) - {"around"})
        if not data.get("on") or data.get("around") == "tool":
            return data
        data = _without_shipped(data, "on", _REGION_KEYS | {"into", "drop"})
        return {"anywhere": True} | data if _REGION_KEYS.isdisjoint(data) else data

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.on and self.is_dropped:
            raise validation_error("a thing is either set `on` a mesh, or dropped with `into` or `drop`.", "on")
        if self.anywhere and self.around != "base":
            raise validation_error(f"cannot go with around: {self.around}.", "anywhere")
        for key, is_given in (("level", self.level != "any"), ("anywhere", self.anywhere), ("overhang", self.overhang)):
            if is_given and not self.on:
                raise validation_error("needs place.on.", key)
        if self.z_mm != constant(0) and not self.is_held:
            raise validation_error("needs around: hand. To raise a thing, set lift_mm or place.on.", "z_mm")
        if self.is_held:
            for key in ("on", "into", "drop", "reachable"):
                if getattr(self, key):
                    raise validation_error("cannot go with around: hand.", key)
        return self
