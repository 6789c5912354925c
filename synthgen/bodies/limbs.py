"""Tells a robot's arm from its fingers, its head, its wheels and its legs, by their joints and shapes.

A limb is a way from the base to an end of the tree. It stops at its wrist: the last rigid group before any fingers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from synthgen.bodies.body import Body
from synthgen.bodies.link_points import LinkPoints, joints_above, rest_joints, subtree
from synthgen.geometry.transforms import length, rotate, unit

_MIN_ARM_JOINTS = 3  # Fewer joints make a torso or a neck, on which whole arms may fork.
_MAX_FINGER_SHARE = 0.4  # Of the length of the limb that carries it. A longer branch is a limb of its own.
_MAX_LONE_FINGER_LENGTH = 0.2  # Metres, for the fingers of a hand that has no arm to be compared with.
_MAX_JOINTED_FINGER_LENGTH = 0.3  # Metres. A longer branch with as many joints as an arm is one, on a tall torso.

# The number of values at which a joint is tried as a jaw, and that for one whose file lets it turn all round.
_JAW_OPENINGS = 9
_WIDE_JAW_OPENINGS = 61
_MAX_HINGE_RANGE = 3.2  # Radians. A joint with a wider range turns a wheel or rolls a tool.
_MAX_JAW_AXIS_COSINE = 0.5  # Between a jaw's axis and the line from the wrist to its tip.
_FINGERTIP_SHARE = 0.1  # The last part of a finger's length that counts as its tip.
# These are shares of a jaw's length.
_MAX_CLOSED_GAP = 0.2
_MIN_STROKE = 0.15
_MIN_JAW_OFF_AXIS = 0.2  # How far its middle is from its hinge. A flange that rolls has its middle on the axis.
_MIN_JAW_AHEAD = 0.4  # How much further from the wrist a closed jaw's tip is than its other end.

_GROUND_TOLERANCE = 0.03  # Of the robot's height. A wheel or a foot this near to the lowest point stands on the ground.
_MAX_SHORT_LEG_JOINTS = 4  # A caster on a spring, or a quadruped's leg.
_MIN_LEG_DROP = 0.4  # Of its length. A limb with more joints is a leg only if it hangs this far below the base.

TOOL_FRAME_NAMES = ("tcp", "tool0")  # ROS's conventions, in order of preference.


@dataclass(frozen=True)
class Limb:
    """The end of a limb."""

    wrist: int  # The head of its last rigid group.
    fingers: tuple[int, ...] = ()  # The links that hang from that group by moving joints.
    closed: float | None = None  # With one moving jaw: the value of its joint at which it meets the fixed jaw.


def find_limbs(points: LinkPoints, head: int = 0) -> list[Limb]:
    """Return the limbs that end at or below the rigid group of `head`. There is at least one."""
    body = points.body
    branches = _branches(body, head)
    if not branches:
        return [Limb(head)]
    if len(branches) > 1 and _are_fingers(points, head, branches):
        return [Limb(head, branches)]
    if len(branches) == 1:
        closed = _closed_jaw_value(points, head, branches[0])
        if closed is not None:
            return [Limb(head, branches, closed)]
    return [limb for branch in branches for limb in find_limbs(points, branch)]


def limb_ending_at(points: LinkPoints, link: int) -> Limb:
    """Return the limb whose wrist holds this link. Whatever moves beyond it counts as its fingers."""
    wrist = points.body.head(link)
    fingers = tuple(branch for branch in _branches(points.body, wrist) if _is_drawn(points.body, branch))
    closed = _closed_jaw_value(points, wrist, fingers[0]) if len(fingers) == 1 else None
    return Limb(wrist, fingers, closed)


def find_legs(points: LinkPoints, limbs: list[Limb]) -> list[Limb]:
    """Return the limbs that the robot stands on with its joints at rest: its wheels, casters and legs."""
    body = points.body
    if len(limbs) == 1:
        return []
    poses = body.forward(rest_joints(body))
    base_bottom = min(points.at(poses, body.rigid_group(0))[:, 2], default=0.0)
    tolerance = _GROUND_TOLERANCE * np.ptp(points.at(poses, range(len(body.links)))[:, 2])

    bottoms = {}
    for limb in limbs:
        bottom = points.at(poses, subtree(body, limb.wrist))[:, 2].min(initial=np.inf)
        joint_count = len(joints_above(body, limb.wrist))
        is_short = joint_count <= _MAX_SHORT_LEG_JOINTS
        hangs = base_bottom - bottom > _MIN_LEG_DROP * chain_length(body, limb.wrist)
        has_hand = bool(limb.fingers) and joint_count >= _MIN_ARM_JOINTS
        if (is_short or hangs) and not has_hand:
            bottoms[limb] = bottom
    ground = min([base_bottom, *bottoms.values()])
    return [limb for limb, bottom in bottoms.items() if bottom <= ground + tolerance]


def choose_arm(body: Body, limbs: list[Limb]) -> Limb:
    """Return the limb with a tool frame, or else with the most joints, with fingers, or the longest, or the first."""

    def rank(limb: Limb) -> tuple[bool, int, bool, float]:
        names = " ".join(body.links[link].name.lower() for link in body.rigid_group(limb.wrist))
        has_tool_frame = any(convention in names for convention in TOOL_FRAME_NAMES)
        joint_count = len(joints_above(body, limb.wrist))
        return has_tool_frame, joint_count, bool(limb.fingers), round(chain_length(body, limb.wrist), 2)

    return max(limbs, key=rank)


def chain_length(body: Body, link: int) -> float:
    """Sum the distances from joint to joint, from the lowest drawn link to the last joint, and the slides' travel."""
    chain = body.chain(body.head(link))
    lowest_drawn = next((index for index in [0, *chain] if body.links[index].meshes), 0)
    links = [body.links[index] for index in chain if index > lowest_drawn]
    slides = [body.joints[step.joint] for step in links if step.slides]
    offsets = sum(length(step.parent_from_link[:3, 3]) for step in links)
    travel = sum(joint.upper - joint.lower for joint in slides)
    return float(offsets) + travel


def turns_widely(body: Body, link: int) -> bool:
    """Return whether the joint that a link hangs from turns by more than a hinge can."""
    joint = body.joints[body.links[link].joint]
    return not body.links[link].slides and joint.upper - joint.lower > _MAX_HINGE_RANGE


def _is_drawn(body: Body, top: int) -> bool:
    return any(body.links[link].meshes for link in subtree(body, top))


def _branches(body: Body, head: int) -> tuple[int, ...]:
    """Return the moving children of a rigid group that lead to something drawn, or else an only child."""
    children = body.moving_children(head)
    drawn = tuple(child for child in children if _is_drawn(body, child))
    return tuple(children) if not drawn and len(children) == 1 else drawn


def _branch_length(points: LinkPoints, branch: int) -> float:
    """Return how far a branch reaches from its joint, with the joints mid-range."""
    poses = points.body.forward(points.body.mid_range)
    offsets = points.at(poses, subtree(points.body, branch)) - poses[branch, :3, 3]
    return float(length(offsets).max(initial=0.0))


def _are_fingers(points: LinkPoints, head: int, branches: tuple[int, ...]) -> bool:
    body = points.body
    longest = max(_branch_length(points, branch) for branch in branches)
    if len(joints_above(body, head)) >= _MIN_ARM_JOINTS:
        most_joints = max(len(joints_above(body, link)) for link in subtree(body, head))
        may_be_arm = most_joints - len(joints_above(body, head)) > _MIN_ARM_JOINTS
        is_arm = may_be_arm and longest > _MAX_JOINTED_FINGER_LENGTH
        return longest < _MAX_FINGER_SHARE * chain_length(body, head) and not is_arm
    has_wheel = any(turns_widely(body, branch) for branch in branches)
    return longest < _MAX_LONE_FINGER_LENGTH and not has_wheel


def _closed_jaw_value(points: LinkPoints, head: int, jaw: int) -> float | None:
    """If the branch `jaw` closes on a fixed jaw in the group of `head`, return its joint's value there.

    A jaw's tip moves across the direction in which it points, up to the group's surface and away again. A wrist that
    folds back also nears that surface, but behind its own joint.
    """
    body = points.body
    link = body.links[jaw]
    joint = body.joints[link.joint]
    jaw_links = subtree(body, jaw)
    has_one_joint = {body.links[index].joint for index in jaw_links} <= {-1, link.joint}
    if not has_one_joint or len(joints_above(body, head)) < _MIN_ARM_JOINTS:
        return None
    if not 0 < _branch_length(points, jaw) < _MAX_FINGER_SHARE * chain_length(body, head):
        return None

    values = np.linspace(joint.lower, joint.upper, _WIDE_JAW_OPENINGS if turns_widely(body, jaw) else _JAW_OPENINGS)
    joints = np.tile(body.mid_range, (len(values), 1))
    joints[:, link.joint] = values
    openings = body.forward(joints)
    palm = points.at(openings[0], body.rigid_group(head))
    if not len(palm):
        return None
    wrist = openings[0, head, :3, 3]
    axis = rotate(openings[0, jaw], link.axis[None])[0]
    surface = points.at(openings[0], jaw_links)

    # A jaw's length runs away from its hinge, or if it slides, away from the wrist.
    pivot = wrist if link.slides else openings[0, jaw, :3, 3]
    distances = length(np.cross(surface - pivot, axis))
    jaw_length = np.ptp(distances)
    if length(np.cross(surface.mean(axis=0) - pivot, axis)) < _MIN_JAW_OFF_AXIS * jaw_length:
        return None

    is_tip = distances >= distances.max() - _FINGERTIP_SHARE * jaw_length
    jaws = np.array([points.at(poses, jaw_links) for poses in openings])  # (openings, n, 3)
    tips = jaws[:, is_tip].mean(axis=1)
    roots = jaws[:, distances.argmin()]
    gaps, _ = cKDTree(palm).query(tips)
    points_ahead = length(tips - wrist) - length(roots - wrist) > _MIN_JAW_AHEAD * jaw_length
    moves_across = np.abs(unit(tips - wrist) @ axis) < _MAX_JAW_AXIS_COSINE
    is_closed = points_ahead & moves_across & (gaps < _MAX_CLOSED_GAP * jaw_length)
    if not is_closed.any() or np.ptp(gaps) < _MIN_STROKE * jaw_length:
        return None
    return float(values[is_closed][gaps[is_closed].argmin()])
