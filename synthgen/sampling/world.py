"""A spec with its files loaded: everything that all of its scenes have in common."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synthgen.bodies import symmetry
from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.collision import Collider
from synthgen.bodies.ik import Starts
from synthgen.bodies.outside import Outside
from synthgen.bodies.shape import Shape
from synthgen.bodies.symmetry import Turn
from synthgen.geometry.camera import NEAR
from synthgen.sampling.pictures import Pictures
from synthgen.spec.layout import Thing
from synthgen.spec.model import Spec
from synthgen.spec.values import Number


@dataclass(frozen=True)
class Part:
    """A rigid piece of a scene: a link, a copy of a thing, or a fixture."""

    name: str  # in masks and labels
    group: str  # the key of its material
    shape: int = -1  # -1: drawn for each scene
    link: int = -1


@dataclass(frozen=True, eq=False)
class ThingModel:
    """One of the shapes that a thing can have."""

    name: str  # a built-in shape, or a file
    shapes: tuple[int, ...]  # its variants
    rotations: np.ndarray  # (k, 3, 3) in which it rests
    chances: np.ndarray  # (k,)
    symmetries: tuple[Turn, ...] = ()  # as declared for a mesh


@dataclass(frozen=True, eq=False)
class Slot:
    """The place in a scene's arrays for one copy of a thing."""

    part: int
    copy: int
    thing: Thing
    models: tuple[ThingModel, ...]
    labelled: bool

    @property
    def period(self) -> float:
        """The least turn about the vertical after which it looks the same, whatever its shape and however it lies."""
        size, orders = self.thing.size_mm, []
        square = size is not None and len({*size.x.support, *size.y.support}) == 1 and size.x.times == size.y.times
        for model in self.models:
            solid = symmetry.of_solid(model.name, np.array([2.0 if square else 3.0, 2.0, 1.0]))
            orders += [symmetry.pointer(solid or model.symmetries, up)[1] for up in model.rotations[:, 2]]
        return 2 * np.pi / (math.gcd(*(int(order) for order in orders if np.isfinite(order))) or 1)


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
    middles: np.ndarray  # (S, 3) of each shape: that of its bounds, or its pivot if it has a symmetry
    parts: tuple[Part, ...]  # the robot's links, the things, the fixtures, and last the support
    slots: tuple[Slot, ...]
    textures: Pictures
    backgrounds: Pictures
    panoramas: Pictures
    inputs: dict[str, str]  # a digest of each input
    # Release 0.1.0 let a randomizer pass a joint's limits, and ignored the link poses that it wrote. The labels were
    # still true, and a dataset that it began must be finished with the very same randomizer.
    strict_randomizers: bool = True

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

    @property
    def part_bounds(self) -> dict[str, list[list[float]]]:
        """The bounds of each link in its own frame. An object's are in its label, since its size varies."""
        return {part.name: self.shapes[part.shape].bounds.tolist() for part in self.parts if part.link >= 0}

    @property
    def tool_frame(self) -> dict[str, Any]:
        """What turns joint values into the tool's pose over the support, given the robot's URDF alone."""
        link, matrices = tool_frame(self.arm.body, self.world_from_base)
        return {"link": link} | {name: (value.round(9) + 0.0).tolist() for name, value in matrices.items()}

    @cached_property
    def target_ranges(self) -> dict[str, list[float]]:
        """The lowest and highest that the spec lets each value of the target be."""
        kind = self.spec.labels.target
        if not kind.startswith("object"):
            return {"x": [0.0, 1.0], "y": [0.0, 1.0]} if kind == "tool_in_image" else {}

        def span(number: Number, unit: float) -> np.ndarray:
            return np.array(number.support) * unit * (self.robot_size if number.times else 1)

        place = self.slots[0].thing.place
        disc = span(place.radius_m, 1)[1] * np.array([-1, 1])
        x, y = span(place.x_mm, 1e-3) + disc, span(place.y_mm, 1e-3) + disc
        if (place.around == "tool") != (kind == "object_from_tool"):  # drawn in one frame and told in the other
            far = np.hypot(np.abs(x).max(), np.abs(y).max()) + span(self.spec.robot.tool_down.reach_m, 1)[1]
            x = y = np.array([-far, far])
        return {"x": x.tolist(), "y": y.tolist(), "theta": [0.0, self.slots[0].period]}

    def outside(self, shape: int) -> Outside:
        """What to draw and to cast rays at in place of a shape that reaches through a camera's near plane."""
        if shape not in self._outsides:
            self._outsides[shape] = Outside(self.shapes[shape])
        return self._outsides[shape]

    @cached_property
    def _outsides(self) -> dict[int, Outside]:
        return {}

    def cut_parts(self, depths: np.ndarray) -> np.ndarray:
        """(..., P): the parts that a camera may see into, from the (..., P, 8) depths of their bounds' corners."""
        cut = (depths.min(axis=-1) <= NEAR) & (depths.max(axis=-1) > NEAR)
        cut[..., self.room_parts] = False
        return cut

    def world_from_link(self, joints: np.ndarray) -> np.ndarray:
        poses = self.arm.body.forward(joints)
        return poses if np.array_equal(self.world_from_base, np.eye(4)) else self.world_from_base @ poses
