"""Where the target object is and how it is turned. Poses that look the same get the same angle."""

import numpy as np

from synthgen.bodies import symmetry
from synthgen.geometry.transforms import Z, heading, rotation_about, wrap
from synthgen.sampling.scene import Scene
from synthgen.sampling.sight import centres
from synthgen.sampling.world import World
from synthgen.spec.layout import SOLIDS

_UPRIGHT = np.cos(np.radians(30))


def object_target(world: World, scenes: Scene, view: int, world_from_tip: np.ndarray) -> dict[str, np.ndarray]:
    slot = world.slots[0]
    poses, position = scenes.world_from_part[:, view, slot.part], centres(world, scenes, view, slot.part)
    models = {shape: model for model in slot.models for shape in model.shapes}
    choices = []
    for shape, size, up in zip(scenes.shape[:, slot.part], scenes.scale[:, slot.part], poses[:, 2, :3], strict=True):
        model = models[shape]
        built_in = model.name in SOLIDS
        choices.append(
            _pointer(symmetry.of_solid(model.name, size) if built_in else model.symmetries, Z if built_in else up)
        )
    axis, order = (np.array(column) for column in zip(*choices, strict=True))
    pointer = poses[np.arange(len(poses)), :2, axis]
    theta = np.arctan2(pointer[:, 1], pointer[:, 0])
    if world.spec.labels.target == "object_from_tool":
        turn = heading(world_from_tip)
        position = (rotation_about(Z, -turn) @ (position - world_from_tip[:, :3, 3])[..., None])[..., 0]
        theta = theta - turn
    theta = np.where(np.isinf(order), 0.0, wrap(theta, 2 * np.pi / np.minimum(order, 360)))
    return {"x": position[:, 0], "y": position[:, 1], "theta": theta}


def _pointer(turns: tuple[symmetry.Turn, ...], up: np.ndarray) -> symmetry.Turn:
    """The object's axis whose heading is told, and how many headings look the same. `up` is in its frame."""
    level = int(abs(up[0]) > _UPRIGHT)
    for axis, order in turns:
        if abs(up[axis]) > _UPRIGHT:
            return level, order
    if turns:  # lying on its side, it shows only where its axis points; a second axis swaps the ends
        return max(turns, key=lambda turn: turn[1])[0], min(len({axis for axis, _ in turns}), 2)
    return level, 1
