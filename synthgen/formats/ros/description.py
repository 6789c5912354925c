"""Reads the robot's kinematics from the `robot_description` that a bag has recorded."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from posixpath import basename
from xml.etree import ElementTree

from synthgen.bodies.body import Body
from synthgen.bodies.urdf import load_kinematics
from synthgen.errors import InputError
from synthgen.formats.ros.bag import Bag

_JOINT_PARTS = ("origin", "axis", "parent", "child", "limit", "mimic")


def recorded_robot(bag: Bag, root: str, joints: Collection[str], notes: list[str]) -> Body | None:
    """Return the robot that a bag describes, from the link `root` on, or None if it describes none.

    Of several, it is the one with these `joints`. A description that cannot be used adds a warning to `notes`.
    """
    robots = []
    for topic in bag.topics("std_msgs/msg/String"):
        if basename(topic) == "robot_description":
            try:
                robots.append(_parse(bag.first(topic).data, root))
            except (InputError, ElementTree.ParseError) as error:
                notes.append(f"{topic} is not used, and the robot is taken to be the model's: {error}")
    return max(robots, key=lambda robot: sum(joint.name in joints for joint in robot.joints), default=None)


def _parse(text: str, root: str) -> Body:
    urdf = _kinematics_below(ElementTree.fromstring(text.strip()), root)
    if b"${" in urdf or b"$(" in urdf:
        raise InputError("it is a xacro, and code in a bag is not run.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "robot.urdf")
        file.write_bytes(urdf)
        try:
            return load_kinematics(file)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{file}: ")) from None


def _kinematics_below(description: ElementTree.Element, root: str) -> bytes:
    """Return a URDF of only the links and joints below `root`, or of all if there is no such link.

    A cell's description often places the robot in a `world`, beside other things. Nothing else is copied, so nothing
    that xacro would run.
    """
    joints = description.findall("joint")
    links = [link.get("name", "") for link in description.findall("link")]
    if root in links:
        links = [root]
        for link in links:  # The list grows as the children are found.
            children = [_link_of(joint, "child") for joint in joints if _link_of(joint, "parent") == link]
            links += [child for child in children if child not in links]
        joints = [joint for joint in joints if _link_of(joint, "parent") in links]

    robot = ElementTree.Element("robot", name="robot")
    for name in links:
        ElementTree.SubElement(robot, "link", name=name)
    for joint in joints:
        copy = ElementTree.SubElement(robot, "joint", name=joint.get("name", ""), type=joint.get("type", ""))
        for part in joint:
            if part.tag in _JOINT_PARTS:
                ElementTree.SubElement(copy, part.tag, part.attrib)
    return ElementTree.tostring(robot)


def _link_of(joint: ElementTree.Element, role: str) -> str:
    element = joint.find(role)
    return "" if element is None else element.get("link", "")
