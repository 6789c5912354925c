"""Decides the order in which things get their places: those with the least freedom go first."""

from typing import NamedTuple

import numpy as np

from synthgen.sampling.on_scenery import decks_of
from synthgen.sampling.world import Slot, World, is_litter

# A thing with no more freedom than this goes before the arm. It can move by twice its length along each axis.
_MAX_TIGHT_FREEDOM = 9


class PlacementOrder(NamedTuple):
    """A world's slots, by when they are placed."""

    before_arm: list[Slot]  # The arm is drawn again until it is clear of these.
    with_arm: Slot | None  # A target that is placed around the tool moves with each draw of the arm.
    after_arm: list[Slot]


def placement_order(world: World) -> PlacementOrder:
    """Return the order. The target and the things with a tight place around the base come before the arm."""
    freedom_by_group = {world.parts[slot.part].group: _freedom(world, slot) for slot in world.slots if slot.copy == 0}

    def freedom(slot: Slot) -> float:
        return freedom_by_group[world.parts[slot.part].group]

    # An arm that follows a recording row by row cannot make way for the target.
    recording = world.spec.robot.recording
    has_given_pose = recording is not None and recording.order == "sequential"
    before_arm = []
    with_arm = None
    after_arm = []
    for slot in sorted(world.slots, key=freedom):
        if slot.thing.place.is_dropped or slot.thing.place.is_held:
            continue
        is_target = slot is world.target_slot and not has_given_pose
        is_around_base = slot.thing.place.around == "base"
        if is_around_base and (is_target or freedom(slot) <= _MAX_TIGHT_FREEDOM):
            before_arm.append(slot)
        elif is_target:
            with_arm = slot
        else:
            after_arm.append(slot)
    return PlacementOrder(before_arm, with_arm, after_arm)


def _freedom(world: World, slot: Slot) -> float:
    """Return the area that a thing may come to cover, in squares of its own length. It is 1 at a fixed place."""
    if is_litter(slot.thing):
        return np.inf  # Litter (paper, cables and gravel) collides with nothing.
    place = slot.thing.place
    length = _typical_length(world, slot)
    if place.on == "bin" and place.anywhere:
        return _MAX_TIGHT_FREEDOM
    if place.on and place.anywhere:
        decks = decks_of(world, place.on, world.parts[world.scenery_parts[place.on]].shape)
        return 1 + sum(deck.area for deck in decks) / length**2
    diameter = 2 * world.typical(place.radius_m)
    freedom = 1.0
    for offset in (place.x_mm, place.y_mm):
        offset_range = np.ptp(world.extremes(offset)) / 1000
        freedom *= 1 + (diameter + offset_range) / length
    return float(freedom)


def _typical_length(world: World, slot: Slot) -> float:
    """Return the mean length, in metres, of the longer side of a thing's footprint."""
    thing = slot.thing
    lengths = []
    for model in slot.models:
        if thing.size_mm and model.is_built_in:
            lengths.append(max(world.typical(thing.size_mm.x), world.typical(thing.size_mm.y)) / 1000)
        else:
            extent = np.ptp(world.bounds[model.shapes[0]], axis=0)
            lengths.append(extent[:2].max() if thing.upright else extent.max())
    return float(np.mean(lengths)) * world.typical(thing.scale)
