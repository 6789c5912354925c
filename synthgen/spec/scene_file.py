"""The scene file: what stands in the world."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from synthgen.spec.cell import CellMesh, Unit
from synthgen.spec.piles import Bin
from synthgen.spec.values import Folder, Number, Positive, Section, constant, in_range, name_or_file, validation_error

SHIPPED_OBJECTS = ("laptop", "cabinet", "cupboard", "train")  # The jointed objects that are shipped.
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}  # In one of each unit.


def _without_nulls(entries: Any) -> Any:
    """Drop the entries that are null. This is how `name: null` takes away an entry that the extended preset has."""
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


Removable = BeforeValidator(_without_nulls)


class Room(Section):
    """The floor, the walls and the ceiling."""

    stream = "Room"

    size_m: Annotated[Number, in_range(1, 100)]
    """The side of the square floor."""
    height_m: Annotated[Number, in_range(1, 100)]


class Table(Section):
    """A table that carries the robot and the objects. Its top is the support."""

    stream = "Table"

    length_m: Positive
    width_m: Positive
    height_m: Annotated[Number, in_range(0.1, 5)]
    x_m: Number = constant(0)
    """The middle of the top, from the robot's base."""
    y_m: Number = constant(0)
    heading_deg: Number = constant(0)


class Mount(Section):
    """What the robot's base is fixed to."""

    kind: Literal["floor", "pedestal", "wall", "cell"] = "floor"
    """`floor` is the table's top where there is a table. From a wall, the base's z axis is level. With `cell`, nothing
    is drawn below the base, since it stands on a mesh of `scene.cell`."""
    height_m: float = Field(0.0, ge=0, le=10)
    """The height of the base above the support."""

    @model_validator(mode="after")
    def _height_fits_kind(self) -> Self:
        if (self.kind == "floor") != (self.height_m == 0):
            raise validation_error("a pedestal, wall or cell needs a height_m above zero, and the floor takes none.")
        return self

    @property
    def is_drawn(self) -> bool:
        """Whether scenes have a part called `mount`."""
        return self.kind in ("pedestal", "wall")


class Robot(Section):
    """The robot arm, or the jointed object that takes its place."""

    model: Annotated[str, name_or_file("irb120", "irb120worn", *SHIPPED_OBJECTS, "none")]
    """`irb120`, `irb120worn`, `laptop`, `cabinet`, `cupboard`, `train`, a URDF, xacro or MJCF file, or `none`."""
    nominal: Annotated[str, name_or_file("irb120")] | None = None
    """For a test set: the model that the controller and the networks take the robot for, while `model` is drawn."""
    kind: Literal["arm", "object"] = "arm"
    """An `object` has no tool. Its links that are fixed to one another become one part."""
    packages: dict[str, Folder] = Field(default_factory=dict)
    """Folders for the ROS packages that do not lie in or beside a folder above the model."""
    xacro_args: dict[str, str] = Field(default_factory=dict)
    gltf_y_up: bool = False
    """Turn a URDF's glTF meshes from y up to z up, as Drake and newer RViz do."""
    skip_missing_meshes: bool = False
    """Leave out, with a warning, a URDF's visuals whose mesh files cannot be found."""
    tool_link: str | None = None
    """The link that carries the tool. By default it is found at the end of the arm."""
    approach: Literal["auto", "x", "y", "z", "-x", "-y", "-z"] = "auto"
    """The axis of the tool link that points at the work. `auto` finds it from the shape of the arm's end."""
    mount: Mount = Mount()
    reference_length_m: float = Field(1.004, gt=0)
    """The arm's length from joint to joint, or the object's diagonal, at which `times: robot_size` is 1."""


class Tool(Section):
    """What is mounted at the end of the arm."""

    model: Annotated[str, name_or_file("auto", "clamp", "clampworn", "none")] = "auto"
    """`clamp`, `clampworn`, `none`, or a URDF, xacro, MJCF or mesh file. `auto` is the clamp, unless the robot has a
    gripper."""
    unit: Unit = "m"
    """The unit of a mesh file's coordinates, unless the file states its own."""
    tip_mm: tuple[float, float, float] | None = None
    """The point between the fingertips, from where the tool is mounted. By default the far end."""
    moving_jaws: bool = False
    """Give the built-in clamp a joint that closes it. It is true where a preset draws the opening or holds a thing."""


class SceneFile(Section):
    """What stands in the world."""

    room: Room
    table: Table | None = None
    robot: Robot = Robot(model="none")
    """Without one, `base` is the support."""
    tool: Tool = Tool()
    bin: Bin | None = None
    cell: Annotated[dict[str, CellMesh], Removable] = Field(default_factory=dict)
    """Meshes and boxes that stand still, by name. Things lie on and in them, and the arm avoids them."""

    @property
    def scenery(self) -> list[str]:
        """The names of the cell's meshes, and `bin` if there is one."""
        return [*self.cell, "bin"] if self.bin else [*self.cell]

    @property
    def has_robot(self) -> bool:
        """Whether there is a robot, or a jointed object in its place."""
        return self.robot.model != "none"

    @model_validator(mode="after")
    def _object_has_no_tool(self) -> Self:
        asks_for_tool = self.robot.tool_link or self.tool.model not in ("auto", "none")
        if self.robot.kind == "object" and asks_for_tool:
            raise validation_error(
                "an object carries no tool. Leave out scene.tool and the tool link.", "robot", "kind"
            )
        return self
