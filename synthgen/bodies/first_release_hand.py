"""The end of an arm as release 0.1.0 chose it. A dataset that it began must keep its tool and its tip."""

from synthgen.bodies.body import Body
from synthgen.bodies.hand import APPROACH_ROTATIONS, TIP_FRAME_TOLERANCE, Hand
from synthgen.bodies.limbs import TOOL_FRAME_NAMES
from synthgen.bodies.link_points import farthest_along, subtree
from synthgen.errors import InputError
from synthgen.geometry.transforms import Z, invert, rigid_transform

_MAX_FINGER_JOINTS = 3


def first_release_hand(robot: Body, link: int | None, approach: str) -> Hand:
    """Return the hand that release 0.1.0 used, given the same tool link, if any, and approach."""
    if link is None:
        link = _find_tool_link(robot)
    if approach == "auto":
        approach = "z"
    wrist = robot.head(link)
    poses = robot.forward(robot.mid_range)
    poses = invert(poses[link] @ rigid_transform(APPROACH_ROTATIONS[approach])) @ poses
    links = subtree(robot, wrist) if wrist else robot.rigid_group(0)
    extent = farthest_along(robot, poses, links, Z) or 0.0

    marks_tip = "tcp" in robot.links[link].name.lower() or extent < TIP_FRAME_TOLERANCE
    distance = 0.0 if marks_tip and not robot.links[link].meshes else max(extent, 0.0)
    gripper = "moving fingers" if robot.moving_children(wrist) else None
    return Hand(link, approach, gripper, extent, tip=Z * distance)


def _find_tool_link(robot: Body) -> int:
    candidates = _tool_link_candidates(robot)
    for convention in (*TOOL_FRAME_NAMES, ""):  # The last matches any name.
        matching = [link for link in candidates if convention in robot.links[link].name.lower()]
        if len(matching) == 1:
            return matching[0]
    raise InputError("this is not the robot that the dataset was begun with: the end of its arm is another.")


def _tool_link_candidates(robot: Body) -> list[int]:
    # Follow the joints from the base until the arm ends or forks.
    wrist = 0
    branches = robot.moving_children(wrist)
    while len(branches) == 1:
        wrist = branches[0]
        branches = robot.moving_children(wrist)

    joint_counts = [sum(robot.links[link].joint >= 0 for link in subtree(robot, branch)) for branch in branches]
    if any(count > _MAX_FINGER_JOINTS for count in joint_counts):
        return [link for link in _leaves(robot, range(len(robot.links))) if robot.head(link) != 0]
    leaves = _leaves(robot, robot.rigid_group(wrist))
    bare_frames = [link for link in leaves if not robot.links[link].meshes]
    return bare_frames if branches and bare_frames else leaves


def _leaves(robot: Body, links: range | list[int]) -> list[int]:
    """Return those of `links` from which none of the others hangs."""
    parents = {robot.links[link].parent for link in links}
    return [link for link in links if link not in parents]
