"""Checks that the sections of a preset agree with one another."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from synthgen.errors import suggest
from synthgen.spec.layout import copy_names
from synthgen.spec.values import validation_error

if TYPE_CHECKING:
    from synthgen.spec.model import Spec

FIXTURES = ("robot", "floor", "walls", "table", "mount")  # What has a material without being an object or distractor.
_MAX_VIEWS = 100  # A view's index has two digits in those names.
_RESERVED_NAMES = {*FIXTURES, "base", "tip", "tool", "links", "default"}


def check_spec(spec: Spec) -> None:
    """Raise a validation error for the first disagreement."""
    _check_counts(spec)
    _check_names(spec)
    _check_places(spec)
    _check_classes(spec)
    _check_without_robot(spec)
    _check_camera_names(spec)
    _check_principal_points(spec)
    _check_materials(spec)
    _check_target(spec)


def _objects_in_every_scene(spec: Spec) -> list[str]:
    return [name for name, thing in spec.objects.items() if thing.min_copies >= 1]


def _check_name(name: str, valid: list[str], *path: str) -> None:
    if name not in valid:
        raise validation_error(f"nothing is called '{name}'. {suggest(name, valid)}", *path)


def _check_counts(spec: Spec) -> None:
    if spec.validation_every == 1:
        raise validation_error("must be 0, or 2 or more.", "validation_every")
    if spec.views > _MAX_VIEWS:
        raise validation_error(f"a scene holds at most {_MAX_VIEWS} views, not {spec.views}.", "camera", "views")


def _check_names(spec: Spec) -> None:
    """Check that the cell's meshes, the objects and the distractors have distinct names."""
    entries: dict[tuple[str, ...], list[str]] = {("scene", "cell", name): [name] for name in spec.scene.cell}
    for section in ("objects", "distractors"):
        for name, thing in getattr(spec, section).items():
            entries[section, name] = copy_names(name, thing)
    taken = _RESERVED_NAMES | {"bin"} if spec.scene.bin else set(_RESERVED_NAMES)
    for path, names in entries.items():
        if not re.fullmatch(r"\w[\w -]*", path[-1]):
            raise validation_error("a name holds letters, digits, spaces, _ and - only.", *path)
        clashes = taken.intersection(names)
        if clashes:
            raise validation_error(f"the name '{min(clashes)}' is taken.", *path)
        taken.update(names)


def _check_places(spec: Spec) -> None:
    """Check that the places of the tool, the objects and the distractors can exist."""
    _check_scenery_name(spec, spec.robot.tool_down.above, "robot", "tool_down", "above")
    held = []
    for section in ("objects", "distractors"):
        for name, thing in getattr(spec, section).items():
            place = thing.place
            _check_scenery_name(spec, place.on, section, name, "place", "on")
            _check_scenery_name(spec, place.into, section, name, "place", "into")
            if place.around == "tool" and spec.robot.pose != "tool_down":
                raise validation_error("needs robot.pose: tool_down.", section, name, "place", "around")
            if not place.is_held:
                continue
            held += copy_names(name, thing)
            if len(held) > 1:
                raise validation_error(f"the hand holds one thing, not {held[0]} and {held[1]}.", section, name)
            if spec.robot.pose == "three_steps" and name == next(iter(spec.objects), None):
                raise validation_error("three_steps moves to this object, so it cannot be held.", section, name)


def _check_scenery_name(spec: Spec, name: str | None, *path: str) -> None:
    if name is None:
        return
    if not spec.scene.scenery:
        raise validation_error(f"nothing is called '{name}'. The scene has no bin, and nothing in scene.cell.", *path)
    _check_name(name, spec.scene.scenery, *path)


def _check_classes(spec: Spec) -> None:
    """Check that the objects' sizes can be known, and that the stems of their files can be the names of classes."""
    owners = {"robot": "the robot"} | {name: f"scene.cell.{name}" for name in spec.scene.cell}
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
        ("robot", "gripper_opening"): spec.robot.gripper_opening is not None,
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
            needs_robot[section, name, "place", "around"] = thing.place.is_held
    for path, is_asked in needs_robot.items():
        if is_asked:
            raise validation_error("needs a robot, and this scene has none. Give one with --robot.", *path)


def _check_camera_names(spec: Spec) -> None:
    """Check that whatever the camera aims at, or must see, is there in every scene."""
    camera = spec.camera
    objects = _objects_in_every_scene(spec)
    points = ["base", "tip", "robot", *objects, *spec.scene.scenery]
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
    width = spec.image.width
    height = spec.image.height
    for path, camera in spec.camera.known_lenses.items():
        cx = camera.K[0][2]
        cy = camera.K[1][2]
        if not (0 < cx < width and 0 < cy < height):
            message = (
                f"its centre ({cx:g}, {cy:g}) is outside an image of {width} x {height}. "
                "Set image.width and image.height to the size that K is for."
            )
            raise validation_error(message, "camera", *path, "K")


def _check_materials(spec: Spec) -> None:
    for name in spec.materials:
        _check_name(
            name, ["default", *FIXTURES, *spec.scene.scenery, *spec.objects, *spec.distractors], "materials", name
        )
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
    if is_jointed_object and (spec.robot.pose != "random" or target == "tool_in_image" or spec.uses_gripper):
        message = "an object has no tool to pose or to find. Start from the preset jointed."
        raise validation_error(message, "scene", "robot", "kind")
    if target == "parts" and not is_jointed_object:
        raise validation_error("needs scene.robot.kind: object.", "labels", "target")
