"""Puts a thing in the robot's hand, and closes the fingers on it.

The thing is held as if it had been picked from above where it lay, across its narrowest side. A tool without moving
fingers takes it as far in as it goes, which for a suction cup is against its face. Poses are in the tool's frame.
"""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry import outlines
from synthgen.geometry.transforms import (
    X,
    Z,
    bearing,
    rigid_transform,
    rotation_about,
)
from synthgen.sampling.closing import MAX_PLAY, MIN_PLAY, HeldThing, close_fingers, push_in
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import Arrays
from synthgen.sampling.things import draw_position, draw_resting_rotation, rotated_bounds, rotated_outline
from synthgen.sampling.world import Slot, World

_HELD_SHARE_OF_THING = 0.6  # Of its height, at most, that lies between the fingers.
_HELD_SHARE_OF_HAND = 0.5  # Of its depth, at most.
_ANGLES = np.radians(np.arange(180))  # Across which a thing's width is measured.
_WIDTH_TOLERANCE = 1.005  # Any side that is this nearly the narrowest may be gripped, so that a disc turns freely.


@dataclass
class Grasps(Arrays):
    """The thing in the hand, in each of n scenes."""

    is_held: np.ndarray  # (n,) false where the hand is empty
    opening: np.ndarray  # (n,) from 0 for closed to 1
    tip_from_part: np.ndarray  # (n, 4, 4)
    tip_from_box: np.ndarray  # (n, 4, 4) of a box around it
    half_size: np.ndarray  # (n, 3) of that box
    outline: np.ndarray  # (n, SIDES) of its hull in that box's frame

    @classmethod
    def empty(cls, opening: np.ndarray) -> "Grasps":
        """Return hands that hold nothing, at (n,) openings."""
        count = len(opening)
        return cls(
            is_held=np.zeros(count, bool),
            opening=opening,
            tip_from_part=np.tile(np.eye(4), (count, 1, 1)),
            tip_from_box=np.tile(np.eye(4), (count, 1, 1)),
            half_size=np.zeros((count, 3)),
            outline=np.zeros((count, outlines.SIDES)),
        )


def draw_grasps(
    world: World, slot: Slot, shape: np.ndarray, scale: np.ndarray, draws: Draws, candidates: Candidates
) -> Grasps:
    """Draw a grasp of each candidate's thing. Rejects those that the hand cannot hold, and returns the others."""
    gripper = world.gripper
    assert gripper
    name = world.name_of(slot)
    place = slot.thing.place
    rotation = rotation_about(X, np.pi) @ draw_resting_rotation(world, slot, world.model_of_shape[shape], draws)
    turn = bearing(gripper.axis) - _draw_narrowest_angle(world, shape, scale, rotation, draws)
    rotation = rotation_about(Z, turn + draws.get(place, "heading_deg")) @ rotation

    low, high = rotated_bounds(world, shape, scale, rotation)
    centre = (low + high) / 2
    half_size = (high - low) / 2
    inserted = np.minimum(_HELD_SHARE_OF_THING * 2 * half_size[:, 2], _HELD_SHARE_OF_HAND * gripper.depth)
    further_out = draws.get(place, "z_mm")
    position = draw_position(place, draws, None) - centre
    position[:, 2] += gripper.front - inserted + half_size[:, 2] + further_out
    thing = HeldThing(world, shape, scale, rigid_transform(rotation, position))

    if gripper.fingers.joints:
        opening, play = close_fingers(gripper, thing)
        faults = {
            f"{name} is too wide for the open gripper": play < MIN_PLAY,
            f"the fingers close beside {name}, or cannot close so far": play > MAX_PLAY,
        }
    else:
        opening = np.zeros(len(shape))
        faults = {f"{name} does not touch the tool": ~push_in(gripper, thing)}
        thing.tip_from_part[:, 2, 3] += further_out
    faults[f"{name} goes through the hand"] = thing.is_cut(gripper, opening)
    kept = candidates.reject_each(faults)

    grasps = Grasps(
        is_held=np.ones(len(shape), bool),
        opening=opening,
        tip_from_part=thing.tip_from_part,
        tip_from_box=rigid_transform(None, thing.tip_from_part[:, :3, 3] + centre),
        half_size=half_size,
        outline=rotated_outline(world, shape, scale, rotation) - centre[:, :2] @ outlines.DIRECTIONS.T,
    )
    return grasps[kept]


def _draw_narrowest_angle(
    world: World, shape: np.ndarray, scale: np.ndarray, rotation: np.ndarray, draws: Draws
) -> np.ndarray:
    """Return (n,) angles about z of directions across which the rotated things are narrowest."""
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    reach = rotated_outline(world, shape, scale, rotation, np.vstack([directions, -directions]))
    widths = reach[:, : len(_ANGLES)] + reach[:, len(_ANGLES) :]
    is_narrowest = widths <= _WIDTH_TOLERANCE * widths.min(axis=1, keepdims=True)
    return _ANGLES[(is_narrowest * draws.uniform("gripped side", len(_ANGLES))).argmax(axis=1)]
