"""What a robot's file does not say: which limb is the arm, what is at its end, and what the robot stands on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from synthgen.bodies.body import Body
from synthgen.bodies.hand import Hand, find_hand
from synthgen.bodies.limbs import Limb, chain_length, choose_arm, find_legs, find_limbs, limb_ending_at
from synthgen.bodies.link_points import LinkPoints, joints_above, rest_joints, subtree
from synthgen.geometry.transforms import length

_MIN_STAND_HEIGHT = 0.1  # Of the arm's length. A base that reaches less far below its frame has only a foot plate.
_MIN_CHAIN_SHARE = 0.75  # Of the way to the arm's far end. A long last link adds to the length beyond this.


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The parts of a robot. `length`, `hands` and `parked` are as in `Arm`."""

    hand: Hand
    length: float
    hands: tuple[frozenset[int], ...] = ()
    parked: Mapping[int, float] = field(default_factory=dict)
    has_arm: bool = True  # False if it stands on all its limbs. The hand is then a foot, and gets no tool.
    other_tool_links: tuple[int, ...] = ()  # One for each other limb that is as fit to be the arm.


def find_anatomy(robot: Body, tool_link: int | None = None, approach: str = "auto") -> Anatomy:
    """Recognise a robot's parts. `tool_link` and `approach` are the user's choices, and are found if not given."""
    points = LinkPoints(robot)
    limbs = find_limbs(points)
    legs = find_legs(points, limbs)
    free_limbs = [limb for limb in limbs if limb not in legs]
    arm = choose_arm(robot, free_limbs or limbs) if tool_link is None else limb_ending_at(points, tool_link)
    hand = find_hand(points, arm, tool_link, approach)

    has_arm = bool(free_limbs) or tool_link is not None
    arm_joints = joints_above(robot, arm.wrist) if has_arm else set()
    leg_joints = {joint for leg in legs for joint in joints_above(robot, leg.wrist)} - arm_joints
    rest = rest_joints(robot)
    other_limbs = [limb for limb in free_limbs if arm.wrist not in robot.chain(limb.wrist) and limb != arm]
    other_arms = [limb for limb in other_limbs if len(joints_above(robot, limb.wrist)) == len(arm_joints)]
    return Anatomy(
        hand=hand,
        length=_measure_length(points, arm, leg_joints),
        hands=tuple(frozenset(subtree(robot, limb.wrist)) for limb in limbs if limb.fingers),
        parked={joint: float(rest[joint]) for joint in sorted(leg_joints)},
        has_arm=has_arm,
        other_tool_links=tuple(find_hand(points, limb).link for limb in other_arms),
    )


def _measure_length(points: LinkPoints, arm: Limb, parked: set[int]) -> float:
    """Return the arm's length from joint to joint, with the height of any stand, wheels or legs below it."""
    robot = points.body
    poses = robot.forward(rest_joints(robot))
    joint_to_joint = chain_length(robot, arm.wrist)
    beyond_wrist = length(points.at(poses, subtree(robot, arm.wrist)) - poses[arm.wrist, :3, 3]).max(initial=0.0)
    arm_length = max(joint_to_joint, _MIN_CHAIN_SHARE * (joint_to_joint + float(beyond_wrist)))

    fixed = [link for link in range(len(robot.links)) if joints_above(robot, link) <= parked]
    lowest_drawn = next((link for link in [0, *robot.chain(arm.wrist)] if robot.links[link].meshes), 0)
    stand_height = float(poses[lowest_drawn, 2, 3] - points.at(poses, fixed)[:, 2].min(initial=np.inf))
    return arm_length + stand_height if stand_height > _MIN_STAND_HEIGHT * arm_length else arm_length
