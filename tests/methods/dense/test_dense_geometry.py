"""How the robot's points move with its joints, against finite differences."""

import numpy as np
import pytest

from synthgen.bodies.body import Body, Joint, Link
from synthgen.fitting.simplified_body import simplify_body
from synthgen.geometry.transforms import X, Y, rigid_transform
from synthgen.methods.dense.robot_geometry import RobotGeometry

STEP = 1e-7


def test_the_joints_jacobian_holds_for_sliding_mimic_and_fixed_joints():
    up = rigid_transform(np.eye(3), np.array([0.1, 0, 0.3]))
    links = (
        Link("base"),
        Link("turns", 0, up, joint=0),
        Link("slides", 1, up, joint=1, axis=X, slides=True),
        Link("mimics", 2, up, joint=0, axis=Y, gain=-0.5),
        Link("fixed", 3, up),
    )
    body = simplify_body(Body(links, (Joint("a", -3, 3), Joint("b", 0, 1, slides=True))), length=1.0)
    keypoints = [(link, (0.1, 0.2, 0.3)) for link in range(len(links))]
    robot = RobotGeometry(**body.model_dump(), keypoints=keypoints, support_from_base=np.eye(4).tolist())
    joints = np.array([0.7, 0.2])

    points = robot.keypoint_positions(robot.link_poses(joints))
    jacobian = robot.joint_jacobian(robot.link_poses(joints), points, np.arange(len(links)))

    stepped = robot.keypoint_positions(robot.link_poses(joints + STEP * np.eye(2)))
    assert jacobian == pytest.approx(np.moveaxis(stepped - points, 0, -1) / STEP, abs=1e-5)
