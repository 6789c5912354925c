"""Small arms, arms with few joints and mobile robots with two arms, given only their files."""

import logging

import numpy as np
import pytest
from box_robots import FINGERTIP_HEIGHT, BoxRobot, Y, Z, arm_file, mobile_file
from helpers import labels_of, world_of
from oracles import mujoco_frames
from release import FIXTURES, read

import synthgen
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.farm.claim import spec_to_continue
from synthgen.sampling.build import build_world, load_arm
from synthgen.sampling.sampler import run_pilot, sample
from synthgen.spec.values import Number

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Gimbal lock")]
DESKTOP = 0.4  # The scale of the box robots here. Their small links are also quick to prepare.


def lowest_points(world, scenes):
    """(n, links): the height of each drawn link's lowest vertex."""
    heights = []
    for part in range(len(world.links)):
        up = scenes.world_from_part[:, 0, part, 2]
        vertices = world.shapes[world.parts[part].shape].mesh.vertices
        heights.append((up[:, :3] @ vertices.T).min(axis=1) + up[:, 3])
    return np.transpose(heights)


@pytest.mark.parametrize("joints", [4, 5])
def test_a_desktop_arm_with_few_joints_points_its_own_jaw_down_at_a_small_block(tmp_path, joints):
    file = arm_file(tmp_path, "jaw", joints, scale=DESKTOP)
    robot = {"scene.robot.model": file}
    world = world_of("fine", robot)
    assert "robot/clamp" not in world.mask_ids
    size = world.robot_size
    assert 0.28 < size < 0.33

    frames = mujoco_frames(file)
    jaw = world.arm.body.names[-2]
    at_zero = frames({joint.name: 0 for joint in world.arm.body.joints})
    palm = world.arm.body.names[world.arm.body.links[world.arm.body.index(jaw)].parent]
    palm_from_base = np.linalg.inv(at_zero[palm])
    headings = []
    for label in labels_of("fine", 30, robot):
        base_from_upright = frames(label["objects"]["robot"]["joints"])[palm] @ palm_from_base
        tip = base_from_upright @ [0.02 * DESKTOP, 0, FINGERTIP_HEIGHT * DESKTOP, 1]
        assert base_from_upright[2, 2] == pytest.approx(-1, abs=1e-5)
        assert tip[2] == pytest.approx(0.15 * size, abs=5e-4)
        assert max(label["objects"]["block"]["size"]) <= 0.1 * size
        assert max(abs(label["target"]["x"]), abs(label["target"]["y"])) <= 0.06 * size
        headings.append(base_from_upright[:2, 1] @ tip[:2] / np.linalg.norm(tip[:2]))
    assert (np.ptp(headings) > 1) == (joints == 5)  # Without a roll, the hand stays in the plane of the arm.


def test_an_arm_that_cannot_point_down_does_coarse_and_is_told_why_not_fine(tmp_path):
    robot = {"scene.robot.model": arm_file(tmp_path, joints=2, scale=DESKTOP)}
    run_pilot(world_of("coarse", robot))
    with pytest.raises(InputError, match=r"cannot point down.*With its 2 joint"):
        run_pilot(world_of("fine", robot))


def test_the_clamp_follows_a_small_or_a_large_arm_and_the_choice_is_told(tmp_path, caplog):
    lengths = []
    for scale in (0.5, 1, 2, 5):
        with caplog.at_level(logging.INFO):
            arm = load_arm(synthgen.load_spec("fine", {"scene.robot.model": arm_file(tmp_path, scale=scale)}), {})
        lengths.append(arm.body.links[arm.tip].parent_from_link[2, 3])
    assert lengths == pytest.approx([0.0575, 0.115, 0.115, 0.23])
    assert "the built-in clamp at 50% of its size, on the link n5" in caplog.text
    assert "--tool-link" in caplog.text


def test_a_dataset_of_the_first_release_keeps_the_clamp_that_it_had_on_a_jaw(tmp_path):
    boxes = BoxRobot(scale=DESKTOP)
    boxes.add_hand(boxes.add_arm(boxes.add_base()), "jaw")
    spec = synthgen.load_spec("coarse", {"scene.robot.model": boxes.save(tmp_path / "arm.urdf"), "textures.count": 4})
    manifest = read_manifest(open_store(FIXTURES / "half_finished"))
    manifest["spec"] = read("specs.json")["coarse"]
    manifest["spec"]["scene"]["robot"]["model"] = spec.scene.robot.model
    manifest["spec"]["textures"]["count"] = 4

    world = build_world(spec_to_continue(spec, manifest), first_release=True)
    assert world.tool_frame["link"] == "n7"  # The jaw.
    assert world.arm.body.links[world.arm.tip].parent_from_link[2, 3] == pytest.approx(0.115)
    assert world.robot_size == round((0.84 + np.hypot(0.015, 0.02)) * DESKTOP / 1.004, 3)
    assert world.spec.objects["block"].size_mm.x == Number(uniform=(25, 100))


def test_a_mobile_robot_with_two_arms_stands_on_its_wheels(tmp_path):
    world = world_of("fine", {"scene.robot.model": mobile_file(tmp_path)})
    scenes = sample(world, 0, range(20))
    lowest = lowest_points(world, scenes)
    wheels = [world.names.index(f"robot/n{link}") for link in (2, 4, 6, 8)]
    np.testing.assert_allclose(lowest[:, wheels], 0, atol=2e-5)
    assert lowest.min() > -2e-5
    assert (np.ptp(scenes.joints[:, 0, 8:], axis=0) > 0).all()  # The head, both arms and all fingers move.


def test_an_arm_without_a_base_stands_on_its_shoulder(tmp_path):
    boxes = BoxRobot(scale=DESKTOP)
    boxes.add_arm(boxes.add(None, [0, 0, 0], []), at=-0.08 * Z, joints=2)  # Its first link begins at -0.03.
    world = world_of("coarse", {"scene.robot.model": boxes.save(tmp_path / "baseless.urdf")})
    assert world.world_from_base[2, 3] == pytest.approx(0.03 * DESKTOP, abs=3e-4)
    assert 0 < lowest_points(world, sample(world, 0, range(3))).min() < 3e-4


def test_an_arm_that_works_below_its_base_hangs_above_the_floor(tmp_path):
    boxes = BoxRobot(scale=DESKTOP)
    link = boxes.add_base()
    for top in (0, -0.2):
        link = boxes.add(link, Z * top, [(Z * (top - 0.1), [0.03, 0.03, 0.2])], Y, (-1, 1))
    world = world_of("coarse", {"scene.robot.model": boxes.save(tmp_path / "hanging.urdf")})
    run_pilot(world)
    lowest = lowest_points(world, sample(world, 0, range(20)))
    assert 0 < lowest.min() < 0.03


@pytest.mark.parametrize(
    ("joints_deg", "links"),
    [
        ({"joint_2": 110, "joint_3": 20}, r"floor or the table \(most often link_4"),
        (
            {"joint_2": 60, "joint_3": 70, "joint_4": 0, "joint_5": 100},
            r"another link \(most often base_link and link_4",
        ),
    ],
)
def test_where_no_pose_is_free_of_collisions_the_message_names_the_links(joints_deg, links):
    with pytest.raises(InputError, match=links):
        run_pilot(world_of("coarse", {"robot.joints_deg": joints_deg, "objects.block.place.reachable": False}))
