"""A robot with its tool as one body."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from synthgen.bodies.anatomy import Anatomy
from synthgen.bodies.body import Body, Joint, Link
from synthgen.bodies.hand import APPROACH_ROTATIONS
from synthgen.bodies.link_points import farthest_along, joints_above, subtree
from synthgen.geometry.transforms import Z, invert, rigid_transform

TIP = "tip"
_GRASP_SITES = ("pinch", "grip_site")  # Where the grippers of MuJoCo Menagerie and of robosuite grasp.


@dataclass(frozen=True, eq=False)
class Arm:
    """A robot and its tool as one body. The last link is the tool's frame, whose z is the direction of approach."""

    body: Body
    tool_links: tuple[int, ...]  # The links that count as the tool in labels and masks.
    length: float  # Metres from the ground to the flange, summed joint by joint.
    hands: tuple[frozenset[int], ...] = ()  # The links of each of the robot's own hands, on this arm or another.
    parked: Mapping[int, float] = field(default_factory=dict)  # The values of the joints of its wheels and legs.

    @property
    def tip(self) -> int:
        """The index of the link that is the tool's frame."""
        return len(self.body.links) - 1

    @property
    def foot(self) -> int:
        """The index of the first fixed link that is drawn. A root without meshes, such as `world`, may lie anywhere."""
        for link in [0, *self.body.chain(self.tip)]:
            if self.body.links[link].meshes and self.is_fixed(link):
                return link
        return 0

    @property
    def limits(self) -> np.ndarray:
        """(2, J): the body's limits, with the parked joints held at their values."""
        limits = self.body.limits
        for joint, value in self.parked.items():
            limits[:, joint] = value
        return limits

    def is_fixed(self, link: int) -> bool:
        """Return whether a link never moves, since no joint or only parked ones lie between it and the base."""
        return joints_above(self.body, link) <= self.parked.keys()


def no_arm() -> Arm:
    """Return what stands for the robot in a scene that has none: a base and a tip, with nothing to draw or to move."""
    return Arm(body=Body((Link("base"), Link(TIP, parent=0))), tool_links=(), length=0.0)


def tool_frame(body: Body, support_from_base: np.ndarray) -> tuple[str, dict[str, np.ndarray]]:
    """Return the name of the link that carries an arm's tip, and 4x4 poses that identify the robot, tool and mount."""
    carrier = body.head(len(body.links) - 1)
    poses_at_zero = body.forward(np.zeros(len(body.joints)))
    return body.names[carrier], {
        "base_from_link": poses_at_zero[carrier],
        "link_from_tool": invert(poses_at_zero[carrier]) @ poses_at_zero[-1],
        "support_from_base": support_from_base,
    }


def assemble_arm(robot: Body, anatomy: Anatomy, tool: Body | None, tip: np.ndarray | None) -> Arm:
    """Mount `tool` at the far end of the hand, or with None use the hand itself as the tool.

    `tip` is the point between the fingertips, in metres from the mount (without a tool, from the tool link). If it is
    not given it is the hand's own tip, the tool's link called `tip`, or else the tool's farthest point.
    """
    hand = anatomy.hand
    link_from_approach = rigid_transform(APPROACH_ROTATIONS[hand.approach])
    if tool is None:
        body = robot
        link_from_tip = link_from_approach @ rigid_transform(translation=hand.tip if tip is None else tip)
        tip_link = Link(TIP, parent=hand.link, parent_from_link=link_from_tip)
        tool_links = subtree(robot, robot.head(hand.link))
    else:
        mount_distance = max(round(hand.extent, 4), 0.0)
        link_from_mount = link_from_approach @ rigid_transform(translation=Z * mount_distance)
        body = _attach_tool(robot, tool, hand.link, link_from_mount)
        tool_root = len(robot.links)
        tip_link = Link(TIP, parent=tool_root, parent_from_link=_mount_from_tip(tool, tip))
        tool_links = list(range(tool_root, len(body.links)))

    return Arm(
        body=Body((*body.links, tip_link), body.joints),
        tool_links=tuple(link for link in tool_links if body.links[link].meshes),
        length=anatomy.length,
        hands=anatomy.hands,
        parked=anatomy.parked,
    )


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
    poses = tool.forward(tool.mid_range)
    if TIP in tool.names:
        return poses[tool.index(TIP)]
    for name in _GRASP_SITES:
        if name in tool.names:
            return rigid_transform(translation=poses[tool.index(name), :3, 3])
    return rigid_transform(translation=Z * (farthest_along(tool, poses, range(len(tool.links)), Z) or 0.0))
