"""A spec with its files loaded: everything that all of its scenes have in common.

A "thing" is an object, which is labelled, or a distractor, which is not. scene.py explains parts and the support.
"Litter" is the distractors that lie flat and collide with nothing: paper, cables and gravel.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from synthgen.bodies import symmetry
from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import IkSeeds
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import Shape
from synthgen.bodies.symmetry import AxisSymmetry
from synthgen.geometry.camera import NEAR
from synthgen.sampling.draws import size_factor
from synthgen.sampling.pictures import Pictures
from synthgen.spec.layout import LITTER, SOLIDS, Thing
from synthgen.spec.model import Spec
from synthgen.spec.values import Number

# Sizes that stand for any built-in solid with, or without, equal sides along x and y. Only that decides its symmetry.
_SQUARE_SIZE = np.array([2.0, 2.0, 1.0])
_OBLONG_SIZE = np.array([3.0, 2.0, 1.0])

# How an arm can point its tool down over the support. With `own_heading`, it has no joint left to turn the tool.
Pointing = Literal["any_heading", "own_heading", "never"]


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
    rest_rotations: np.ndarray  # (k, 3, 3) in which it can rest on the support
    rest_probabilities: np.ndarray  # (k,)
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

    @property
    def period(self) -> float:
        """The smallest turn about the vertical, in radians, after which it looks the same in any shape and pose."""
        size = _SQUARE_SIZE if self._is_always_square() else _OBLONG_SIZE
        orders = []
        for model in self.models:
            symmetries = symmetry.of_solid(model.name, size) or model.symmetries
            for up in model.rest_rotations[:, 2]:
                _, order = symmetry.heading_axis_and_order(symmetries, up)
                if np.isfinite(order):
                    orders.append(int(order))
        return 2 * np.pi / (math.gcd(*orders) or 1)

    def _is_always_square(self) -> bool:
        size = self.thing.size_mm
        if size is None:
            return False
        has_one_length = len({*size.x.support, *size.y.support}) == 1
        return has_one_length and size.x.times == size.y.times


@dataclass(frozen=True, eq=False)
class World:
    """The robot, shapes and pictures that scenes are made of. `build_world` makes one from a spec."""

    spec: Spec
    arm: Arm  # The robot with its tool, or a jointed object.
    robot_size: float  # The arm's length over the spec's reference length. It scales numbers with `times: robot_size`.
    world_from_base: np.ndarray  # (4, 4)
    limits: np.ndarray  # (2, J) the joints' lower and upper limits, narrowed by the spec
    collider: Collider
    starts: IkSeeds  # Initial guesses for inverse kinematics.
    shapes: tuple[Shape, ...]
    shape_centres: np.ndarray  # (S, 3) the centre of each shape's bounds, or its pivot if it has a symmetry
    parts: tuple[Part, ...]  # The robot's links, the things, the pieces of the room, and last the support.
    slots: tuple[Slot, ...]  # The objects, and then the distractors.
    textures: Pictures
    backgrounds: Pictures
    panoramas: Pictures
    inputs: dict[str, str]  # A digest of each input, for the manifest.
    pointing: Pointing = "any_heading"
    # Release 0.1.0 let a randomizer pass a joint's limits, and ignored the link poses that it wrote. The labels were
    # still true, and a dataset that it began must be finished with the very same randomizer.
    strict_randomizers: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each part. A table's frame and its top share one."""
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
    def target_slot(self) -> Slot | None:
        """The object whose pose is the labels' `target`, or None if the target is not an object."""
        return self.slots[0] if self.spec.labels.target.startswith("object") else None

    @cached_property
    def mask_ids(self) -> dict[str, int]:
        """The value in a mask for each part's name. They start at 1, since 0 is the background."""
        return {name: number for number, name in enumerate(dict.fromkeys(self.names), 1)}

    @cached_property
    def bounds(self) -> np.ndarray:
        """(S, 2, 3): the lower and upper corner of every shape's bounding box, before it is scaled."""
        return np.array([shape.bounds for shape in self.shapes])

    @property
    def part_bounds(self) -> dict[str, list[list[float]]]:
        """The bounds of each link in its own frame. An object's are in its label, since its size varies."""
        return {part.name: self.shapes[part.shape].bounds.tolist() for part in self.parts if part.link >= 0}

    @property
    def tool_frame(self) -> dict[str, Any]:
        """The link and transforms that turn joint values into the tool's pose over the support, given only the URDF."""
        link, matrices = tool_frame(self.arm.body, self.world_from_base)
        frame: dict[str, Any] = {"link": link}
        for name, matrix in matrices.items():
            frame[name] = (matrix.round(9) + 0.0).tolist()  # Adding zero turns -0.0 into 0.0.
        return frame

    @cached_property
    def target_ranges(self) -> dict[str, list[float]]:
        """The lowest and highest that the spec lets each value of the labels' `target` be."""
        kind = self.spec.labels.target
        if kind == "tool_in_image":
            return {"x": [0.0, 1.0], "y": [0.0, 1.0]}
        if self.target_slot is None:
            return {}

        def range_in_metres(number: Number, unit: float = 1.0) -> np.ndarray:
            return np.array(number.support) * unit * size_factor(number, self.robot_size)

        place = self.target_slot.thing.place
        _, max_radius = range_in_metres(place.radius_m)
        disc = np.array([-max_radius, max_radius])
        x = range_in_metres(place.x_mm, 1e-3) + disc
        y = range_in_metres(place.y_mm, 1e-3) + disc
        is_drawn_around_tool = place.around == "tool"
        is_labelled_from_tool = kind == "object_from_tool"
        if is_drawn_around_tool != is_labelled_from_tool:
            # The two frames may be turned any way, and lie as far apart as the tool reaches.
            _, max_reach = range_in_metres(self.spec.robot.tool_down.reach_m)
            max_distance = np.hypot(np.abs(x).max(), np.abs(y).max()) + max_reach
            x = y = np.array([-max_distance, max_distance])
        return {"x": x.tolist(), "y": y.tolist(), "theta": [0.0, self.target_slot.period]}

    def outside(self, shape: int) -> OuterSurface:
        """Return what to draw and to cast rays at in place of a shape that reaches through a camera's near plane."""
        if shape not in self._outsides:
            self._outsides[shape] = OuterSurface(self.shapes[shape])
        return self._outsides[shape]

    @cached_property
    def _outsides(self) -> dict[int, OuterSurface]:
        return {}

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
