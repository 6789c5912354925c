"""A spec with its files loaded: everything that all of its scenes have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import Starts
from synthgen.bodies.shape import Shape
from synthgen.sampling.pictures import Pictures
from synthgen.spec.layout import Thing
from synthgen.spec.model import Spec


@dataclass(frozen=True)
class Part:
    """A rigid piece of a scene: a link, a copy of a thing, or a fixture."""

    name: str  # in masks and labels
    group: str  # the key of its material
    shape: int = -1  # -1: drawn for each scene
    link: int = -1


@dataclass(frozen=True, eq=False)
class Model:
    """One of the shapes that a thing can have."""

    name: str  # a built-in shape, or a file
    shapes: tuple[int, ...]  # its variants
    rotations: np.ndarray  # (k, 3, 3) in which it rests
    chances: np.ndarray  # (k,)
    symmetries: tuple[tuple[int, float], ...]  # an axis, and how many turns about it look the same (or inf)


@dataclass(frozen=True, eq=False)
class Slot:
    """The place in a scene's arrays for one copy of a thing."""

    part: int
    copy: int
    thing: Thing
    models: tuple[Model, ...]
    labelled: bool


@dataclass(frozen=True, eq=False)
class World:
    spec: Spec
    arm: Arm
    robot_size: float
    world_from_base: np.ndarray
    limits: np.ndarray  # (2, J) the robot's, narrowed by the spec
    collider: Collider
    starts: Starts
    shapes: tuple[Shape, ...]
    parts: tuple[Part, ...]  # the robot's links, the things, the fixtures, and last the support
    slots: tuple[Slot, ...]
    textures: Pictures
    backgrounds: Pictures
    panoramas: Pictures
    inputs: dict[str, str]  # a digest of each input

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts)

    @cached_property
    def links(self) -> list[int]:
        """The links that are drawn, which are the first parts."""
        return [part.link for part in self.parts if part.link >= 0]

    @cached_property
    def tool_parts(self) -> list[int]:
        return [i for i, part in enumerate(self.parts) if part.link in self.arm.tool_links]

    @cached_property
    def room_parts(self) -> list[int]:
        """The walls, the floor and the support. They surround the rest, and so hide none of it."""
        last = len(self.parts) - 1
        return [i for i, part in enumerate(self.parts) if part.group in ("walls", "floor") or i == last]

    @cached_property
    def mask_ids(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(dict.fromkeys(self.names), 1)}

    @cached_property
    def bounds(self) -> np.ndarray:
        """(S, 2, 3), of every shape."""
        return np.array([shape.bounds for shape in self.shapes])

    def world_from_link(self, joints: np.ndarray) -> np.ndarray:
        poses = self.arm.body.forward(joints)
        return poses if np.array_equal(self.world_from_base, np.eye(4)) else self.world_from_base @ poses
