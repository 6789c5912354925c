"""Computes where the target object is and how it is turned. Poses that look the same get the same angle."""

import numpy as np

from synthgen.bodies import symmetry
from synthgen.geometry.transforms import Z, bearing, heading, rotation_about, transform_points, wrap
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import Slot, World
from synthgen.spec.layout import SOLIDS

_MAX_FINITE_ORDER = 360  # The highest that a spec can declare. Clipping to it avoids wrapping by a period of zero.


def part_centres(world: World, scenes: Scene, view: int, part: int) -> np.ndarray:
    """Return the (n, 3) centre of a part in each scene, in the world."""
    centre = world.shape_centres[scenes.shape[:, part]] * scenes.scale[:, part]
    return transform_points(scenes.world_from_part[:, view, part], centre[:, None])[:, 0]


def object_target(
    world: World, scenes: Scene, view: int, world_from_tip: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the first object's (n,) `x` and `y` in metres and `theta` in radians, and the (n,) period of theta.

    They are in the world frame, or for the target `object_from_tool`, relative to the tip and its heading. Theta and
    its period are 0 where every heading looks the same.
    """
    slot = world.slots[0]
    world_from_part = scenes.world_from_part[:, view, slot.part]
    position = part_centres(world, scenes, view, slot.part)
    axes, orders = _heading_axes(scenes, view, slot)
    theta = bearing(world_from_part[np.arange(len(scenes)), :2, axes])
    if world.spec.labels.target == "object_from_tool":
        tool_heading = heading(world_from_tip)
        offset = position - world_from_tip[:, :3, 3]
        position = (rotation_about(Z, -tool_heading) @ offset[..., None])[..., 0]
        theta = theta - tool_heading
    theta = wrap(theta, 2 * np.pi / np.minimum(orders, _MAX_FINITE_ORDER))
    theta = np.where(np.isinf(orders), 0.0, theta)
    return {"x": position[:, 0], "y": position[:, 1], "theta": theta}, 2 * np.pi / orders


def _heading_axes(scenes: Scene, view: int, slot: Slot) -> tuple[np.ndarray, np.ndarray]:
    """Return for each scene the object's axis whose heading is theta, and how many headings look the same."""
    model_of_shape = {shape: model for model in slot.models for shape in model.shapes}
    shapes = scenes.shape[:, slot.part]
    sizes = scenes.scale[:, slot.part]
    ups = scenes.world_from_part[:, view, slot.part, 2, :3]  # The world's z axis in the object's frame.
    axes = []
    orders = []
    for shape, size, up in zip(shapes, sizes, ups, strict=True):
        model = model_of_shape[shape]
        if model.name in SOLIDS:
            axis, order = symmetry.heading_axis_and_order(symmetry.of_solid(model.name, size), Z)
        else:
            axis, order = symmetry.heading_axis_and_order(model.symmetries, up)
        axes.append(axis)
        orders.append(order)
    return np.array(axes), np.array(orders)
