"""The part of a scene file that describes the user's cell: meshes and boxes that stand still."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from synthgen.spec.values import Number, Section, constant, name_or_file, validation_error

Unit = Literal["m", "cm", "mm", "in"]
_Side = Annotated[float, Field(gt=0)]


def _sides_in_order(size: Any) -> Any:
    """Accept `{x: 1, y: 2, z: 3}`, as a thing's size is typed, for `[1, 2, 3]`."""
    if isinstance(size, dict) and size.keys() == {"x", "y", "z"}:
        return [size["x"], size["y"], size["z"]]
    return size


class CellMesh(Section):
    """A fixture, a shelf, a conveyor, a bin or anything else that stands still."""

    stream = "CellMesh"

    shape: Annotated[str, name_or_file("box")]
    """A mesh file, or `box`. A mesh keeps its own frame. A box has its origin in the middle of its bottom."""
    size_mm: Annotated[tuple[_Side, _Side, _Side], BeforeValidator(_sides_in_order)] | None = None
    """The size of a box."""
    unit: Unit = "m"
    """The unit of a mesh file's coordinates, unless the file states its own."""
    frame: Literal["base", "support"] = "base"
    """What the pose is given in: the robot's base frame, or the frame on the floor or table below it."""
    x_mm: Number = constant(0)
    y_mm: Number = constant(0)
    z_mm: Number = constant(0)
    roll_deg: Number = constant(0)
    """Roll, pitch and yaw turn about the frame's fixed x, y and z axes, in that order, as in a URDF."""
    pitch_deg: Number = constant(0)
    yaw_deg: Number = constant(0)

    @model_validator(mode="after")
    def _size_fits_shape(self) -> Self:
        if self.shape == "box" and self.size_mm is None:
            raise validation_error("a box needs a size_mm.")
        if self.shape != "box" and self.size_mm is not None:
            raise validation_error("is for a box. A mesh has the size of its file, in its `unit`.", "size_mm")
        return self
