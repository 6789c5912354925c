"""Checks that a model's links and joints form one tree, and turns them into a Body without meshes."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from synthgen.bodies.body import Body, Joint, Link
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import X, rigid_transform

_MAX_LINKS = 500  # Walks along a chain recurse once a link, and must stay within Python's limit.
_JOINT_TYPES = ("fixed", "revolute", "continuous", "prismatic", "floating", "planar")

# Exporters write 999, 1e16 or inf for a limit that is not there.
_ENDLESS_TURN = 20 * 2 * np.pi  # Radians from limit to limit.
_ENDLESS_TRAVEL = 100.0  # Metres from limit to limit.
_BASE_TRAVEL = 10.0  # Metres. A slide this long, on no rail that is drawn, stands for a mobile base's wheels.
_FULL_TURN = 6.28  # Radians, as files round it.


@dataclass(frozen=True)
class Mimic:
    """Says that a joint's value is `multiplier * value of joint + offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class JointDescription:
    """A joint as a model file states it, in a URDF's terms."""

    name: str
    type: str
    parent: str
    child: str
    origin: np.ndarray = field(default_factory=rigid_transform)  # `parent_from_child`, with the joint at zero.
    axis: np.ndarray = field(default_factory=X.copy)
    lower: float = -np.inf
    upper: float = np.inf
    mimic: Mimic | None = None


def build_kinematic_tree(link_names: list[str], joints: list[JointDescription], drawn: Collection[str]) -> Body:
    """Return the body of these links and joints. `drawn` names the links that have something to draw.

    Floating and planar joints, and those that drive a mobile base about, are held at zero. The caller puts the file's
    name before an error's message.
    """
    if not link_names:
        raise InputError("has no links. If it only defines a macro, name the xacro that calls it.")
    if len(link_names) > _MAX_LINKS:
        raise InputError(f"has {len(link_names)} links, and a model may have {_MAX_LINKS}.")
    _check_unique("links", link_names)
    _check_unique("joints", [joint.name for joint in joints])
    joint_above = _joints_by_child(link_names, joints)
    order = _parents_first(link_names, joint_above)

    held = _mobile_base_joints(order[0], joints, drawn)
    held += [joint for joint in joints if joint.type in ("floating", "planar")]
    joints = [replace(joint, type="fixed") if joint in held else joint for joint in joints]
    joint_above = {joint.child: joint for joint in joints}

    free_joints = [joint for joint in joints if joint.type != "fixed" and joint.mimic is None]
    free_names = [joint.name for joint in free_joints]
    links = [Link(order[0])]
    for name in order[1:]:
        joint = joint_above[name]
        link = Link(name, parent=order.index(joint.parent), parent_from_link=joint.origin)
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


def _joints_by_child(link_names: list[str], joints: list[JointDescription]) -> dict[str, JointDescription]:
    """Return the joint that each link hangs from, by the link's name."""
    joint_above: dict[str, JointDescription] = {}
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


def _parents_first(link_names: list[str], joint_above: dict[str, JointDescription]) -> list[str]:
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


def _mobile_base_joints(root: str, joints: list[JointDescription], drawn: Collection[str]) -> list[JointDescription]:
    """Return the long slides and the full turn with which a model moves all that it draws over the floor, if any."""
    chain = []
    link = root
    while link not in drawn:
        below = [joint for joint in joints if joint.parent == link]
        if len(below) != 1:
            break
        chain.append(below[0])
        link = below[0].child

    slides = [joint for joint in chain if joint.type == "prismatic" and joint.upper - joint.lower >= _BASE_TRAVEL]
    if len(slides) < 2:
        return slides
    turns = [joint for joint in chain if joint.type in ("revolute", "continuous")]
    return slides + [joint for joint in turns[:1] if joint.upper - joint.lower >= _FULL_TURN]


def _unit_axis(joint: JointDescription) -> np.ndarray:
    if not np.linalg.norm(joint.axis) > 0:
        raise InputError(f"joint '{joint.name}' moves, so its axis cannot be 0 0 0.")
    return joint.axis / np.linalg.norm(joint.axis)


def _resolve_mimics(joint: JointDescription, joints: list[JointDescription]) -> tuple[str, float, float]:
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


def _convert_free_joint(joint: JointDescription) -> Joint:
    """Return the joint with its range in scenes. An endless one gets one turn, or stays put if it slides."""
    lower = joint.lower
    upper = joint.upper
    if lower > upper or lower == np.inf or upper == -np.inf:
        raise InputError(f"joint '{joint.name}' has reversed limits: lower {lower:g}, upper {upper:g}.")
    if joint.type == "prismatic":
        if upper - lower < _ENDLESS_TRAVEL:
            return Joint(joint.name, lower, upper, slides=True)
        rest = float(np.clip(0.0, lower, upper))
        return Joint(joint.name, rest, rest, slides=True, endless=True)
    if upper - lower < _ENDLESS_TURN and (lower, upper) != (-np.pi, np.pi):
        return Joint(joint.name, lower, upper)
    middle = float(np.clip(0.0, lower + np.pi, upper - np.pi))
    return Joint(joint.name, middle - np.pi, middle + np.pi, endless=True)
