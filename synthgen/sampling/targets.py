"""Where the target object is and how it is turned. Poses that look the same get the same angle."""

import numpy as np

from synthgen.bodies import symmetry
from synthgen.geometry.transforms import Z, bearing, heading, rotation_about, wrap
from synthgen.sampling.scene import Scene
from synthgen.sampling.visibility import centres
from synthgen.sampling.world import World
from synthgen.spec.layout import SOLIDS


def object_target(world: World, scenes: Scene, view: int, world_from_tip: np.ndarray) -> dict[str, np.ndarray]:
    """x, y, theta, and the `period` of theta, which is 0 where every heading looks the same."""
    slot = world.slots[0]
    poses, position = scenes.world_from_part[:, view, slot.part], centres(world, scenes, view, slot.part)
    models = {shape: model for model in slot.models for shape in model.shapes}
    choices = []
    for shape, size, up in zip(scenes.shape[:, slot.part], scenes.scale[:, slot.part], poses[:, 2, :3], strict=True):
        model = models[shape]
        built_in = model.name in SOLIDS
        choices.append(
            symmetry.pointer(
                symmetry.of_solid(model.name, size) if built_in else model.symmetries, Z if built_in else up
            )
        )
    axis, order = (np.array(column) for column in zip(*choices, strict=True))
    pointer = poses[np.arange(len(poses)), :2, axis]
    theta = bearing(pointer)
    if world.spec.labels.target == "object_from_tool":
        turn = heading(world_from_tip)
        position = (rotation_about(Z, -turn) @ (position - world_from_tip[:, :3, 3])[..., None])[..., 0]
        theta = theta - turn
    theta = np.where(np.isinf(order), 0.0, wrap(theta, 2 * np.pi / np.minimum(order, 360)))
    return {"x": position[:, 0], "y": position[:, 1], "theta": theta, "period": 2 * np.pi / order}
