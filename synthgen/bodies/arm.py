"""A robot with its tool: which link carries it, and where its tip is."""

from dataclasses import dataclass, replace

import numpy as np

from synthgen.bodies.body import Body, Link
from synthgen.errors import InputError
from synthgen.geometry.transforms import X, Y, Z, apply, invert, length, rigid, rotation_about

TIP = "tip"
# For each approach axis, the turn of the tool link's frame that puts z along it.
_TURNS = {
    "z": np.eye(3),
    "-z": rotation_about(X, np.pi),
    "x": rotation_about(Y, np.pi / 2),
    "-x": rotation_about(Y, -np.pi / 2),
    "y": rotation_about(X, -np.pi / 2),
    "-y": rotation_about(X, np.pi / 2),
}


@dataclass(frozen=True, eq=False)
class Arm:
    """A robot and its tool as one body, whose last link is the tool's frame: z along the approach."""

    body: Body
    tool_links: tuple[int, ...]  # the links that are seen as the tool
    length: float  # from the first joint's parent to the flange, joint by joint

    @property
    def tip(self) -> int:
        return len(self.body.links) - 1

    @property
    def foot(self) -> int:
        """The first fixed link that is drawn. A bare root, such as `world`, may lie anywhere."""
        body = self.body
        return next((i for i in [0, *body.chain(self.tip)] if body.links[i].meshes and body.head(i) == 0), 0)


def tool_frame(body: Body, support_from_base: np.ndarray) -> tuple[str, dict[str, np.ndarray]]:
    """The link that carries an arm's tip, and the matrices that tell one robot, tool and mount from another."""
    link, poses = body.head(len(body.links) - 1), body.forward(np.zeros(len(body.joints)))
    return body.names[link], {
        "base_from_link": poses[link],  # with every joint at zero
        "link_from_tool": invert(poses[link]) @ poses[-1],
        "support_from_base": support_from_base,
    }


def find_tool_link(robot: Body) -> int:
    """The link at the end of the arm. Raises, listing the candidates, where that is ambiguous."""
    end = 0
    while len(children := robot.moving_children(end)) == 1:
        end = children[0]
    group = [i for i in range(len(robot.links)) if robot.head(i) == end]
    parents = {robot.links[i].parent for i in group}
    leaves = [i for i in group if i not in parents]
    # Fingers are short; a fork with long branches is a torso with arms, or a hand.
    if any(sum(link.joint >= 0 and c in robot.chain(i) for i, link in enumerate(robot.links)) > 3 for c in children):
        above = {link.parent for link in robot.links}
        leaves = [i for i in range(len(robot.links)) if i not in above and robot.head(i) != 0]
    elif len(leaves) > 1 and children:
        leaves = [i for i in leaves if not robot.links[i].meshes] or leaves
    for convention in ("tcp", "tool0", ""):
        matching = [i for i in leaves if convention in robot.links[i].name.lower()]
        if len(matching) == 1:
            return matching[0]
    candidates = ", ".join(robot.links[i].name for i in leaves)
    raise InputError(f"the end of the arm is ambiguous. Choose with --tool-link one of: {candidates}.")


def has_fingers(robot: Body, tool_link: int) -> bool:
    return bool(robot.moving_children(robot.head(tool_link)))


def assemble(robot: Body, tool_link: int, approach: str, tool: Body | None, tip: np.ndarray | None) -> Arm:
    """Mount `tool` at the far end of the tool link, or with None use the robot's own end.

    `tip` is the point between the fingertips, from the mount (without a tool, from the tool link). If it is
    not given it is the tool's link called `tip`, a tool link that is a bare frame between fingers, or
    else the farthest point along the approach.
    """
    head = robot.head(tool_link)
    hand = [i for i in range(len(robot.links)) if robot.head(i) == head or head in robot.chain(i)]
    link_from_mount = rigid(_TURNS[approach])
    beyond = _extent(robot, hand, tool_link, link_from_mount)
    links, joints = list(robot.links), robot.joints
    if tool is None:
        is_tcp = "tcp" in robot.links[tool_link].name.lower() or beyond < 0.02
        reach = 0.0 if is_tcp and not robot.links[tool_link].meshes else max(beyond, 0.0)
        parent, parent_from_tip = tool_link, link_from_mount @ rigid(None, Z * reach if tip is None else tip)
        tool_links = [i for i in hand if robot.links[i].meshes]
    else:
        parent = len(links)
        link_from_mount = link_from_mount @ rigid(None, Z * max(round(beyond, 4), 0.0))
        taken = {*robot.names, *(joint.name for joint in joints), TIP}
        for link in tool.links:
            name = f"tool_{link.name}" if link.name in taken else link.name
            joint = link.joint + len(joints) if link.joint >= 0 else -1
            links.append(replace(link, name=name, parent=link.parent + parent, joint=joint))
        links[parent] = replace(links[parent], parent=tool_link, parent_from_link=link_from_mount)
        joints += tuple(replace(j, name=f"tool_{j.name}") if j.name in taken else j for j in tool.joints)
        if tip is None and TIP in tool.names:
            parent_from_tip = tool.forward(tool.limits.mean(axis=0))[tool.index(TIP)]
        else:
            far = _extent(tool, list(range(len(tool.links))), 0, np.eye(4))
            parent_from_tip = rigid(None, Z * far if tip is None else tip)
        tool_links = [i for i in range(parent, len(links)) if links[i].meshes]
    links.append(Link(TIP, parent, parent_from_tip))
    return Arm(Body(tuple(links), joints), tuple(tool_links), _length(robot, tool_link))


def _extent(body: Body, links: list[int], origin: int, link_from_frame: np.ndarray) -> float:
    """How far the links' meshes reach along z of a frame on the link `origin`, with the joints mid-range."""
    poses = body.forward(body.limits.mean(axis=0))
    frame_from_base = invert(poses[origin] @ link_from_frame)
    tops = [apply(frame_from_base @ poses[i], m.vertices)[:, 2].max() for i in links for m in body.links[i].meshes]
    return float(max(tops, default=0.0))


def _length(robot: Body, tool_link: int) -> float:
    """The distances from joint to joint, summed from the lowest drawn link to the last joint."""
    chain = robot.chain(robot.head(tool_link))
    first = next((i for i in [0, *chain] if robot.links[i].meshes), 0)
    links = [robot.links[i] for i in chain if i > first]
    travel = sum(robot.joints[k.joint].upper - robot.joints[k.joint].lower for k in links if k.slides)
    return float(sum(length(link.parent_from_link[:3, 3]) for link in links)) + travel
