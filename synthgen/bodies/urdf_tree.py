"""Checks that a URDF's links and joints form one tree, and turns them into a Body without meshes."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from synthgen.bodies.body import Body, Joint, Link
from synthgen.errors import InputError, suggest

_MAX_LINKS = 500  # Walks along a chain recurse once a link, and must stay within Python's limit.
_JOINT_TYPES = ("fixed", "revolute", "continuous", "prismatic")


def build_kinematic_tree(link_names: list[str], joints: list[Any]) -> Body:
    """Return the body of these links and yourdfpy joints. The caller puts the file's name before an error's message."""
    if not link_names:
        raise InputError("has no links. If it only defines a macro, name the xacro that calls it.")
    if len(link_names) > _MAX_LINKS:
        raise InputError(f"has {len(link_names)} links, and a model may have {_MAX_LINKS}.")
    _check_unique("links", link_names)
    _check_unique("joints", [joint.name for joint in joints])
    joint_above = _joints_by_child(link_names, joints)
    order = _parents_first(link_names, joint_above)

    free_joints = [joint for joint in joints if joint.type != "fixed" and joint.mimic is None]
    free_names = [joint.name for joint in free_joints]
    links = [Link(order[0])]
    for name in order[1:]:
        joint = joint_above[name]
        origin = np.eye(4) if joint.origin is None else joint.origin
        link = Link(name, parent=order.index(joint.parent), parent_from_link=origin)
        if joint.type != "fixed":
            axis = _unit_axis(joint)
            leader, gain, offset = _resolve_mimics(joint, joints)
            slides = joint.type == "prismatic"
            link = replace(link, joint=free_names.index(leader), axis=axis, slides=slides, gain=gain, offset=offset)
        links.append(link)
    return Body(tuple(links), tuple(_convert_free_joint(joint) for joint in free_joints))


def _check_unique(kind: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two {kind} are called '{name}'.")


def _joints_by_child(link_names: list[str], joints: list[Any]) -> dict[str, Any]:
    """Return the joint that each link hangs from, by the link's name."""
    joint_above: dict[str, Any] = {}
    for joint in joints:
        for end in (joint.parent, joint.child):
            if end not in link_names:
                raise InputError(f"joint '{joint.name}' names no link: '{end}'. {suggest(str(end), link_names)}")
        if joint.type not in _JOINT_TYPES:
            hint = suggest(str(joint.type), _JOINT_TYPES)
            raise InputError(f"joint '{joint.name}' is of type '{joint.type}'. {hint}")
        if joint.child in joint_above:
            raise InputError(
                f"a kinematic loop: link '{joint.child}' hangs from both '{joint_above[joint.child].name}' and "
                f"'{joint.name}'. Cut it, and make the joints that follow others mimic joints."
            )
        joint_above[joint.child] = joint
    return joint_above


def _parents_first(link_names: list[str], joint_above: dict[str, Any]) -> list[str]:
    """Return the links' names in breadth-first order from the root."""
    order = [name for name in link_names if name not in joint_above]
    if len(order) > 1:
        raise InputError(f"the links do not form one tree: {', '.join(order)} have no parent.")
    for name in order:  # The list grows while it is walked.
        order += [child for child, joint in joint_above.items() if joint.parent == name]
    unreached = [name for name in link_names if name not in order]
    if unreached:
        raise InputError(f"a kinematic loop through the links {', '.join(unreached)}.")
    return order


def _unit_axis(joint: Any) -> np.ndarray:
    if np.shape(joint.axis) != (3,) or not np.linalg.norm(joint.axis) > 0:
        raise InputError(f"joint '{joint.name}' needs an axis of three numbers, not all zero.")
    return joint.axis / np.linalg.norm(joint.axis)


def _resolve_mimics(joint: Any, joints: list[Any]) -> tuple[str, float, float]:
    """Return the name of the free joint that `joint` follows through any number of mimics, the gain and the offset."""
    moving = {other.name: other for other in joints if other.type != "fixed"}
    gain = 1.0
    offset = 0.0
    for _ in range(len(joints)):  # A longer chain of mimics must be a loop.
        mimic = joint.mimic
        if mimic is None:
            return joint.name, gain, offset
        if mimic.joint not in moving:
            hint = suggest(str(mimic.joint), moving)
            raise InputError(f"joint '{joint.name}' mimics '{mimic.joint}', which is no moving joint. {hint}")
        offset = offset + gain * mimic.offset
        gain = gain * mimic.multiplier
        joint = moving[mimic.joint]
    raise InputError(f"joint '{joint.name}' mimics itself, through a loop of mimics.")


def _convert_free_joint(joint: Any) -> Joint:
    if joint.type == "continuous":
        return Joint(joint.name, -np.pi, np.pi)
    if joint.limit is None:
        raise InputError(f"joint '{joint.name}' is {joint.type} and has no <limit>.")
    lower = joint.limit.lower or 0.0
    upper = joint.limit.upper or 0.0
    if not -np.inf < lower <= upper < np.inf:
        raise InputError(f"joint '{joint.name}' has reversed or endless limits: lower {lower}, upper {upper}.")
    return Joint(joint.name, lower, upper, slides=joint.type == "prismatic")
