"""A whole preset, validated and frozen."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from synthgen.errors import InputError, suggest
from synthgen.passes.registry import PassName
from synthgen.spec.layout import RobotPlacement, Thing
from synthgen.spec.looks import Ambient, Backgrounds, Cycles, Light, Material, Raster, Textures
from synthgen.spec.optics import Camera, Image
from synthgen.spec.piles import Physics
from synthgen.spec.scene_file import SceneFile
from synthgen.spec.tree import where_typed
from synthgen.spec.values import Section, Whole, brackets_optional, validation_error

FIXTURES = ("robot", "floor", "walls", "table", "mount")  # What has a material without being an object or distractor.
MAX_SCENES = 10**9 - 1  # A scene's index has nine digits in the names of a shard's members.
MAX_LIGHTS = 4  # The raster engine's shader has room for this many.
_MAX_VIEWS = 100  # A view's index has two digits in those names.
_RESERVED_NAMES = {*FIXTURES, "base", "tip", "tool", "links", "default"}


def _without_nulls(entries: Any) -> Any:
    """Drop the entries that are null. This is how `name: null` takes away an entry that the extended preset has."""
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return {} if entries is None else entries


Removable = BeforeValidator(_without_nulls)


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
    """`default`, and what differs from it for robot, floor, walls, table, mount or a thing's name."""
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

    def error(self, key: str, message: str) -> InputError:
        """Return an error about the dotted `key` that says where it was typed."""
        path = [int(step) if step.isdigit() else step for step in key.split(".")]
        where = where_typed(self._typed, path)
        return InputError(f"{where}: {key}: {message}" if where else f"{key}: {message}")

    def material(self, name: str) -> Material:
        """Return the default material, with what the preset says about `name` laid over it."""
        specific = self.materials.get(name, Material())
        changes = {key: getattr(specific, key) for key in specific.model_fields_set}
        return self.materials.get("default", Material()).model_copy(update=changes)

    def resolved(self) -> dict[str, Any]:
        """Return the spec as JSON data that loads as the same spec."""
        data = self.model_dump(mode="json")
        data["materials"] = {name: self.material(name).model_dump(mode="json") for name in self.materials}
        return data

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        _check_counts(self)
        _check_things(self)
        _check_classes(self)
        _check_without_robot(self)
        _check_camera_names(self)
        _check_principal_points(self)
        _check_materials(self)
        _check_target(self)
        return self


def copy_names(name: str, thing: Thing) -> list[str]:
    """Return the names of a thing's copies in labels and masks: `block`, `block_2`, `block_3` and so on."""
    return [name if copy == 0 else f"{name}_{copy + 1}" for copy in range(thing.max_copies)]


def _objects_in_every_scene(spec: Spec) -> list[str]:
    return [name for name, thing in spec.objects.items() if thing.min_copies >= 1]


def _scenery(spec: Spec) -> list[str]:
    """Return the names of what only some scenes have standing in them."""
    return ["bin"] if spec.scene.bin else []


def _check_name(name: str, valid: list[str], *path: str) -> None:
    if name not in valid:
        raise validation_error(f"nothing is called '{name}'. {suggest(name, valid)}", *path)


def _check_counts(spec: Spec) -> None:
    if spec.validation_every == 1:
        raise validation_error("must be 0, or 2 or more.", "validation_every")
    if spec.views > _MAX_VIEWS:
        raise validation_error(f"a scene holds at most {_MAX_VIEWS} views, not {spec.views}.", "camera", "views")


def _check_things(spec: Spec) -> None:
    """Check that the objects and distractors have distinct names, and places that can exist."""
    taken = _RESERVED_NAMES | set(_scenery(spec))
    for section, things in (("objects", spec.objects), ("distractors", spec.distractors)):
        for name, thing in things.items():
            if not re.fullmatch(r"\w[\w -]*", name):
                raise validation_error("a name holds letters, digits, spaces, _ and - only.", section, name)
            names = copy_names(name, thing)
            clashes = taken.intersection(names)
            if clashes:
                raise validation_error(f"the name '{min(clashes)}' is taken.", section, name)
            taken.update(names)
            if thing.place.around == "tool" and spec.robot.pose != "tool_down":
                raise validation_error("needs robot.pose: tool_down.", section, name, "place", "around")


def _check_classes(spec: Spec) -> None:
    """Check that the objects' sizes can be known, and that the stems of their files can be the names of classes."""
    owners = {"robot": "the robot"}
    for name, thing in spec.objects.items():
        sizes = [thing.scale, *(vars(thing.size_mm).values() if thing.size_mm else ())]
        if any(size.times == "object_size" for size in sizes):
            raise validation_error("its size cannot follow object_size, which follows from it.", "objects", name)
        if not thing.class_per_file:
            owners |= dict.fromkeys(copy_names(name, thing), f"objects.{name}")
    for name, thing in spec.objects.items():
        for file in thing.shape if thing.class_per_file else ():
            stem = Path(file).stem
            if owners.get(stem) == file:
                raise validation_error(f"{file} is given twice.", "objects", name, "shape")
            if stem in owners:
                message = f"{owners[stem]} and {file} would both be called '{stem}'. Rename one, or leave it out."
                raise validation_error(message, "objects", name, "shape")
            owners[stem] = file


def _check_without_robot(spec: Spec) -> None:
    """Check that a scene without a robot asks nothing of one."""
    if spec.scene.has_robot:
        return
    camera = spec.camera
    robot_names = {"tip", "tool", "robot", "links"}
    needs_robot = {
        ("robot", "pose"): spec.robot.pose != "random",
        ("robot", "joints_deg"): bool(spec.robot.joints_deg),
        ("robot", "joints_mm"): bool(spec.robot.joints_mm),
        ("labels", "target"): spec.labels.target not in ("none", "object_in_base"),
        ("labels", "extras"): "links" in spec.labels.extras,
        ("scene", "robot", "mount"): spec.scene.robot.mount.kind != "floor",
        ("scene", "robot", "tool_link"): spec.scene.robot.tool_link is not None,
        ("scene", "tool", "model"): spec.scene.tool.model not in ("auto", "none"),
        ("camera", "aim", "at"): camera.aim.at in robot_names,
        ("camera", "keep", "in_frame"): not robot_names.isdisjoint(camera.keep.in_frame),
        ("camera", "keep", "visible"): not robot_names.isdisjoint(camera.keep.visible),
    }
    for section in ("objects", "distractors"):
        for name, thing in getattr(spec, section).items():
            needs_robot[section, name, "place", "reachable"] = thing.place.reachable
    for path, is_asked in needs_robot.items():
        if is_asked:
            raise validation_error("needs a robot, and this scene has none. Give one with --robot.", *path)


def _check_camera_names(spec: Spec) -> None:
    """Check that whatever the camera aims at, or must see, is there in every scene."""
    camera = spec.camera
    objects = _objects_in_every_scene(spec)
    points = ["base", "tip", "robot", *objects, *_scenery(spec)]
    if spec.objects:
        points.append("objects")
    _check_name(camera.aim.at, points, "camera", "aim", "at")
    if camera.fan and camera.fan.toward:
        _check_name(camera.fan.toward, objects, "camera", "fan", "toward")
    if spec.robot.pose == "three_steps" and spec.labels.target != "object_in_base":
        raise validation_error("three_steps needs labels.target: object_in_base.", "robot", "pose")
    for name in camera.keep.in_frame:
        _check_name(name, points, "camera", "keep", "in_frame")
    for name in camera.keep.visible:
        _check_name(name, ["tool", "robot", "links", *objects], "camera", "keep", "visible")


def _check_principal_points(spec: Spec) -> None:
    width, height = spec.image.width, spec.image.height
    for path, camera in spec.camera.known_lenses.items():
        cx, cy = camera.K[0][2], camera.K[1][2]
        if not (0 < cx < width and 0 < cy < height):
            message = (
                f"its centre ({cx:g}, {cy:g}) is outside an image of {width} x {height}. "
                "Set image.width and image.height to the size that K is for."
            )
            raise validation_error(message, "camera", *path, "K")


def _check_materials(spec: Spec) -> None:
    for name in spec.materials:
        _check_name(name, ["default", *FIXTURES, *_scenery(spec), *spec.objects, *spec.distractors], "materials", name)
        material = spec.material(name)
        _, max_keep = material.keep.support
        _, max_jitter = material.jitter.support
        if max_keep + max_jitter > 1 + 1e-9:
            raise validation_error("keep and jitter add up to more than 1.", "materials", name)


def _check_target(spec: Spec) -> None:
    """Check that the scene holds what the labels are about."""
    target = spec.labels.target
    first_object = next(iter(spec.objects), None)
    is_jointed_object = spec.scene.robot.kind == "object"
    if target.startswith("object") and first_object not in _objects_in_every_scene(spec):
        raise validation_error("needs a first entry in `objects` whose count is at least 1.", "labels", "target")
    if target.startswith("object") and spec.objects[str(first_object)].class_per_file:
        message = "the target is one class. Set class_per_file: false, or labels.target: none."
        raise validation_error(message, "objects", str(first_object))
    if target == "object_from_tool" and spec.robot.pose != "tool_down":
        raise validation_error("needs robot.pose: tool_down.", "labels", "target")
    if is_jointed_object and (spec.robot.pose != "random" or target == "tool_in_image"):
        message = "an object has no tool to pose or to find. Start from the preset jointed."
        raise validation_error(message, "scene", "robot", "kind")
    if target == "parts" and not is_jointed_object:
        raise validation_error("needs scene.robot.kind: object.", "labels", "target")
