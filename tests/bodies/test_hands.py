"""The hand and its tip are found from joints and shapes, whatever the links are called and however they are turned."""

import numpy as np
import pytest
from box_robots import FINGERTIP_HEIGHT, FLANGE_HEIGHT, BoxRobot, X, Y, Z, arm_file, mobile_file

from synthgen.bodies.anatomy import find_anatomy
from synthgen.bodies.arm import assemble_arm
from synthgen.bodies.models import load_model

pytestmark = pytest.mark.filterwarnings("ignore:Gimbal lock")


def tip_at_zero(robot, anatomy):
    body = assemble_arm(robot, anatomy, None, None).body
    return body.forward(np.zeros(len(body.joints)))[-1]


@pytest.mark.parametrize(
    ("hand", "joints", "gripper", "tip"),
    [
        ("jaw", 5, "one moving jaw", [0.02, 0, FINGERTIP_HEIGHT]),
        ("jaw", 4, "one moving jaw", [0.02, 0, FINGERTIP_HEIGHT]),
        ("loose jaw", 5, "one moving jaw", [0.025, 0, FINGERTIP_HEIGHT]),  # No limit stops it at the fixed jaw.
        ("parallel", 5, "moving fingers", [0, 0, FINGERTIP_HEIGHT]),
        ("three", 5, "moving fingers", [0, 0, FINGERTIP_HEIGHT]),
        ("fixed", 5, "fixed fingers", [0, 0, FINGERTIP_HEIGHT]),
        ("plate", 5, None, [0, 0, FLANGE_HEIGHT + 0.02]),
        (None, 5, None, [0, 0, FLANGE_HEIGHT]),
        (None, 4, None, [0, 0, 0.8]),  # A last joint that pitches is no jaw.
        (None, 2, None, [0, 0, 0.42]),
    ],
)
def test_the_tip_lies_between_the_fingertips_and_points_out_of_the_hand(tmp_path, hand, joints, gripper, tip):
    for seed, scale in enumerate([0.4, 1, 2.5]):
        robot = load_model(arm_file(tmp_path, hand, joints, seed, scale))
        anatomy = find_anatomy(robot)
        assert anatomy.hand.gripper == gripper
        base_from_tip = tip_at_zero(robot, anatomy)
        np.testing.assert_allclose(base_from_tip[:3, 3] / scale, tip, atol=0.002)
        np.testing.assert_allclose(base_from_tip[:3, 2], Z, atol=1e-3)


def test_a_frame_between_the_fingers_is_the_tip_and_a_cameras_frame_is_not(tmp_path):
    boxes = BoxRobot()
    flange = boxes.add_arm(boxes.add_base())
    boxes.add_hand(flange, "parallel")
    boxes.add(flange, [0.07, 0, 0.9], [])
    marked = boxes.add(flange, [0, 0, 0.935], [])
    robot = load_model(boxes.save(tmp_path / "arm.urdf"))
    anatomy = find_anatomy(robot)
    assert robot.names[anatomy.hand.link] == marked
    np.testing.assert_allclose(tip_at_zero(robot, anatomy)[:3, 2:], [[0, 0], [0, 0], [1, 0.935]], atol=1e-3)


def test_a_mobile_robot_has_its_wheels_parked_and_offers_its_other_arm(tmp_path):
    robot = load_model(mobile_file(tmp_path))
    anatomy = find_anatomy(robot)
    assert sorted(robot.joints[joint].name for joint in anatomy.parked) == [f"to_n{link}" for link in range(1, 9)]
    (other,) = anatomy.other_tool_links
    tips = [tip_at_zero(robot, each)[:3, 3] for each in (anatomy, find_anatomy(robot, other))]
    np.testing.assert_allclose(tips, [[0, 0.2, FINGERTIP_HEIGHT], [0, -0.2, FINGERTIP_HEIGHT]], atol=1e-3)


def test_short_arms_on_a_tall_torso_are_not_its_fingers(tmp_path):
    boxes = BoxRobot(scale=0.5)
    torso = boxes.add_base()
    for height in (0.1, 1.5, 3):
        torso = boxes.add(torso, Z * height, [(Z * height, [0.1, 0.1, 0.1])], Y)
    for at in (3 * Z + 0.2 * Y, 3 * Z - 0.2 * Y):
        boxes.add_arm(boxes.add(torso, at, []), at)
    boxes.add(torso, 3 * Z, [(3.1 * Z, [0.1, 0.1, 0.1])], Z)
    robot = load_model(boxes.save(tmp_path / "tall.urdf"))
    tip = tip_at_zero(robot, find_anatomy(robot))
    np.testing.assert_allclose(tip[:3, 3] / 0.5, [0, 0.2, 3 + FLANGE_HEIGHT], atol=0.002)


@pytest.mark.parametrize(("axis", "limits"), [(Z, (-3, 3)), (-Z, (-3, 3)), (X, (-1, 1))])
def test_a_last_link_that_is_not_drawn_points_out_of_the_arm(tmp_path, axis, limits):
    boxes = BoxRobot()
    boxes.add(boxes.add_arm(boxes.add_base(), joints=4), 0.72 * Z, [], axis, limits)
    robot = load_model(boxes.save(tmp_path / "arm.urdf"))
    np.testing.assert_allclose(tip_at_zero(robot, find_anatomy(robot))[:3, 2:], [[0, 0], [0, 0], [1, 0.8]], atol=1e-3)


def test_a_scaras_quill_points_down(tmp_path):
    boxes = BoxRobot()
    link = boxes.add(None, [0, 0, 0], [(0.2 * Z, [0.1, 0.1, 0.4])])
    for x in (0, 0.3):
        link = boxes.add(link, [x, 0, 0.42], [([x + 0.15, 0, 0.42], [0.38, 0.08, 0.04])], Z)
    link = boxes.add(link, [0.6, 0, 0.42], [], Z, (-0.2, 0), "prismatic")
    boxes.add(link, [0.6, 0, 0.42], [([0.6, 0, 0.5], [0.02, 0.02, 0.4])], Z, (-3, 3))
    robot = load_model(boxes.save(tmp_path / "scara.urdf"))
    anatomy = find_anatomy(robot)
    assert anatomy.hand.gripper is None
    np.testing.assert_allclose(tip_at_zero(robot, anatomy)[:3, 2:], [[0, 0.6], [0, 0], [-1, 0.3]], atol=1e-3)


def test_a_robot_that_stands_on_all_its_limbs_has_no_arm(tmp_path):
    boxes = BoxRobot()
    trunk = boxes.add(None, [0, 0, 0], [([0, 0, 0], [0.5, 0.2, 0.1])])
    for at in (0.2 * X + 0.12 * Y, 0.2 * X - 0.12 * Y, -0.2 * X):
        boxes.add(trunk, at, [(at - 0.2 * Z, [0.03, 0.03, 0.4])], Y)
    anatomy = find_anatomy(load_model(boxes.save(tmp_path / "tripod.urdf")))
    assert not anatomy.has_arm
    assert len(anatomy.parked) == 3


@pytest.mark.slow
def test_the_so101s_jaw_closes_where_its_makers_put_their_frame(data):
    urdf = data / "robots/so101/so101_new_calib.urdf"
    robot = load_model(urdf)
    marked = tip_at_zero(robot, find_anatomy(robot))
    np.testing.assert_allclose(marked, robot.pose_of(robot.index("gripper_frame_link"), np.zeros(6)), atol=1e-9)
    measured = tip_at_zero(robot, find_anatomy(robot, robot.index("gripper_link")))
    np.testing.assert_allclose(measured[:3, 2:], marked[:3, 2:], atol=0.008)
