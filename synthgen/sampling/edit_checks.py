"""Finds the changes by a randomizer after which a scene's labels would not describe its pixels."""

from collections.abc import Iterator

import numpy as np

from synthgen.geometry.camera import check_intrinsics, unfolds
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

Faults = Iterator[tuple[int, str]]

_ROUNDING = 1e-6  # radians or metres by which a joint may pass its limit
_RIGID = 1e-3  # lets a rotation be typed with four decimals


def find_faults(world: World, before: Scene, after: Scene) -> Faults:
    """The row and the cause of each fault in a batch. Each check relies on the earlier ones having found none."""
    yield from _numbers(world, before, after)
    if world.strict_randomizers:
        yield from _joints(world, after)
    yield from _parts(world, before, after)
    yield from _cameras(world, before, after)


def _numbers(world: World, before: Scene, after: Scene) -> Faults:
    owners = {"": after, "materials.": after.materials, "lights.": after.lights, "cameras.": after.cameras}
    for prefix, owner in owners.items():
        for name, array in vars(owner).items():
            if isinstance(array, np.ndarray) and name != "visible":
                for row, *_ in np.argwhere(~np.isfinite(array)):
                    yield row, f"scene.{prefix}{name} holds NaN or infinity."
    for row in np.flatnonzero(after.index != before.index):
        yield row, "scene.index names the scene, and cannot be changed."
    for name, old, new, lowest, count in (
        ("shape", before.shape, after.shape, -1, len(world.shapes)),
        ("background", before.background, after.background, -1, len(world.backgrounds)),
        ("materials.texture", before.materials.texture, after.materials.texture, 0, len(world.textures)),
    ):
        for row, *_ in np.argwhere((new != old) & ((new < lowest) | (new >= count))):
            yield row, f"scene.{name} must lie between {lowest} and {count - 1}."


def _joints(world: World, after: Scene) -> Faults:
    lower, upper = world.arm.body.limits
    for row, view, column in np.argwhere((after.joints < lower - _ROUNDING) | (after.joints > upper + _ROUNDING)):
        joint = world.arm.body.joints[column]
        value = f"{after.joints[row, view, column]:.6g} {'m' if joint.slides else 'rad'}"
        limits = f"{joint.lower:.6g} to {joint.upper:.6g}"
        yield row, f"{joint.name} is {value}, beyond its limits of {limits}. They are in scene.joint_limits."


def _parts(world: World, before: Scene, after: Scene) -> Faults:
    names = world.names
    present = after.shape >= 0
    for row, _, part in np.argwhere(~_is_rigid(after.world_from_part) & present[:, None]):
        yield row, f"the pose of {names[part]} is not a rotation and a translation. To resize it, set scene.scale."
    resized = (after.scale != before.scale).any(axis=2)
    for row, part in np.argwhere(resized & present & (after.scale <= 0).any(axis=2)):
        yield row, f"the scale of {names[part]} must be above zero. To remove a thing, set its scene.shape to -1."
    reshaped = after.shape != before.shape
    for row, part in np.argwhere((resized | reshaped)[:, : len(world.links)]):
        yield row, f"the shape and the scale of {names[part]} come from the robot's file, and cannot be changed."
    for slot in world.slots:
        if slot.labelled:
            allowed = [shape for model in slot.models for shape in model.shapes]
            if not (slot is world.slots[0] and world.spec.labels.target.startswith("object")):
                allowed.append(-1)
            for row in np.flatnonzero(~np.isin(after.shape[:, slot.part], allowed)):
                yield row, f"scene.shape of {names[slot.part]} must be one of {allowed}, or its label would be wrong."
    off_level = np.abs(after.world_from_part[:, :, -1, 2] - before.world_from_part[:, :, -1, 2]) > _ROUNDING
    for row, *_ in np.argwhere(off_level):
        yield row, f"the {names[-1]} is the plane z = 0 that the labels refer to, and cannot be raised or tilted."


def _cameras(world: World, before: Scene, after: Scene) -> Faults:
    cameras = after.cameras
    for row, view in np.argwhere(~_is_rigid(cameras.camera_from_world)):
        yield row, f"scene.cameras.camera_from_world[{view}] is not a rotation and a translation."
    refocused = (cameras.K != before.cameras.K).any(axis=(2, 3))
    for row, view in np.argwhere(refocused):
        try:
            check_intrinsics(cameras.K[row, view].tolist())
        except ValueError as error:
            yield row, f"scene.cameras.K[{view}]: {error}."
    distorted = cameras.distortion.any(axis=2)
    if not world.spec.camera.distorts:
        for row, _ in np.argwhere(distorted):
            yield (
                row,
                "it set a distortion, but this preset is drawn through a pinhole. Set one in camera.lens.",
            )
    elif distorted.any():
        image = world.spec.image
        for row, view in np.argwhere(~unfolds(cameras.K, cameras.distortion, image.width, image.height)):
            yield row, f"scene.cameras.distortion[{view}] folds the image's corners over."


def _is_rigid(poses: np.ndarray) -> np.ndarray:
    """For (..., 4, 4) matrices."""
    rotation = poses[..., :3, :3]
    orthonormal = np.abs(rotation @ rotation.swapaxes(-1, -2) - np.eye(3)).max(axis=(-2, -1)) < _RIGID
    affine = np.abs(poses[..., 3, :] - [0, 0, 0, 1]).max(axis=-1) < _ROUNDING
    return orthonormal & affine & (np.linalg.det(rotation) > 0)
