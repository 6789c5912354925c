"""A robot with its tool: which link carries the tool, and where its tip is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from synthgen.bodies.body import Body, Joint, Link
from synthgen.errors import InputError
from synthgen.geometry.transforms import X, Y, Z, invert, length, rigid_transform, rotation_about, transform_points

TIP = "tip"

_MAX_FINGER_JOINTS = 3  # A branch with more moving joints is an arm on a torso, or the finger of a dexterous hand.
_TIP_FRAME_TOLERANCE = 0.02  # Metres. A bare frame this near to the fingers' ends is taken for the tool centre point.
_TOOL_LINK_NAMES = ("tcp", "tool0", "")  # ROS's conventions, in order of preference. The last matches any name.

# For each approach axis, the rotation of the tool link's frame that puts z along it.
_APPROACH_ROTATIONS = {
    "z": np.eye(3),
    "-z": rotation_about(X, np.pi),
    "x": rotation_about(Y, np.pi / 2),
    "-x": rotation_about(Y, -np.pi / 2),
    "y": rotation_about(X, -np.pi / 2),
    "-y": rotation_about(X, np.pi / 2),
}


@dataclass(frozen=True, eq=False)
class Arm:
    """A robot and its tool as one body. The last link is the tool's frame, whose z is the direction of approach."""

    body: Body
    tool_links: tuple[int, ...]  # The links that count as the tool in labels and masks.
    length: float  # Metres from the first joint's parent to the flange, summed joint by joint.

    @property
    def tip(self) -> int:
        """The index of the link that is the tool's frame."""
        return len(self.body.links) - 1

    @property
    def foot(self) -> int:
        """The index of the first fixed link that is drawn. A root without meshes, such as `world`, may lie anywhere."""
        for link in [0, *self.body.chain(self.tip)]:
            if self.body.links[link].meshes and self.body.head(link) == 0:
                return link
        return 0


def tool_frame(body: Body, support_from_base: np.ndarray) -> tuple[str, dict[str, np.ndarray]]:
    """Return the name of the link that carries an arm's tip, and 4x4 poses that identify the robot, tool and mount."""
    carrier = body.head(len(body.links) - 1)
    poses_at_zero = body.forward(np.zeros(len(body.joints)))
    return body.names[carrier], {
        "base_from_link": poses_at_zero[carrier],
        "link_from_tool": invert(poses_at_zero[carrier]) @ poses_at_zero[-1],
        "support_from_base": support_from_base,
    }


def find_tool_link(robot: Body) -> int:
    """Return the index of the link at the end of the arm. If that is ambiguous, raise and list the candidates."""
    candidates = _tool_link_candidates(robot)
    for convention in _TOOL_LINK_NAMES:
        matching = [link for link in candidates if convention in robot.links[link].name.lower()]
        if len(matching) == 1:
            return matching[0]
    names = ", ".join(robot.links[link].name for link in candidates)
    raise InputError(f"the end of the arm is ambiguous. Choose with --tool-link one of: {names}.")


def _tool_link_candidates(robot: Body) -> list[int]:
    # Follow the joints from the base until the arm ends or forks.
    wrist = 0
    branches = robot.moving_children(wrist)
    while len(branches) == 1:
        wrist = branches[0]
        branches = robot.moving_children(wrist)

    if any(_count_moving_joints(robot, branch) > _MAX_FINGER_JOINTS for branch in branches):
        return [link for link in _leaves(robot, range(len(robot.links))) if robot.head(link) != 0]
    leaves = _leaves(robot, robot.rigid_group(wrist))
    bare_frames = [link for link in leaves if not robot.links[link].meshes]
    if branches and bare_frames:  # Beside fingers, a frame without meshes marks the point between them.
        return bare_frames
    return leaves


def _count_moving_joints(robot: Body, branch: int) -> int:
    """Count the moving joints of the link `branch` and of all links below it."""
    return sum(link.joint >= 0 and branch in robot.chain(index) for index, link in enumerate(robot.links))


def _leaves(robot: Body, links: range | list[int]) -> list[int]:
    """Return those of `links` from which none of the others hangs."""
    parents = {robot.links[link].parent for link in links}
    return [link for link in links if link not in parents]


def has_fingers(robot: Body, tool_link: int) -> bool:
    """Return whether any moving joint hangs from the tool link, or from a link that is fixed to it."""
    return bool(robot.moving_children(robot.head(tool_link)))


def assemble_arm(robot: Body, tool_link: int, approach: str, tool: Body | None, tip: np.ndarray | None) -> Arm:
    """Mount `tool` at the far end of the tool link, or with None use the robot's own end as the tool.

    `approach` names the tool link's axis that points at the work, such as "z" or "-x". `tip` is the point between the
    fingertips, in metres from the mount (without a tool, from the tool link). If it is not given it is the tool's link
    called `tip`, a tool link that is a bare frame between fingers, or else the farthest point along the approach.
    """
    head = robot.head(tool_link)
    hand = [link for link in range(len(robot.links)) if robot.head(link) == head or head in robot.chain(link)]
    link_from_approach = rigid_transform(_APPROACH_ROTATIONS[approach])
    hand_extent = _extent_along_z(robot, hand, tool_link, link_from_approach)

    if tool is None:
        if tip is None:
            tip = Z * _distance_to_own_tip(robot.links[tool_link], hand_extent)
        body = robot
        tip_link = Link(TIP, parent=tool_link, parent_from_link=link_from_approach @ rigid_transform(translation=tip))
        tool_links = hand
    else:
        mount_distance = max(round(hand_extent, 4), 0.0)
        link_from_mount = link_from_approach @ rigid_transform(translation=Z * mount_distance)
        body = _attach_tool(robot, tool, tool_link, link_from_mount)
        tool_root = len(robot.links)
        tip_link = Link(TIP, parent=tool_root, parent_from_link=_mount_from_tip(tool, tip))
        tool_links = list(range(tool_root, len(body.links)))

    return Arm(
        body=Body((*body.links, tip_link), body.joints),
        tool_links=tuple(link for link in tool_links if body.links[link].meshes),
        length=_arm_length(robot, tool_link),
    )


def _distance_to_own_tip(tool_link: Link, hand_extent: float) -> float:
    """Return how far along the approach the tip of a robot without a mounted tool lies, in metres."""
    marks_tip = "tcp" in tool_link.name.lower() or hand_extent < _TIP_FRAME_TOLERANCE
    if marks_tip and not tool_link.meshes:
        return 0.0
    return max(hand_extent, 0.0)


def _attach_tool(robot: Body, tool: Body, tool_link: int, link_from_mount: np.ndarray) -> Body:
    """Return the robot with the tool's links and joints after its own. A name that is taken gets the prefix `tool_`."""
    taken = {*robot.names, *(joint.name for joint in robot.joints), TIP}

    def free_name(part: Link | Joint) -> str:
        return f"tool_{part.name}" if part.name in taken else part.name

    links = []
    for link in tool.links:
        joint = link.joint + len(robot.joints) if link.joint >= 0 else -1
        links.append(replace(link, name=free_name(link), parent=link.parent + len(robot.links), joint=joint))
    links[0] = replace(links[0], parent=tool_link, parent_from_link=link_from_mount)
    joints = [replace(joint, name=free_name(joint)) for joint in tool.joints]
    return Body((*robot.links, *links), (*robot.joints, *joints))


def _mount_from_tip(tool: Body, tip: np.ndarray | None) -> np.ndarray:
    if tip is not None:
        return rigid_transform(translation=tip)
    if TIP in tool.names:
        return tool.forward(tool.mid_range)[tool.index(TIP)]
    extent = _extent_along_z(tool, range(len(tool.links)), 0, np.eye(4))
    return rigid_transform(translation=Z * extent)


def _extent_along_z(body: Body, links: Iterable[int], frame_link: int, link_from_frame: np.ndarray) -> float:
    """Return how far the links' meshes reach along z of a frame on `frame_link`, with the joints mid-range."""
    poses = body.forward(body.mid_range)
    frame_from_base = invert(poses[frame_link] @ link_from_frame)
    extents = []
    for link in links:
        for mesh in body.links[link].meshes:
            extents.append(transform_points(frame_from_base @ poses[link], mesh.vertices)[:, 2].max())
    return float(max(extents, default=0.0))


def _arm_length(robot: Body, tool_link: int) -> float:
    """Sum the distances from joint to joint, from the lowest drawn link to the last joint, and the slides' travel."""
    chain = robot.chain(robot.head(tool_link))
    lowest_drawn = next((index for index in [0, *chain] if robot.links[index].meshes), 0)
    links = [robot.links[index] for index in chain if index > lowest_drawn]
    slides = [robot.joints[link.joint] for link in links if link.slides]
    offsets = sum(length(link.parent_from_link[:3, 3]) for link in links)
    travel = sum(joint.upper - joint.lower for joint in slides)
    return float(offsets) + travel
