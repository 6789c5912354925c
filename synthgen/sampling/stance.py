"""How a robot stands on its mount, and within which limits its joints move."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import sample_configurations
from synthgen.bodies.link_points import farthest_along
from synthgen.errors import suggest
from synthgen.geometry.transforms import Y, Z, rigid_transform, rotation_about
from synthgen.spec.model import Spec

_MAX_JOINTED_OBJECT_SIZE = 10  # Metres. Most mesh formats have no unit, so a larger size is taken for a wrong unit.
_LIMIT_TOLERANCE = 0.01  # Degrees or millimetres by which a preset may pass a joint's limit, which it gives rounded.
_BASE_TOLERANCE = 2e-4  # Metres by which a base's mesh may reach below its frame before the robot is lifted.
_POSITION_DECIMALS = 5  # Of a metre. Rounding keeps the noise in a mesh's coordinates out of the base's pose.
_SHOULDER_JOINTS = 2
_SHOULDER_CONFIGURATIONS = 16
_TRIAL_CONFIGURATIONS = 200
_MAX_SHARE_ABOVE_BASE = 0.3  # Of an arm's poses. If fewer keep it above the bottom of its base, it is made to hang.
_SHARE_CLEAR_WHEN_HUNG = 0.8  # Of its poses. The others would reach the support, so that it can work there.
_MAX_BASE_HEIGHT = 0.5  # Arm lengths. The presets' cameras could not show a higher base together with the support.


def lengthen_if_hung(spec: Spec, arm: Arm, world_from_base: np.ndarray) -> Arm:
    """Return the arm, with a greater length if it hangs so high that its scene has to be larger."""
    if spec.scene.robot.kind == "object" or spec.scene.robot.mount.kind != "floor":
        return arm
    height = (world_from_base @ arm.body.pose_of(arm.foot, arm.limits.mean(axis=0)))[2, 3]
    return replace(arm, length=max(arm.length, float(height) / _MAX_BASE_HEIGHT))


def release_named_joints(spec: Spec, arm: Arm) -> Arm:
    """Return the arm with those of its parked joints set free for which the spec gives a range."""
    named = spec.robot.joints_deg.keys() | spec.robot.joints_mm.keys()
    parked = {joint: value for joint, value in arm.parked.items() if arm.body.joints[joint].name not in named}
    return replace(arm, parked=parked)


def narrow_joint_limits(spec: Spec, arm: Arm) -> np.ndarray:
    """Return the (2, J) limits in radians or metres, narrowed to the ranges that the spec gives."""
    joints = arm.body.joints
    limits = arm.limits
    for key, unit, kind in (("joints_deg", np.pi / 180, "revolute"), ("joints_mm", 1e-3, "prismatic")):
        is_prismatic = kind == "prismatic"
        columns = {joint.name: column for column, joint in enumerate(joints) if joint.slides == is_prismatic}
        for name, number in getattr(spec.robot, key).items():
            if name not in columns:
                raise spec.error(f"robot.{key}.{name}", f"no such {kind} joint. {suggest(name, columns)}")
            column = columns[name]
            lower, upper = (-np.inf, np.inf) if joints[column].endless else limits[:, column] / unit
            lowest, highest = number.support
            if lowest < lower - _LIMIT_TOLERANCE or highest > upper + _LIMIT_TOLERANCE:
                raise spec.error(f"robot.{key}.{name}", f"goes beyond the joint's limits, {lower:.5g} to {upper:.5g}.")
            limits[:, column] = np.clip(number.support, lower, upper) * unit
    return limits


def base_pose(spec: Spec, arm: Arm, may_hang: bool) -> np.ndarray:
    """Return `world_from_base`. The robot stands on its lowest fixed mesh, wherever a `world` link has put that.

    With `may_hang`, an arm that works below its base, as on a ceiling or a drone, is raised above the floor.
    """
    if not spec.scene.has_robot:
        return np.eye(4)
    body = arm.body
    mid_joints = arm.limits.mean(axis=0)
    base_from_link = body.forward(mid_joints)
    foot = base_from_link[arm.foot, :3, 3].copy()  # The point, in the base's frame, that goes onto the mount.
    depth = farthest_along(body, base_from_link, filter(arm.is_fixed, range(len(body.links))), -Z)
    bottom = foot[2] if depth is None else -depth

    mount = spec.scene.robot.mount
    if spec.scene.robot.kind == "object":
        if arm.length > _MAX_JOINTED_OBJECT_SIZE:
            message = f"this object is {arm.length:.3g} m across, and may be {_MAX_JOINTED_OBJECT_SIZE} m."
            raise spec.error("scene.robot.model", f"{message} Are its units metres?")
        # An object's origin may be at a corner, but the scene is laid out around its centre.
        foot[:2] = body.bounds(mid_joints).mean(axis=0)[:2].round(_POSITION_DECIMALS)
        foot[2] = round(bottom, _POSITION_DECIMALS)
    else:
        if may_hang and mount.kind == "floor":
            bottom = _floor_below(arm, _bottom_with_shoulder(arm, min(bottom, foot[2])))
        if bottom < foot[2] - _BASE_TOLERANCE:
            foot[2] = round(bottom, _POSITION_DECIMALS)

    rotation = rotation_about(Y, np.pi / 2) if mount.kind == "wall" else np.eye(3)
    return rigid_transform(rotation, Z * mount.height_m) @ rigid_transform(None, -foot)


def _bottom_with_shoulder(arm: Arm, bottom: float) -> float:
    """Return the `bottom` of the base, or less if the first moving links always reach below it, as without a base."""
    body = arm.body
    moving = [link for link in body.chain(arm.tip) if not arm.is_fixed(link)]
    heads = list(dict.fromkeys(map(body.head, moving)))[:_SHOULDER_JOINTS]
    shoulder = [link for head in heads for link in body.rigid_group(head) if body.links[link].meshes]
    if not shoulder:
        return bottom
    heights = []
    for poses in body.forward(sample_configurations(arm.limits, _SHOULDER_CONFIGURATIONS)):
        heights.append(-(farthest_along(body, poses, shoulder, -Z) or 0.0))
        if heights[-1] > bottom - 10**-_POSITION_DECIMALS:
            return bottom
    return float(np.median(heights)) - _BASE_TOLERANCE


def _floor_below(arm: Arm, bottom: float) -> float:
    """Return the floor's height in the base's frame: the `bottom` of the base, or less if the arm hangs below that."""
    body = arm.body
    moving = [link for link in body.chain(arm.tip) if not arm.is_fixed(link)]
    poses = body.forward(sample_configurations(arm.limits, _TRIAL_CONFIGURATIONS))
    heights = poses[:, moving, 2, 3].min(axis=1, initial=np.inf)
    if np.mean(heights > bottom - _BASE_TOLERANCE) >= _MAX_SHARE_ABOVE_BASE:
        return bottom
    return float(np.quantile(heights, 1 - _SHARE_CLEAR_WHEN_HUNG))
