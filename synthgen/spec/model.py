"""A whole preset, validated and frozen."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from synthgen.errors import InputError, suggest
from synthgen.spec.layout import RobotPlacement, Thing
from synthgen.spec.looks import Ambient, Backgrounds, Cycles, Light, Material, Raster, Textures
from synthgen.spec.optics import Camera, Image
from synthgen.spec.passes import Pass
from synthgen.spec.scene_file import SceneFile
from synthgen.spec.tree import locate
from synthgen.spec.values import Section, Whole, listed, problem

FIXTURES = ("robot", "floor", "walls", "table", "mount")
MOST_SCENES = 10**9 - 1  # a scene's index has nine digits in a member's name
MOST_LIGHTS = 4


def _without_nulls(entries: Any) -> Any:
    """`name: null` takes away an entry that the extended preset has."""
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


Removable = BeforeValidator(_without_nulls)


class Labels(Section):
    target: Literal["object_in_base", "object_from_tool", "tool_in_image", "parts", "none"]
    """What the task predicts. The object is the first one in `objects`. `parts` are a jointed object's poses."""
    extras: Annotated[tuple[Literal["links", "boxes", "keypoints"], ...], BeforeValidator(listed)] = ()
    """Heavier fields: an entry for every link, 2D boxes, keypoints with their visibility."""
    passes: Annotated[tuple[Pass, ...], BeforeValidator(listed)] = ()
    """Rendered whatever --passes says."""


class Spec(Section):
    """A synthgen preset."""

    description: str = ""
    n: Whole = Field(ge=1, le=MOST_SCENES)
    """The number of scenes, unless --n says otherwise."""
    validation_every: Whole = Field(10, ge=0)
    """Every so-manyth scene goes to the validation split. With 0, none does."""
    scene: SceneFile
    """What stands in the world: a shipped scene's name, a scene file, or its contents."""
    image: Image
    labels: Labels
    robot: RobotPlacement
    objects: Annotated[dict[str, Thing], Removable] = Field(default_factory=dict)
    """Labelled things on the support, by name."""
    distractors: Annotated[dict[str, Thing], Removable] = Field(default_factory=dict)
    """Unlabelled things. One that finds no free place is left out, with a warning before the job starts."""
    camera: Camera
    textures: Textures = Textures()
    materials: Annotated[dict[str, Material], Removable] = Field(default_factory=dict)
    """`default`, and what differs from it for robot, floor, walls, table, mount or a thing's name."""
    lights: Annotated[dict[str, Light], Removable] = Field(min_length=1, max_length=MOST_LIGHTS)
    """By name. In the raster engine only the first casts shadows."""
    ambient: Ambient
    backgrounds: Backgrounds = Backgrounds()
    raster: Raster = Raster()
    cycles: Cycles = Cycles()
    randomizers: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    """`module:function` or `file.py:function`, called on every scene. This runs that code."""

    _typed: Any = PrivateAttr(None)  # the merged YAML, whose keys know where they were typed
    _request: Any = PrivateAttr(None)  # the preset's file and the overrides that were loaded
    _preset_files: Any = PrivateAttr(default_factory=dict)  # the shipped files that were read for them

    @property
    def views(self) -> int:
        """Images of each scene: every camera at the first step, then every camera at the next."""
        return self.robot.steps * self.camera.count

    def error(self, key: str, message: str) -> InputError:
        """An error about the dotted `key` that says where it was typed."""
        where = locate(self._typed, [int(step) if step.isdigit() else step for step in key.split(".")])
        return InputError(f"{where}: {key}: {message}" if where else f"{key}: {message}")

    def material(self, name: str) -> Material:
        """The default material, with what the preset says about `name` laid over it."""
        own = self.materials.get(name, Material())
        changes = {key: getattr(own, key) for key in own.model_fields_set}
        return self.materials.get("default", Material()).model_copy(update=changes)

    def resolved(self) -> dict[str, Any]:
        """The spec as JSON data that loads as the same spec."""
        data = self.model_dump(mode="json")
        data["materials"] = {name: self.material(name).model_dump(mode="json") for name in self.materials}
        return data

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if self.validation_every == 1:
            raise problem("must be 0, or 2 or more.", "validation_every")
        if self.views > 100:  # a view's index has two digits
            raise problem(f"a scene holds at most 100 views, not {self.views}.", "camera", "views")
        taken = {*FIXTURES, "base", "tip", "tool", "links", "default"}
        for section in ("objects", "distractors"):
            for name, thing in getattr(self, section).items():
                if not re.fullmatch(r"\w[\w -]*", name):
                    raise problem("a name holds letters, digits, spaces, _ and - only.", section, name)
                if clash := taken.intersection(copy_names(name, thing)):
                    raise problem(f"the name '{min(clash)}' is taken.", section, name)
                taken.update(copy_names(name, thing))
                if thing.place.around == "tool" and self.robot.pose != "tool_down":
                    raise problem("needs robot.pose: tool_down.", section, name, "place", "around")
        return self

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        def check(name: str, valid: list[str], *key: str) -> None:
            if name not in valid:
                raise problem(f"nothing is called '{name}'. {suggest(name, valid)}", *key)

        always = [name for name, thing in self.objects.items() if round(thing.count.support[0]) >= 1]
        check(self.camera.aim.at, ["base", "tip", "robot", *always], "camera", "aim", "at")
        if self.camera.fan and self.camera.fan.toward:
            check(self.camera.fan.toward, always, "camera", "fan", "toward")
        if self.robot.pose == "three_steps" and self.labels.target != "object_in_base":
            raise problem("three_steps needs labels.target: object_in_base.", "robot", "pose")
        for name in self.camera.keep.in_frame:
            check(name, ["base", "tip", "robot", *always], "camera", "keep", "in_frame")
        for name in self.camera.keep.visible:
            check(name, ["tool", "robot", "links", *always], "camera", "keep", "visible")
        for i, camera in enumerate(self.camera.calibrated):
            cx, cy, image = camera.K[0][2], camera.K[1][2], self.image
            if not (0 < cx < image.width and 0 < cy < image.height):
                size = f"{image.width} x {image.height}. Set image.width and image.height to the size that K is for."
                raise problem(
                    f"its centre ({cx:g}, {cy:g}) is outside an image of {size}", "camera", "calibrated", i, "K"
                )
        for name in self.materials:
            check(name, ["default", *FIXTURES, *self.objects, *self.distractors], "materials", name)
            material = self.material(name)
            if material.keep.support[1] + material.jitter.support[1] > 1 + 1e-9:
                raise problem("keep and jitter add up to more than 1.", "materials", name)
        if self.labels.target.startswith("object") and next(iter(self.objects), None) not in always:
            raise problem("needs a first entry in `objects` whose count is at least 1.", "labels", "target")
        if self.labels.target == "object_from_tool" and self.robot.pose != "tool_down":
            raise problem("needs robot.pose: tool_down.", "labels", "target")
        if self.scene.robot.kind == "object" and (self.robot.pose != "random" or self.labels.target == "tool_in_image"):
            raise problem(
                "an object has no tool to pose or to find. Start from the preset jointed.", "scene", "robot", "kind"
            )
        if self.labels.target == "parts" and self.scene.robot.kind != "object":
            raise problem("needs scene.robot.kind: object.", "labels", "target")
        return self


def copy_names(name: str, thing: Thing) -> list[str]:
    """The names of a thing's copies in labels and masks: `block`, `block_2`, `block_3`..."""
    return [name if copy == 0 else f"{name}_{copy + 1}" for copy in range(thing.most)]
