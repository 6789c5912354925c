"""The order in which things get their places: those with the least choice go first."""

from typing import NamedTuple

import numpy as np

from synthgen.sampling.world import Slot, World
from synthgen.spec.layout import LITTER, SOLIDS
from synthgen.spec.values import Number

_TIGHT = 9  # A thing that can move by no more than twice its length along each axis has this much room.
_QUANTILES = np.linspace(0.05, 0.95, 10)


class PlacementOrder(NamedTuple):
    before_arm: list[Slot]  # The arm is drawn again until it is clear of these.
    carried: Slot | None  # A target that is placed around the tool moves with each draw of the arm.
    after_arm: list[Slot]


def placing_order(world: World) -> PlacementOrder:
    target = world.slots[0] if world.spec.labels.target.startswith("object") else None
    rooms = {world.parts[slot.part].group: _room(world, slot) for slot in world.slots if slot.copy == 0}

    def room(slot: Slot) -> float:
        return rooms[world.parts[slot.part].group]

    before_arm = []
    carried = None
    after_arm = []
    for slot in sorted(world.slots, key=room):
        around_base = slot.thing.place.around == "base"
        if around_base and (slot is target or room(slot) <= _TIGHT):
            before_arm.append(slot)
        elif slot is target:
            carried = slot
        else:
            after_arm.append(slot)
    return PlacementOrder(before_arm, carried, after_arm)


def _room(world: World, slot: Slot) -> float:
    """The area that a thing may cover, in squares of its own length. It is 1 at a fixed place."""
    thing = slot.thing
    if all(shape in LITTER for shape in thing.shape):
        return np.inf  # Litter collides with nothing.

    def factor(number: Number) -> float:
        return world.robot_size if number.times else 1.0

    def mean(number: Number) -> float:
        value = number.quantile(_QUANTILES).mean() if number.constant is None else number.constant
        return float(value) * factor(number)

    lengths = []
    for model in slot.models:
        if thing.size_mm and model.name in SOLIDS + LITTER:
            lengths.append(max(mean(thing.size_mm.x), mean(thing.size_mm.y)) / 1000)
        else:
            extent = np.ptp(world.bounds[model.shapes[0]], axis=0)
            lengths.append(extent[:2].max() if thing.upright else extent.max())
    length = np.mean(lengths) * mean(thing.scale)

    room = 1.0
    for offset in (thing.place.x_mm, thing.place.y_mm):
        span = 2 * mean(thing.place.radius_m) + np.ptp(offset.support) * factor(offset) / 1000
        room *= 1 + span / length
    return float(room)
