"""A whole preset, validated and frozen."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from synthgen.errors import InputError
from synthgen.passes.registry import PassName
from synthgen.spec.checks import check_spec
from synthgen.spec.layout import RobotPlacement, Thing
from synthgen.spec.looks import Ambient, Backgrounds, Cycles, Light, Material, Raster, Textures
from synthgen.spec.optics import Camera, Image
from synthgen.spec.piles import Physics
from synthgen.spec.scene_file import Removable, SceneFile
from synthgen.spec.tree import where_typed
from synthgen.spec.values import Section, Whole, brackets_optional, constant

MAX_SCENES = 10**9 - 1  # A scene's index has nine digits in the names of a shard's members.
_KEYS_WITHOUT_COLOR = {"specular", "roughness", "metallic", "relief"}  # Of a material.
MAX_LIGHTS = 4  # The raster engine's shader has room for this many.


class Labels(Section):
    """What is written beside each image."""

    target: Literal["object_in_base", "object_from_tool", "tool_in_image", "parts", "none"]
    """What the task predicts. The object is the first one in `objects`. `parts` are a jointed object's poses."""
    extras: Annotated[tuple[Literal["links", "boxes", "keypoints"], ...], brackets_optional(str)] = ()
    """Heavier fields: an entry for every link, 2D boxes, keypoints with their visibility."""
    passes: Annotated[tuple[PassName, ...], brackets_optional(str)] = ()
    """Rendered whatever --passes says."""


class Spec(Section):
    """A synthgen preset."""

    description: str = ""
    n: Whole = Field(ge=1, le=MAX_SCENES)
    """The number of scenes, unless --n says otherwise."""
    validation_every: Whole = Field(10, ge=0)
    """Every so-manyth scene goes to the validation split. With 0, none does."""
    scene: SceneFile
    """What stands in the world: a shipped scene's name, a scene file, or its contents."""
    image: Image
    labels: Labels
    robot: RobotPlacement = RobotPlacement()
    objects: Annotated[dict[str, Thing], Removable] = Field(default_factory=dict)
    """Labelled things on the support, by name."""
    distractors: Annotated[dict[str, Thing], Removable] = Field(default_factory=dict)
    """Unlabelled things. One that finds no free place is left out, with a warning before the job starts."""
    physics: Physics = Physics()
    camera: Camera
    textures: Textures = Textures()
    materials: Annotated[dict[str, Material], Removable] = Field(default_factory=dict)
    """`default`, and what differs from it for robot, floor, walls, table, mount, a cell's mesh or a thing."""
    lights: Annotated[dict[str, Light], Removable] = Field(min_length=1, max_length=MAX_LIGHTS)
    """By name. In the raster engine only the first casts shadows."""
    ambient: Ambient
    backgrounds: Backgrounds = Backgrounds()
    raster: Raster = Raster()
    cycles: Cycles = Cycles()
    randomizers: Annotated[tuple[str, ...], brackets_optional(str)] = ()
    """`module:function` or `file.py:function`, called on every scene. This runs that code."""

    _typed: Any = PrivateAttr(None)  # The merged YAML, whose keys know where they were typed.
    _request: Any = PrivateAttr(None)  # The preset's file and the overrides that were loaded.
    _preset_files: Any = PrivateAttr(default_factory=dict)  # The shipped files that were read for them.

    @property
    def views(self) -> int:
        """The number of images of each scene: every camera at the first step, then every camera at the next."""
        return self.robot.steps * self.camera.count

    @property
    def uses_gripper(self) -> bool:
        """Whether the fingers move together, to a drawn opening or onto a thing."""
        things = (self.objects | self.distractors).values()
        return self.robot.gripper_opening is not None or any(thing.place.is_held for thing in things)

    def error(self, key: str, message: str) -> InputError:
        """Return an error about the dotted `key` that says where it was typed."""
        path = [int(step) if step.isdigit() else step for step in key.split(".")]
        where = where_typed(self._typed, path)
        return InputError(f"{where}: {key}: {message}" if where else f"{key}: {message}")

    def material(self, name: str) -> Material:
        """Return the default material, with what the preset says about `name` laid over it.

        A mesh of the cell keeps its file's colours, unless the preset gives it others.
        """
        specific = self.materials.get(name, Material())
        changes = {key: getattr(specific, key) for key in specific.model_fields_set}
        is_cell_file = name in self.scene.cell and self.scene.cell[name].shape != "box"
        if is_cell_file and changes.keys() <= _KEYS_WITHOUT_COLOR:
            changes |= {"keep": constant(1), "jitter": constant(0)}
        return self.materials.get("default", Material()).model_copy(update=changes)

    def resolved(self) -> dict[str, Any]:
        """Return the spec as JSON data that loads as the same spec."""
        data = self.model_dump(mode="json")
        data["materials"] = {name: self.material(name).model_dump(mode="json") for name in self.materials}
        return data

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        check_spec(self)
        if self.uses_gripper and "moving_jaws" not in self.scene.tool.model_fields_set:
            tool = self.scene.tool.model_copy(update={"moving_jaws": True})
            vars(self)["scene"] = self.scene.model_copy(update={"tool": tool})  # It is frozen for all but ourselves.
        return self
