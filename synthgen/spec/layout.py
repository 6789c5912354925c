"""The parts of a preset that say where the robot and the objects are."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from synthgen.spec.cell import Unit
from synthgen.spec.mesh_folders import expand_folders, with_bop_units
from synthgen.spec.place import Place
from synthgen.spec.recording import Recording
from synthgen.spec.values import (
    NonNegative,
    Number,
    Positive,
    Section,
    Share,
    Whole,
    brackets_optional,
    constant,
    in_range,
    name_or_file,
    uniform,
    validation_error,
)

SOLIDS = ("box", "cylinder", "sphere", "cone")
# These lie flat on the support, and other things may stand on them.
SHEETS = ("paper", "sheet")  # The first is curled, and the second is flat.
LITTER = (*SHEETS, "cable", "gravel")
_MAX_COPIES = 100  # Of one thing. Every copy that a scene may hold costs time and memory in all scenes.


BopId = Annotated[Whole, Field(ge=1, le=999_999)]  # BOP's file names have six digits.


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
    """The height of the tip above the support."""
    heading_deg: Number = uniform(0, 360)
    offset_mm: Number = uniform(-60, 60)
    """With `three_steps`: the offset of the first object from the tip, drawn along the heading and across it."""
    above: str | None = None
    """A mesh of `scene.cell`, or `bin`. The tip is then spread over its surfaces, and `height_mm` is above those."""


class RobotPlacement(Section):
    """Where the robot stands, and how its joints are set."""

    base: Base = Base()
    pose: Literal["random", "tool_down", "three_steps", "recorded"] = "random"
    """`random` draws every joint; `tool_down` draws the tool's pose and solves for the joints. With `three_steps`
    every camera sees a random pose, then the tool down above the first object, then the tool turned by 90 degrees.
    `recorded` takes the joints from the `recording`."""
    recording: Recording | None = None
    gripper_opening: Share | None = None
    """From 0 for closed to 1 for open, with all fingers together. A hand that holds a thing closes on it instead."""
    tool_down: ToolDown = ToolDown(reach_m=Number(constant=0.505, times="robot_size"), height_mm=constant(150))
    """Also says which places count as reachable for the objects."""
    joints_deg: dict[str, Number] = Field(default_factory=dict)
    """Revolute joints by name. The others are uniform within their limits."""
    joints_mm: dict[str, Number] = Field(default_factory=dict)
    """Prismatic joints by name."""

    @property
    def steps(self) -> int:
        """The number of poses that the robot takes in each scene."""
        return 3 if self.pose == "three_steps" else 1

    @property
    def points_down(self) -> bool:
        """Whether the joints are solved for a tool that points down."""
        return self.pose in ("tool_down", "three_steps")

    @model_validator(mode="before")
    @classmethod
    def _recording_sets_the_pose(cls, data: Any) -> Any:
        """Let a file's name stand for the section, and a recording for `pose: recorded`."""
        if not isinstance(data, dict) or not data.get("recording"):
            return data
        if isinstance(data["recording"], str):
            data = data | {"recording": {"file": data["recording"]}}
        return data | {"pose": "recorded"} if data.get("pose", "random") == "random" else data

    @model_validator(mode="after")
    def _recording_fits_pose(self) -> Self:
        if self.pose == "recorded" and not self.recording:
            raise validation_error("needs robot.recording: the CSV file of joint values.", "pose")
        if self.recording and self.pose != "recorded":
            raise validation_error(f"is not used with robot.pose: {self.pose}. Set that to recorded.", "recording")
        return self


class Size(Section):
    """The extent of a built-in shape along each of its axes."""

    stream = "Size"

    x: Positive
    y: Positive
    z: Positive


class Symmetry(Section):
    """Rotations about an axis through the mesh's centroid that leave it looking the same."""

    axis: Literal["x", "y", "z"] = "z"
    order: Annotated[Whole, Field(ge=2, le=360)] | Literal["continuous"]
    """2 for a half turn, 6 for a hexagon, `continuous` for a body of revolution."""

    @property
    def turn(self) -> tuple[int, float]:
        """The axis' index, and the order as a number."""
        order = math.inf if self.order == "continuous" else self.order
        return "xyz".index(self.axis), order


class Thing(Section):
    """An object or a distractor."""

    stream = "Thing"

    shape: Annotated[
        tuple[Annotated[str, name_or_file(*SOLIDS, *LITTER)], ...],
        brackets_optional(str),
        Field(min_length=1),
    ]
    """box, cylinder, sphere, cone, paper, sheet, cable, gravel, a mesh file or a folder. Each copy draws one."""
    class_per_file: bool = False
    """Make each file a class of its own, named by its stem. It is true for a folder unless you say otherwise."""
    different: Annotated[Number, in_range(1, _MAX_COPIES)] | None = None
    """How many different shapes a scene holds. The copies are shared evenly among them."""
    count: Annotated[Number, in_range(0, _MAX_COPIES)] = constant(1)
    """The number of copies in a scene, rounded to a whole number."""
    size_mm: Size | None = None
    """The size of a built-in shape. One distribution in place of x, y and z is drawn for each of them."""
    unit: Unit | tuple[Unit, ...] = "m"
    """The unit of a mesh file's coordinates, unless the file states its own. A list has one for each shape."""
    scale: Positive = constant(1)
    upright: bool = False
    """Stand a mesh with its z axis up, and not in any pose that it can rest in."""
    upright_share: Share = constant(0)
    """The chance that a mesh stands as it was modelled, if that is steady: with z up, or with y up if it is glTF."""
    symmetry: Annotated[tuple[Symmetry, ...], brackets_optional(dict)] = ()
    keypoints_mm: tuple[tuple[float, float, float], ...] | None = None
    """Points to label, in the mesh's frame. By default they are the corners of its bounding box."""
    bop_id: Annotated[tuple[BopId, ...], brackets_optional(str, int)] = ()
    """The object's number in a BOP export, one for each shape. By default a file like obj_000005.ply keeps its own."""
    place: Place

    @model_validator(mode="before")
    @classmethod
    def _files_for_folders(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        expanded = expand_folders(data, SOLIDS + LITTER)
        has_classes = str(expanded.get("class_per_file")).lower() == "true"
        return with_bop_units(expanded) if has_classes else expanded

    @model_validator(mode="before")
    @classmethod
    def _one_size_for_all(cls, data: Any) -> Any:
        size = data.get("size_mm") if isinstance(data, dict) else None
        if size is None or (isinstance(size, dict) and size.keys() & {"x", "y", "z"}):
            return data
        return data | {"size_mm": dict.fromkeys("xyz", size)}

    @model_validator(mode="after")
    def _keys_fit_shapes(self) -> Self:
        built_in = [shape for shape in self.shape if shape in SOLIDS + LITTER]
        if built_in and self.size_mm is None:
            raise validation_error(f"a {built_in[0]} needs a size_mm.")
        if built_in and self.keypoints_mm:
            raise validation_error(
                f"is for meshes. The keypoints of a {built_in[0]} are its box's corners.", "keypoints_mm"
            )
        if self.symmetry and len(built_in) == len(self.shape):
            raise validation_error(f"is for meshes. That of a {built_in[0]} is known.", "symmetry")
        if self.bop_id and len(self.bop_id) != len(self.shape):
            raise validation_error(f"give one number for each of the {len(self.shape)} shapes.", "bop_id")
        if not isinstance(self.unit, str) and len(self.unit) != len(self.shape):
            raise validation_error(f"give one unit, or one for each of the {len(self.shape)} shapes.", "unit")
        if built_in and self.class_per_file:
            raise validation_error(f"is for meshes, and a {built_in[0]} has no file.", "class_per_file")
        for key in ("count", "different"):
            number = getattr(self, key)
            if number is not None and number.times == "object_size":
                raise validation_error("cannot follow object_size, which follows from it.", key, "times")
        return self

    def unit_of(self, shape: int) -> Unit:
        """Return the unit of the shape with this index."""
        return self.unit if isinstance(self.unit, str) else self.unit[shape]

    @property
    def min_copies(self) -> int:
        """The number of copies that every scene holds."""
        return round(self.count.support[0])

    @property
    def max_copies(self) -> int:
        """The largest number of copies that a scene can hold."""
        return round(self.count.support[1])


def copy_names(name: str, thing: Thing) -> list[str]:
    """Return the names of a thing's copies in labels and masks: `block`, `block_2`, `block_3` and so on."""
    return [name if copy == 0 else f"{name}_{copy + 1}" for copy in range(thing.max_copies)]
