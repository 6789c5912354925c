"""Finds the changes by a randomizer after which a scene's labels would not describe its pixels."""

from collections.abc import Iterator

import numpy as np

from synthgen.geometry.camera import check_intrinsics, is_lens_invertible
from synthgen.sampling.scene import ABSENT, SUPPORT, Scene
from synthgen.sampling.world import World

_Faults = Iterator[tuple[int, str]]  # The row of a scene in the batch, and what is wrong with it.

_ROUNDING = 1e-6  # Radians or metres. A joint may pass its limit by this much, and a pose may be off by it.
_ORTHONORMAL_TOLERANCE = 1e-3  # This lets a rotation be typed with four decimals.


def first_fault(world: World, before: Scene, after: Scene) -> tuple[int, str] | None:
    """Return the row and the cause of a fault in a batch that a randomizer has changed, or None if there is none."""
    return next(_faults(world, before, after), None)


def _faults(world: World, before: Scene, after: Scene) -> _Faults:
    """Run the checks lazily, since each relies on the earlier ones having found nothing."""
    yield from _check_finite(after)
    yield from _check_indices(world, before, after)
    if world.strict_randomizers:
        yield from _check_joint_limits(world, after)
    yield from _check_parts(world, before, after)
    yield from _check_object_shapes(world, after)
    yield from _check_support(world, before, after)
    yield from _check_cameras(before, after)
    yield from _check_distortion(world, after)


def _check_finite(after: Scene) -> _Faults:
    owners = {"": after, "materials.": after.materials, "lights.": after.lights, "cameras.": after.cameras}
    for prefix, owner in owners.items():
        for name, array in vars(owner).items():
            if isinstance(array, np.ndarray) and name != "visible":  # That is NaN until it is measured.
                for row, *_ in np.argwhere(~np.isfinite(array)):
                    yield row, f"scene.{prefix}{name} holds NaN or infinity."


def _check_indices(world: World, before: Scene, after: Scene) -> _Faults:
    def check_range(name: str, old: np.ndarray, new: np.ndarray, lowest: int, count: int) -> _Faults:
        is_out_of_range = (new < lowest) | (new >= count)
        for row, *_ in np.argwhere((new != old) & is_out_of_range):
            yield row, f"scene.{name} must lie between {lowest} and {count - 1}."

    for row in np.flatnonzero(after.index != before.index):
        yield row, "scene.index names the scene, and cannot be changed."
    yield from check_range("shape", before.shape, after.shape, ABSENT, len(world.shapes))
    yield from check_range("background", before.background, after.background, ABSENT, len(world.backgrounds))
    yield from check_range(
        "materials.texture", before.materials.texture, after.materials.texture, 0, len(world.textures)
    )


def _check_joint_limits(world: World, after: Scene) -> _Faults:
    lower, upper = world.arm.body.limits
    is_beyond = (after.joints < lower - _ROUNDING) | (after.joints > upper + _ROUNDING)
    for row, view, column in np.argwhere(is_beyond):
        joint = world.arm.body.joints[column]
        unit = "m" if joint.slides else "rad"
        value = f"{after.joints[row, view, column]:.6g} {unit}"
        limits = f"{joint.lower:.6g} to {joint.upper:.6g}"
        yield row, f"{joint.name} is {value}, beyond its limits of {limits}. They are in scene.joint_limits."


def _check_parts(world: World, before: Scene, after: Scene) -> _Faults:
    names = world.names
    is_present = after.shape >= 0
    for row, _, part in np.argwhere(~_is_rigid(after.world_from_part) & is_present[:, None]):
        yield row, f"the pose of {names[part]} is not a rotation and a translation. To resize it, set scene.scale."
    is_resized = (after.scale != before.scale).any(axis=2)
    for row, part in np.argwhere(is_resized & is_present & (after.scale <= 0).any(axis=2)):
        yield row, f"the scale of {names[part]} must be above zero. To remove a thing, set its scene.shape to -1."
    is_changed = is_resized | (after.shape != before.shape)
    for row, part in np.argwhere(is_changed[:, : len(world.links)]):
        yield row, f"the shape and the scale of {names[part]} come from the robot's file, and cannot be changed."


def _check_object_shapes(world: World, after: Scene) -> _Faults:
    """An object must keep one of its own shapes. Any but the target may also be removed."""
    for slot in world.slots:
        if not slot.labelled:
            continue
        allowed = [shape for model in slot.models for shape in model.shapes]
        if slot is not world.target_slot:
            allowed.append(ABSENT)
        for row in np.flatnonzero(~np.isin(after.shape[:, slot.part], allowed)):
            yield row, f"scene.shape of {world.names[slot.part]} must be one of {allowed}, or its label would be wrong."


def _check_support(world: World, before: Scene, after: Scene) -> _Faults:
    # The third row of a pose holds its tilt and its height.
    change = after.world_from_part[:, :, SUPPORT, 2] - before.world_from_part[:, :, SUPPORT, 2]
    name = world.names[SUPPORT]
    for row, *_ in np.argwhere(np.abs(change) > _ROUNDING):
        yield row, f"the {name} is the plane z = 0 that the labels refer to, and cannot be raised or tilted."


def _check_cameras(before: Scene, after: Scene) -> _Faults:
    cameras = after.cameras
    for row, view in np.argwhere(~_is_rigid(cameras.camera_from_world)):
        yield row, f"scene.cameras.camera_from_world[{view}] is not a rotation and a translation."
    has_new_intrinsics = (cameras.K != before.cameras.K).any(axis=(2, 3))
    for row, view in np.argwhere(has_new_intrinsics):
        try:
            check_intrinsics(cameras.K[row, view].tolist())
        except ValueError as error:
            yield row, f"scene.cameras.K[{view}]: {error}."


def _check_distortion(world: World, after: Scene) -> _Faults:
    cameras = after.cameras
    is_distorted = cameras.distortion.any(axis=2)
    if not world.spec.camera.distorts:
        for row, _ in np.argwhere(is_distorted):
            yield row, "it set a distortion, but this preset is drawn through a pinhole. Set one in camera.lens."
    elif is_distorted.any():
        image = world.spec.image
        for row, view in np.argwhere(~is_lens_invertible(cameras.K, cameras.distortion, image.width, image.height)):
            yield row, f"scene.cameras.distortion[{view}] folds the image's corners over."


def _is_rigid(poses: np.ndarray) -> np.ndarray:
    """Return whether each of (..., 4, 4) matrices is a rotation and a translation."""
    rotation = poses[..., :3, :3]
    deviation = np.abs(rotation @ rotation.swapaxes(-1, -2) - np.eye(3)).max(axis=(-2, -1))
    is_affine = np.abs(poses[..., 3, :] - [0, 0, 0, 1]).max(axis=-1) < _ROUNDING
    return (deviation < _ORTHONORMAL_TOLERANCE) & is_affine & (np.linalg.det(rotation) > 0)
