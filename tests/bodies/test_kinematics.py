"""Forward and inverse kinematics and the tool's mount, against MuJoCo and the maker's files."""

import numpy as np
import pytest
import trimesh
from helpers import labels_of
from oracles import BUILT_IN, CLAMP_LENGTH, mujoco_frames
from scipy import stats

from synthgen.bodies.urdf import load_kinematics

pytestmark = pytest.mark.slow


def test_the_built_in_robot_has_the_official_frames_and_limits(official):
    ours = load_kinematics(BUILT_IN)
    theirs = load_kinematics(official)
    np.testing.assert_allclose(ours.limits, theirs.limits, atol=1e-5)
    joints = np.random.default_rng(0).uniform(*ours.limits, (20, 6))
    same = [theirs.index(name) for name in ours.names]
    np.testing.assert_allclose(ours.forward(joints), theirs.forward(joints)[:, same], atol=1e-12)


def test_link_and_tool_poses_match_mujoco():
    frames = mujoco_frames(BUILT_IN)
    for label in labels_of("fine", 50, {"labels.extras": "links"}):
        robot = label["objects"]["robot"]
        expected = frames(robot["joints"])
        for name, link in robot["links"].items():
            np.testing.assert_allclose(link["base_from_link"], expected.get(name, expected["tool0"]), atol=1e-9)
        tip = expected["tool0"] @ trimesh.transformations.translation_matrix([0, 0, CLAMP_LENGTH])
        np.testing.assert_allclose(label["tool"]["base_from_tool"], tip, atol=1e-9)
        np.testing.assert_allclose(tip[2, 2:], [-1, 0.15], atol=1e-6)


def test_tips_cover_the_reachable_sector_and_all_headings_evenly():
    found = labels_of("fine", 3000)
    poses = np.array([label["tool"]["base_from_tool"] for label in found])
    radius = np.hypot(poses[:, 0, 3], poses[:, 1, 3])
    bearing = np.arctan2(poses[:, 1, 3], poses[:, 0, 3])
    assert 0.5 < radius.max() <= 0.505 + 1e-6
    # Beyond 0.33 m nothing is in the way, and joint 1 alone limits the sector.
    free = radius > 0.33
    sector = np.radians(165)
    assert stats.kstest(radius[free] ** 2, stats.uniform(0.33**2, 0.505**2 - 0.33**2).cdf).pvalue > 1e-3
    assert stats.kstest(bearing[free], stats.uniform(-sector, 2 * sector).cdf).pvalue > 1e-3
    assert sector - 0.02 < np.abs(bearing[free]).max() <= sector + 1e-5
    heading = np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
    assert stats.kstest(heading, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3
    joints = np.array([list(label["objects"]["robot"]["joints"].values()) for label in found])
    assert (np.abs(np.degrees(joints)) <= np.array([165, 110, 110, 160, 120, 400]) + 1e-3).all()
    assert np.degrees(joints[:, 2]).max() <= 70 + 1e-3


def test_a_seven_joint_arm_points_down_within_its_limits(data):
    urdf = data / "robots/kuka_iiwa/model.urdf"
    frames = mujoco_frames(urdf)
    lower, upper = load_kinematics(urdf).limits
    for label in labels_of("fine", 100, {"scene.robot.model": urdf}):
        joints = label["objects"]["robot"]["joints"]
        flange = frames(joints)["lbr_iiwa_link_7"]
        tip = np.array(label["tool"]["base_from_tool"])
        np.testing.assert_allclose([flange[2, 2], *flange[:2, 3]], [-1, *tip[:2, 3]], atol=1e-6)
        values = np.array(list(joints.values()))
        assert ((lower <= values) & (values <= upper)).all()


def test_a_users_mesh_or_urdf_takes_the_clamps_place(tmp_path):
    trimesh.creation.cylinder(10, segment=[[0, 0, 0], [0, 0, 80]]).export(tmp_path / "pen.stl")
    (tmp_path / "pen.urdf").write_text(
        '<robot name="p"><link name="link_6"><visual><geometry><mesh filename="pen.stl" scale="1e-3 1e-3 2e-3"/>'
        "</geometry></visual></link></robot>"
    )
    frames = mujoco_frames(BUILT_IN)
    for tool, length in (
        ({"model": tmp_path / "pen.stl", "unit": "mm"}, 0.08),
        ({"model": tmp_path / "pen.urdf"}, 0.16),
    ):
        label = labels_of("fine", 1, {"scene.tool": tool})[0]
        assert frames(label["objects"]["robot"]["joints"])["tool0"][2, 3] == pytest.approx(0.15 + length, abs=1e-6)
