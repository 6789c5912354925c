"""Decides what an arm carries, and says so."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies.anatomy import Anatomy, find_anatomy
from synthgen.bodies.arm import Arm
from synthgen.bodies.body import Body
from synthgen.bodies.first_release_hand import first_release_hand
from synthgen.bodies.gripper import Gripper, find_gripper
from synthgen.bodies.limbs import chain_length
from synthgen.bodies.shape import Shape
from synthgen.errors import InputError
from synthgen.spec.model import Spec

# Metres. On arms of these lengths the clamp has its true size. Beyond them it follows the arm.
_TRUE_CLAMP_ARM_LENGTHS = (0.8, 2.0)


def anatomy_of(spec: Spec, body: Body, first_release: bool) -> Anatomy:
    """Recognise the spec's robot. With `first_release`, its hand and its length are those of release 0.1.0."""
    robot = spec.scene.robot
    try:
        tool_link = None if robot.tool_link is None else body.index(robot.tool_link)
        if not first_release:
            return find_anatomy(body, tool_link, robot.approach)
        hand = first_release_hand(body, tool_link, robot.approach)
        return Anatomy(hand, chain_length(body, hand.link))
    except InputError as error:
        key = "scene.robot.tool_link" if robot.tool_link else "scene.robot.model"
        raise spec.error(key, str(error)) from None


def choose_tool_model(spec: Spec, anatomy: Anatomy) -> str:
    """Return `scene.tool.model`. In place of `auto` it is `none` for a robot with a gripper, or else `clamp`."""
    if spec.scene.tool.model != "auto":
        return spec.scene.tool.model
    return "none" if anatomy.hand.gripper or not anatomy.has_arm else "clamp"


def gripper_of(spec: Spec, arm: Arm, shapes: Mapping[int, Shape]) -> Gripper | None:
    """Return the gripper if the spec opens it or puts a thing in it. Raises InputError if the tool cannot do that."""
    if not spec.uses_gripper:
        return None
    if not arm.tool_links:
        raise spec.error("scene.tool.model", "the tool has nothing to draw, so it can neither open nor hold a thing.")
    gripper = find_gripper(arm, shapes)
    if spec.robot.gripper_opening is not None and not gripper.fingers.joints:
        message = "the tool has no joints that move its fingers. Give scene.tool.model a URDF that has, or `clamp`."
        raise spec.error("robot.gripper_opening", message)
    for joint in (arm.body.joints[index] for index in gripper.fingers.joints):
        key = "joints_mm" if joint.slides else "joints_deg"
        if joint.name in getattr(spec.robot, key):
            message = "moves a finger, which follows robot.gripper_opening or the thing in the hand. Leave it out."
            raise spec.error(f"robot.{key}.{joint.name}", message)
    return gripper


def clamp_scale(arm_length: float) -> float:
    """Return the factor on the size of the built-in clamp for an arm of this length in metres."""
    return round(arm_length / float(np.clip(arm_length, *_TRUE_CLAMP_ARM_LENGTHS)), 2) or 1.0


def scale_tool(tool: Body, scale: float) -> Body:
    """Return a tool whose joints all slide at `scale` times its size."""
    if scale == 1:
        return tool
    links = []
    for link in tool.links:
        parent_from_link = link.parent_from_link.copy()
        parent_from_link[:3, 3] *= scale
        meshes = tuple(mesh.moved(np.diag([scale, scale, scale, 1.0])) for mesh in link.meshes)
        links.append(replace(link, parent_from_link=parent_from_link, meshes=meshes))
    joints = [replace(joint, lower=joint.lower * scale, upper=joint.upper * scale) for joint in tool.joints]
    return Body(tuple(links), tuple(joints))


def describe_tool(spec: Spec, body: Body, anatomy: Anatomy, scale: float) -> str:
    """Return the lines that tell a user which hand and tip were chosen, and how to change that.

    `scale` is that of the clamp, if it is mounted.
    """
    hand = anatomy.hand
    model = choose_tool_model(spec, anatomy)
    if model == "none" and not anatomy.has_arm:
        return "Tool: none. This robot stands on all its limbs. To use one as an arm, name its end with --tool-link."
    if model == "none":
        tool = f"its own gripper ({hand.gripper})" if hand.gripper else "none"
    elif model == "clamp":
        tool = "the built-in clamp" if scale == 1 else f"the built-in clamp at {scale:.0%} of its size"
    else:
        tool = Path(model).name
    lines = [f"Tool: {tool}, on the link {body.names[hand.link]}, pointing along its {hand.approach} axis."]

    if model == "none" and spec.scene.tool.tip_mm is None:
        x, y, z = (1000 * hand.tip).round(1) + 0.0  # Adding zero turns -0.0 into 0.0.
        lines[0] += f" Its tip_mm is [{x:g}, {y:g}, {z:g}]." if hand.tip.any() else " The tip is that link's origin."
    for link in anatomy.other_tool_links:
        lines.append(f"  For another arm: --tool-link {body.names[link]}")
    lines.append(
        "  To change that: --tool-link NAME, or --set with scene.tool.model (clamp, none or a file), "
        "scene.tool.tip_mm or scene.robot.approach."
    )
    return "\n".join(lines)
