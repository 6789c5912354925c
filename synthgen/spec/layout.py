"""The parts of a preset that say where the robot and the objects are."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from synthgen.spec.scene_file import Unit
from synthgen.spec.values import (
    NonNegative,
    Number,
    Positive,
    Section,
    Whole,
    constant,
    listed,
    name_or_file,
    problem,
    uniform,
    within,
)

SOLIDS = ("box", "cylinder", "sphere", "cone")
# These lie flat on the support, and other things may stand on them.
LITTER = ("paper", "cable", "gravel")
MOST_COPIES = 100


class Base(Section):
    """The robot's place in the room."""

    stream = "Base"

    x_m: Number = constant(0)
    y_m: Number = constant(0)
    heading_deg: Number = constant(0)


class ToolDown(Section):
    """Where the tool points straight down."""

    stream = "ToolDown"

    reach_m: Positive
    """The tip is spread evenly over the part of this disc, around the base, that the arm can reach."""
    height_mm: NonNegative
    """Of the tip above the support."""
    heading_deg: Number = uniform(0, 360)
    offset_mm: Number = uniform(-60, 60)
    """With `three_steps`: of the first object from the tip, drawn along the heading and across it."""


class RobotPlacement(Section):
    base: Base = Base()
    pose: Literal["random", "tool_down", "three_steps"]
    """`random` draws every joint; `tool_down` draws the tool's pose and solves for the joints. With `three_steps`
    every camera sees a random pose, then the tool down above the first object, then the tool turned by 90 degrees."""
    tool_down: ToolDown = ToolDown(reach_m=Number(constant=0.505, times="robot_size"), height_mm=constant(150))
    """Also says which places count as reachable for the objects."""
    joints_deg: dict[str, Number] = Field(default_factory=dict)
    """Revolute joints by name. The others are uniform within their limits."""
    joints_mm: dict[str, Number] = Field(default_factory=dict)
    """Prismatic joints by name."""

    @property
    def steps(self) -> int:
        """Poses in each scene."""
        return 3 if self.pose == "three_steps" else 1


class Size(Section):
    stream = "Size"

    x: Positive
    y: Positive
    z: Positive


class Place(Section):
    """A point spread evenly over a disc of `radius_m`, then moved by `x_mm` and `y_mm`."""

    stream = "Place"

    around: Literal["base", "tool"] = "base"
    """With `tool`, the origin is below the tip, and x and the heading follow the tool's heading."""
    radius_m: NonNegative = constant(0)
    x_mm: Number = constant(0)
    y_mm: Number = constant(0)
    reachable: bool = False
    """Keep only places above which the tool can point down."""
    heading_deg: Number = uniform(0, 360)
    tilt_deg: Annotated[Number, within(0, 45)] = constant(0)
    """Away from the resting pose, in a random direction."""
    lift_mm: NonNegative = constant(0)
    """Of the lowest point above the support."""


class Symmetry(Section):
    """Turns about an axis through the mesh's centroid that leave it looking the same."""

    axis: Literal["x", "y", "z"] = "z"
    order: Annotated[Whole, Field(ge=2, le=360)] | Literal["continuous"]
    """2 for a half turn, 6 for a hexagon, `continuous` for a body of revolution."""

    @property
    def turn(self) -> tuple[int, float]:
        """The axis' index, and the order as a number."""
        return "xyz".index(self.axis), math.inf if self.order == "continuous" else self.order


class Thing(Section):
    """An object or a distractor."""

    stream = "Thing"

    shape: Annotated[
        tuple[Annotated[str, name_or_file(*SOLIDS, *LITTER)], ...],
        BeforeValidator(listed),
        Field(min_length=1),
    ]
    """box, cylinder, sphere, cone, paper, cable, gravel, or a mesh file. From a list, one is drawn."""
    count: Annotated[Number, within(0, MOST_COPIES)] = constant(1)
    """Rounded to a whole number."""
    size_mm: Size | None = None
    """Of a built-in shape. One distribution in place of x, y and z is drawn for each of them."""
    unit: Unit = "m"
    """Of a mesh file's coordinates."""
    scale: Positive = constant(1)
    upright: bool = False
    """Stand a mesh with its z axis up, and not in any pose that it can rest in."""
    symmetry: Annotated[tuple[Symmetry, ...], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)] = ()
    keypoints_mm: tuple[tuple[float, float, float], ...] | None = None
    """In the mesh's frame. By default the corners of its bounding box."""
    bop_id: Annotated[
        tuple[Annotated[Whole, Field(ge=1, le=999_999)], ...],
        BeforeValidator(lambda ids: [ids] if isinstance(ids, str | int) else ids),
    ] = ()
    """The object's number in a BOP export, one for each shape. By default a file like obj_000005.ply keeps its own."""
    place: Place

    @model_validator(mode="before")
    @classmethod
    def _one_size_for_all(cls, data: Any) -> Any:
        size = data.get("size_mm") if isinstance(data, dict) else None
        if size is None or (isinstance(size, dict) and size.keys() & {"x", "y", "z"}):
            return data
        return data | {"size_mm": dict.fromkeys("xyz", size)}

    @model_validator(mode="after")
    def _sized(self) -> Self:
        built_in = [shape for shape in self.shape if shape in SOLIDS + LITTER]
        if built_in and self.size_mm is None:
            raise problem(f"a {built_in[0]} needs a size_mm.")
        if built_in and self.keypoints_mm:
            raise problem(f"is for meshes. The keypoints of a {built_in[0]} are its box's corners.", "keypoints_mm")
        if self.symmetry and len(built_in) == len(self.shape):
            raise problem(f"is for meshes. That of a {built_in[0]} is known.", "symmetry")
        if self.bop_id and len(self.bop_id) != len(self.shape):
            raise problem(f"give one number for each of the {len(self.shape)} shapes.", "bop_id")
        return self

    @property
    def most(self) -> int:
        """The number of copies that a scene can hold."""
        return round(self.count.support[1])
