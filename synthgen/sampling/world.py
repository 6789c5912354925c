"""A spec with its files loaded: everything that all of its scenes have in common.

A "thing" is an object, which is labelled, or a distractor, which is not. scene.py explains parts and the support.
"Litter" is the distractors that lie flat and collide with nothing: paper, cables and gravel.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.collision import Collider
from synthgen.bodies.decks import Deck
from synthgen.bodies.gripper import Gripper
from synthgen.bodies.ik import IkSeeds
from synthgen.bodies.interior import inner_lines
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.resting import resting_poses
from synthgen.bodies.shape import inverse_extent
from synthgen.bodies.symmetry import AxisSymmetry
from synthgen.bodies.triangle_tree import TriangleTree
from synthgen.geometry.camera import NEAR
from synthgen.sampling.classes import ClassedObject, PartNames
from synthgen.sampling.nominal import NominalArm
from synthgen.sampling.pictures import Pictures
from synthgen.sampling.recording import RecordedJoints
from synthgen.sampling.shape_library import ShapeLibrary
from synthgen.sampling.target_ranges import target_ranges
from synthgen.spec.layout import LITTER, SOLIDS, Thing
from synthgen.spec.model import Spec
from synthgen.spec.values import Number

_REFERENCE_DIAGONAL = 0.1  # Metres, of the objects for which `times: object_size` is 1.
_MIN_OBJECT_SIZE = 0.1  # The cameras of a smaller scene would stand too near for the near plane.

# How an arm can point its tool down over the support. With `own_heading`, it has no joint left to turn the tool.
Pointing = Literal["any_heading", "own_heading", "never"]


def object_size_of(diagonal: np.ndarray | float) -> np.ndarray:
    """Return the factor on numbers with `times: object_size`, for objects with this diagonal in metres."""
    return np.maximum(diagonal / _REFERENCE_DIAGONAL, _MIN_OBJECT_SIZE)


def is_litter(thing: Thing) -> bool:
    """Return whether a thing always lies flat on the support, like paper, and so collides with nothing."""
    return all(shape in LITTER for shape in thing.shape)


@dataclass(frozen=True)
class Part:
    """A rigid piece of a scene: a link, a copy of a thing, or a piece of the room."""

    name: str  # As in masks and labels.
    group: str  # The key of its material, which the copies of a thing share, and so do the robot's links.
    shape: int = -1  # An index into the world's shapes, or -1 if it is drawn for each scene.
    link: int = -1  # An index into the robot's links, or -1 if it is no link.


@dataclass(frozen=True, eq=False)
class ThingModel:
    """One of the entries in a thing's `shape` list."""

    name: str  # A built-in shape, or a file.
    shapes: tuple[int, ...]  # Its variants, as indices into the world's shapes. Only litter has several.
    diagonal: float  # Metres across its bounding box, at its mean size.
    is_upright: bool  # Whether it always stands with its z axis up.
    symmetries: tuple[AxisSymmetry, ...] = ()  # As the spec declares them for a mesh.

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of synthgen's own shapes, which get their size from the spec."""
        return self.name in SOLIDS + LITTER


@dataclass(frozen=True, eq=False)
class Slot:
    """The place in a scene's arrays for one copy of a thing."""

    part: int
    copy: int  # Counts from 0 for each thing.
    thing: Thing
    models: tuple[ThingModel, ...]
    labelled: bool  # True for an object, and false for a distractor.


@dataclass(frozen=True, eq=False)
class World:
    """The robot, shapes and pictures that scenes are made of. `build_world` makes one from a spec."""

    spec: Spec
    arm: Arm  # The robot with its tool, or a jointed object. Without a robot it has nothing to draw or to move.
    robot_size: float  # The arm's length over the spec's reference length. It scales numbers with `times: robot_size`.
    world_from_base: np.ndarray  # (4, 4)
    limits: np.ndarray  # (2, J) the joints' lower and upper limits, narrowed by the spec
    collider: Collider
    starts: IkSeeds  # Initial guesses for inverse kinematics.
    shapes: ShapeLibrary
    shape_centres: np.ndarray  # (S, 3) the centre of each shape's bounds, or its pivot if it has a symmetry
    parts: tuple[Part, ...]  # The robot's links, the things, the cell, the pieces of the room, and last the support.
    slots: tuple[Slot, ...]  # The objects, and then the distractors.
    textures: Pictures
    backgrounds: Pictures
    panoramas: Pictures
    inputs: dict[str, str]  # A digest of each input, for the manifest.
    pointing: Pointing = "any_heading"
    gripper: Gripper | None = None  # If the spec draws its opening, or puts a thing in it.
    recording: RecordedJoints | None = None
    nominal: NominalArm | None = None
    # Release 0.1.0 let a randomizer pass a joint's limits, and ignored the link poses that it wrote. The labels were
    # still true, and a dataset that it began must be finished with the very same randomizer.
    strict_randomizers: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each part. A table's frame and its top share one. Labels and masks go by `part_names`."""
        return tuple(part.name for part in self.parts)

    @cached_property
    def links(self) -> list[int]:
        """The indices, among the robot's links, of those that have meshes. They are the first parts."""
        return [part.link for part in self.parts if part.link >= 0]

    @cached_property
    def tool_parts(self) -> list[int]:
        """The indices of the parts that make up the tool."""
        return [index for index, part in enumerate(self.parts) if part.link in self.arm.tool_links]

    @cached_property
    def room_parts(self) -> list[int]:
        """The indices of the walls, the floor and the support. They surround the rest, and so hide none of it."""
        support = len(self.parts) - 1
        return [index for index, part in enumerate(self.parts) if part.group in ("walls", "floor") or index == support]

    @cached_property
    def scenery_parts(self) -> dict[str, int]:
        """The indices of the cell's meshes and of the bin, by name. They stand still, and count by their real shape."""
        return {name: self.names.index(name) for name in self.spec.scene.scenery}

    @cached_property
    def target_slot(self) -> Slot | None:
        """The object whose pose is the labels' `target`, or None if the target is not an object."""
        return self.slots[0] if self.spec.labels.target.startswith("object") else None

    @cached_property
    def slots_by_thing(self) -> dict[str, list[Slot]]:
        """The copies of each object and distractor that can have any, by its key in the spec."""
        copies: dict[str, list[Slot]] = {}
        for slot in self.slots:
            copies.setdefault(self.parts[slot.part].group, []).append(slot)
        return copies

    @cached_property
    def model_of_shape(self) -> np.ndarray:
        """(S,): for each shape of a thing, the index of its model among that thing's."""
        models = np.zeros(len(self.shapes), int)
        for copies in self.slots_by_thing.values():
            for index, model in enumerate(copies[0].models):
                models[list(model.shapes)] = index
        return models

    @cached_property
    def dropped_slots(self) -> list[Slot]:
        """The copies that get their poses from physics."""
        return [slot for slot in self.slots if slot.thing.place.is_dropped]

    @cached_property
    def held_slot(self) -> Slot | None:
        """The copy that is in the robot's hand."""
        return next((slot for slot in self.slots if slot.thing.place.is_held), None)

    @cached_property
    def part_names(self) -> PartNames:
        """The names and ids of the parts in labels and masks, which can depend on a scene's shapes."""
        classed = []
        for name, copies in self.slots_by_thing.items():
            first = copies[0]
            if first.labelled and first.thing.class_per_file:
                classed.append(ClassedObject(name, [slot.part for slot in copies], first.models[0].shapes[0]))
        return PartNames(self.spec, self.names, classed)

    @property
    def mask_ids(self) -> dict[str, int]:
        """The value in a mask for each name. They start at 1, since 0 is the background."""
        return self.part_names.mask_ids

    @cached_property
    def object_sizes(self) -> np.ndarray:
        """The factor on numbers with `times: object_size` in a scene that holds only one model, for each model."""
        diagonals = [model.diagonal for slot in self.slots if slot.labelled and not slot.copy for model in slot.models]
        return object_size_of(np.array(diagonals or [_REFERENCE_DIAGONAL]))

    @property
    def max_object_size(self) -> float:
        """The largest factor that a scene can put on numbers with `times: object_size`."""
        return float(self.object_sizes.max())

    def size_factor(self, number: Number) -> float:
        """Return the most that a preset's number is multiplied by, as its `times` says."""
        return {None: 1.0, "robot_size": self.robot_size, "object_size": self.max_object_size}[number.times]

    def extremes(self, number: Number) -> np.ndarray:
        """Return the lowest and the highest value that a preset's number has in any scene, in its own unit."""
        factors = self.object_sizes if number.times == "object_size" else self.size_factor(number)
        values = np.outer(number.support, factors).clip(-np.inf if number.at_least is None else number.at_least)
        return np.array([values.min(), values.max()])

    def typical(self, number: Number) -> float:
        """Return about the mean of a preset's number over all scenes, in its own unit."""
        factor = float(self.object_sizes.mean()) if number.times == "object_size" else self.size_factor(number)
        return max(number.mean() * factor, -np.inf if number.at_least is None else number.at_least)

    def name_of(self, slot: Slot) -> str:
        """Return a thing's name in the spec, which all its copies share."""
        return self.parts[slot.part].group

    def resting_poses(self, model: ThingModel) -> tuple[np.ndarray, np.ndarray]:
        """Return the (k, 3, 3) rotations in which a model can rest on the support, and their (k,) probabilities."""
        if model.is_upright:
            return np.eye(3)[None], np.ones(1)
        shape = model.shapes[0]
        if shape not in self._resting_poses:
            self._resting_poses[shape] = resting_poses(self.shapes[shape])
        return self._resting_poses[shape]

    @cached_property
    def _resting_poses(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {}

    @cached_property
    def bounds(self) -> np.ndarray:
        """(S, 2, 3): the lower and upper corner of every shape's bounding box, before it is scaled."""
        return np.array([entry.bounds for entry in self.shapes.entries])

    @cached_property
    def inverse_extents(self) -> np.ndarray:
        """(S, 3): one over the size of those boxes, or zero along an axis on which a shape is flat."""
        return inverse_extent(self.bounds)

    @property
    def part_bounds(self) -> dict[str, list[list[float]]]:
        """The bounds of each link in its own frame. An object's are in its label, since its size varies."""
        return {part.name: self.shapes[part.shape].bounds.tolist() for part in self.parts if part.link >= 0}

    @property
    def tool_frame(self) -> dict[str, Any] | None:
        """The link and transforms that turn joint values into the tool's pose over the support, given only the URDF."""
        if not self.spec.scene.has_robot:
            return None
        link, matrices = tool_frame(self.arm.body, self.world_from_base)
        if self.nominal:
            matrices["base_from_link"] = self.nominal.base_from_link_at_zero
        frame: dict[str, Any] = {"link": link}
        for name, matrix in matrices.items():
            frame[name] = (matrix.round(9) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
        return frame

    @cached_property
    def target_ranges(self) -> dict[str, list[float]]:
        """The lowest and highest that the spec lets each value of the labels' `target` be."""
        return target_ranges(self)

    def triangle_tree(self, shape: int) -> TriangleTree:
        """Return what tests spheres and prisms against one of the scenery's shapes."""
        if shape not in self._triangle_trees:
            self._triangle_trees[shape] = TriangleTree(self.shapes[shape].mesh)
        return self._triangle_trees[shape]

    @cached_property
    def _triangle_trees(self) -> dict[int, TriangleTree]:
        return {}

    @cached_property
    def known_decks(self) -> dict[int, list[Deck]]:
        """The flat surfaces of the scenery's shapes, as far as `on_scenery.decks_of` has been asked for them."""
        return {}

    def inner_lines(self, link: int) -> np.ndarray:
        """Return the (k, 2, 3) ends of lines just below a drawn link's surface, in its frame."""
        return self._inner_lines[link]

    @cached_property
    def _inner_lines(self) -> dict[int, np.ndarray]:
        shapes = {part.link: part.shape for part in self.parts if part.link >= 0}
        return {link: inner_lines(self.shapes[shape], self.outside(shape)) for link, shape in shapes.items()}

    def outside(self, shape: int) -> OuterSurface:
        """Return what to draw and to cast rays at in place of a shape that reaches through a camera's near plane."""
        return self.shapes.outside(shape)

    def cut_parts(self, depths: np.ndarray) -> np.ndarray:
        """Return (..., P): which parts the near plane may cut open, from the (..., P, 8) depths of their corners."""
        is_cut = (depths.min(axis=-1) <= NEAR) & (depths.max(axis=-1) > NEAR)
        is_cut[..., self.room_parts] = False
        return is_cut

    def world_from_link(self, joints: np.ndarray) -> np.ndarray:
        """Return the (..., links, 4, 4) poses of all the robot's links at (..., J) joint values. The tip is last."""
        base_from_link = self.arm.body.forward(joints)
        if np.array_equal(self.world_from_base, np.eye(4)):
            return base_from_link
        return self.world_from_base @ base_from_link
