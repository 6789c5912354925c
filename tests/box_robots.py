"""Robots made of boxes, as URDF files. Their links' names say nothing, and their links' frames are turned at random.

A robot is described in its base's frame with every joint at zero, where the arm points straight up.
"""

import numpy as np
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)
FLANGE_HEIGHT = 0.84
FINGERTIP_HEIGHT = 0.96
_QUARTER_TURNS = Rotation.create_group("O")


class BoxRobot:
    def __init__(self, seed=0, scale=1.0):
        self._random = np.random.default_rng(seed)
        self._scale = scale
        self._frames = {}
        self._elements = []

    def add(self, parent, at, boxes, axis=None, limits=(-2, 2), kind="revolute"):
        """Add a link whose frame is `at` a point, with boxes given as (centre, size). Returns its name."""
        name = f"n{len(self._frames)}"
        at = np.multiply(at, self._scale)
        turn = _QUARTER_TURNS[self._random.integers(24)] if parent else Rotation.identity()
        self._frames[name] = turn, at
        visuals = ""
        for centre, size in boxes:
            offset = turn.inv().apply(np.multiply(centre, self._scale) - at)
            size = np.abs(turn.inv().apply(size)) * self._scale
            visuals += (
                f'<visual><origin xyz="{_text(offset)}"/><geometry><box size="{_text(size)}"/></geometry></visual>'
            )
        self._elements.append(f'<link name="{name}">{visuals}</link>')
        if parent:
            self._add_joint(parent, name, axis, limits, "fixed" if axis is None else kind)
        return name

    def _add_joint(self, parent, child, axis, limits, kind):
        parent_turn, parent_at = self._frames[parent]
        turn, at = self._frames[child]
        # Files round their right angles, which an arm with five joints cannot make up for.
        rpy = (parent_turn.inv() * turn).as_euler("xyz").round(5)
        inside = f'<origin xyz="{_text(parent_turn.inv().apply(at - parent_at))}" rpy="{_text(rpy)}"/>'
        if axis is not None:
            lower, upper = np.multiply(limits, self._scale if kind == "prismatic" else 1)
            inside += f'<axis xyz="{_text(turn.inv().apply(axis))}"/><limit lower="{lower}" upper="{upper}"/>'
        self._elements.append(
            f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'
        )

    def add_base(self):
        return self.add(None, [0, 0, 0], [([0, 0, 0.02], [0.12, 0.12, 0.04])])

    def add_arm(self, parent, at=(0, 0, 0), joints=5):
        """Add a pan, three pitches and a roll, or only the first few of them. Returns the last link."""
        link = parent
        heights = [0.05, 0.12, 0.42, 0.72, 0.8, FLANGE_HEIGHT]
        for index, axis in enumerate([Z, Y, Y, Y, Z][:joints]):
            low, high = heights[index : index + 2]
            box = (at + Z * (low + high) / 2, [0.03, 0.03, high - low])
            link = self.add(link, at + Z * low, [box], axis, (-3, 3) if axis is Z else (-2.4, 2.4))
        return link

    def add_hand(self, flange, kind, at=(0, 0, 0)):
        """Add a palm, and fingers whose tips are at FINGERTIP_HEIGHT."""

        def finger(x, y=0.0):
            return np.add(at, [x, y, FINGERTIP_HEIGHT - 0.05]), [0.01, 0.015, 0.1]

        def knuckle(x, y=0.0):
            return np.add(at, [x, y, FINGERTIP_HEIGHT - 0.1])

        plate = (at + Z * (FLANGE_HEIGHT + 0.01), [0.09, 0.09, 0.02])
        fixed_fingers = {
            "jaw": [finger(0.025)],
            "loose jaw": [finger(0.025)],
            "fixed": [finger(0.03), finger(-0.03)],
        }.get(kind, [])
        palm = self.add(flange, at + Z * FLANGE_HEIGHT, [plate, *fixed_fingers])
        if kind == "jaw":
            self.add(palm, knuckle(0.015), [finger(0.015)], Y, (-1.5, 0))
        if kind == "loose jaw":  # As CAD exporters leave it, without limits.
            self.add(palm, knuckle(0.015), [finger(0.015)], Y, kind="continuous")
        if kind == "parallel":
            for side in (-1, 1):
                self.add(palm, knuckle(side * 0.005), [finger(side * 0.005)], side * X, (0, 0.03), "prismatic")
        if kind == "three":
            for angle in np.radians([0, 120, 240]):
                x, y = 0.035 * np.cos(angle), 0.035 * np.sin(angle)
                self.add(palm, knuckle(x, y), [finger(x, y)], np.cross(Z, [x, y, 0]) / 0.035, (-0.3, 0.3))

    def save(self, path):
        path.write_text(f'<robot name="boxes">{"".join(self._elements)}</robot>')
        return path


def arm_file(folder, hand=None, joints=5, seed=0, scale=1.0):
    robot = BoxRobot(seed, scale)
    flange = robot.add_arm(robot.add_base(), joints=joints)
    if hand:
        robot.add_hand(flange, hand)
    return robot.save(folder / f"{hand}-{joints}-{seed}-{scale}.urdf")


def mobile_file(folder):
    """A cart on four sprung wheels that reach 0.1 m below its frame, with a head and two arms."""
    robot = BoxRobot()
    cart = robot.add(None, [0, 0, 0], [([0, 0, 0], [0.3, 0.5, 0.08])])
    for x, y in ((-0.1, -0.28), (-0.1, 0.28), (0.1, -0.28), (0.1, 0.28)):
        spring = robot.add(cart, [x, y, -0.05], [], Z, (-0.01, 0.01), "prismatic")
        robot.add(spring, [x, y, -0.05], [([x, y, -0.05], [0.1, 0.03, 0.1])], Y, kind="continuous")
    robot.add(cart, [-0.1, 0, 0.05], [([-0.1, 0, 0.1], [0.05, 0.05, 0.1])], Z)
    for at in (Y * 0.2, Y * -0.2):
        robot.add_hand(robot.add_arm(cart, at), "parallel", at)
    return robot.save(folder / "mobile.urdf")


def _text(numbers):
    return " ".join(f"{number:.9f}" for number in numbers)
