"""Works out the range of each value of the labels' `target`, from the spec alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from synthgen.bodies import symmetry
from synthgen.geometry.transforms import box_corners, length, rigid_transform, rotation_from_rpy, transform_points
from synthgen.spec.layout import Thing

if TYPE_CHECKING:
    from synthgen.sampling.world import Slot, World

# Sizes that stand for any built-in solid with, or without, equal sides along x and y. Only that decides its symmetry.
_SQUARE_SIZE = np.array([2.0, 2.0, 1.0])
_OBLONG_SIZE = np.array([3.0, 2.0, 1.0])


def target_ranges(world: World) -> dict[str, list[float]]:
    """Return the lowest and the highest that each value can be."""
    kind = world.spec.labels.target
    if kind == "tool_in_image":
        return {"x": [0.0, 1.0], "y": [0.0, 1.0]}
    slot = world.target_slot
    if slot is None:
        return {}

    place = slot.thing.place
    _, max_radius = world.extremes(place.radius_m)
    disc = np.array([-max_radius, max_radius])
    x = world.extremes(place.x_mm) * 1e-3 + disc
    y = world.extremes(place.y_mm) * 1e-3 + disc
    is_labelled_from_tool = kind == "object_from_tool"
    is_from_tool = place.around != "base"
    holder = place.on or place.into
    if place.is_held:
        _, max_scale = world.extremes(slot.thing.scale)
        max_size = max(model.diagonal for model in slot.models) * max_scale / world.typical(slot.thing.scale)
        x = y = _any_way(x, y, max_size + np.abs(world.extremes(place.z_mm)).max() * 1e-3)
    elif holder in world.spec.scene.cell and not (is_from_tool and is_labelled_from_tool):
        x, y = _cell_bounds(world, holder).T[:2]
        is_from_tool = False
    if is_from_tool != is_labelled_from_tool:
        # The two frames may be turned any way, and lie as far apart as the tool reaches.
        x = y = _any_way(x, y, _max_reach(world))
    return {"x": x.tolist(), "y": y.tolist(), "theta": [0.0, _period(world, slot)]}


def _any_way(x: np.ndarray, y: np.ndarray, distance: float) -> np.ndarray:
    """Return the range of either coordinate of a rectangle that is turned any way, and moved by up to `distance`."""
    max_distance = np.hypot(np.abs(x).max(), np.abs(y).max()) + distance
    return np.array([-max_distance, max_distance])


def _max_reach(world: World) -> float:
    """Return how far from the world's origin the tip can be."""
    robot = world.spec.robot
    if robot.pose == "tool_down" and not world.scenery_parts:
        return world.extremes(robot.tool_down.reach_m)[1]
    body = world.arm.body
    reach = length(world.world_from_base[:3, 3])
    for link in (body.links[index] for index in body.chain(world.arm.tip)):
        reach += length(link.parent_from_link[:3, 3])
        if link.slides and link.joint >= 0:
            reach += np.abs(world.limits[:, link.joint] * link.gain + link.offset).max()
    return float(reach)


def _cell_bounds(world: World, name: str) -> np.ndarray:
    """Return (2, 3) bounds in the world that hold one of the cell's meshes in every scene."""
    entry = world.spec.scene.cell[name]
    corners = box_corners(world.bounds[world.parts[world.scenery_parts[name]].shape])
    positions = np.column_stack([world.extremes(number) for number in (entry.x_mm, entry.y_mm, entry.z_mm)]) / 1000
    angles = np.radians([world.extremes(number) for number in (entry.roll_deg, entry.pitch_deg, entry.yaw_deg)])
    # A turn moves no point by more than its arc, and never out of the sphere about the origin.
    radius = length(corners).max()
    arc = radius * np.ptp(angles, axis=1).sum() / 2
    turned = transform_points(rigid_transform(rotation_from_rpy(angles.mean(axis=1))), corners)
    bounds = np.clip([turned.min(axis=0) - arc, turned.max(axis=0) + arc], -radius, radius) + positions
    in_world = transform_points(world.world_from_base if entry.frame == "base" else np.eye(4), box_corners(bounds))
    return np.array([in_world.min(axis=0), in_world.max(axis=0)])


def _period(world: World, slot: Slot) -> float:
    """Return the smallest turn about the vertical after which a thing looks the same in any shape and pose."""
    size = _SQUARE_SIZE if _is_always_square(slot.thing) else _OBLONG_SIZE
    orders = []
    for model in slot.models:
        symmetries = symmetry.of_solid(model.name, size) or model.symmetries
        rotations, _ = world.resting_poses(model)
        for up in rotations[:, 2]:
            _, order = symmetry.heading_axis_and_order(symmetries, up)
            if np.isfinite(order):
                orders.append(int(order))
    return 2 * np.pi / (math.gcd(*orders) or 1)


def _is_always_square(thing: Thing) -> bool:
    size = thing.size_mm
    if size is None:
        return False
    has_one_length = len({*size.x.support, *size.y.support}) == 1
    return has_one_length and size.x.times == size.y.times
