"""Users' own robots, and robots on a mount."""

import numpy as np
import pytest
import shapely
from helpers import labels_of, samples_of, world_of
from oracles import BUILT_IN, box_outline, mujoco_frames

from synthgen.sampling.sampler import run_pilot

pytestmark = pytest.mark.slow

ARMS = {  # Each arm's file, and whether it gets the built-in clamp because it has no fingers.
    "kuka_iiwa/model.urdf": True,
    "panda/robots/panda_description/urdf/panda.urdf": False,
    "ur5/robots/ur_description/urdf/ur5_robot.urdf": True,
    "xarm7_glb/xarm7_textured.urdf": True,
}


@pytest.mark.filterwarnings("error::synthgen.sampling.sampler.SkewWarning")
@pytest.mark.parametrize(("urdf", "gets_clamp"), ARMS.items())
def test_every_arm_does_all_three_tasks_given_only_its_file(data, urdf, gets_clamp):
    robot = {"scene.robot.model": data / "robots" / urdf}
    run_pilot(world_of("coarse", robot))
    world = world_of("tool", robot)  # All three tasks have the same tool, robot size and ids for the links.
    run_pilot(world)
    assert ("robot/clamp" in world.mask_ids) == gets_clamp
    tool = [world.mask_ids[world.names[part]] for part in world.tool_parts]
    for made in samples_of("fine", 8, robot, passes="mask"):
        assert np.isin(made.mask, tool).sum() > 100
        eye = np.linalg.inv(made.label["camera"]["camera_from_base"])[:2, 3]
        assert 1 <= np.linalg.norm(eye) / world.robot_size <= 2.8


def test_ranges_follow_the_robot_and_are_the_papers_for_the_irb120(official):
    assert world_of("fine").robot_size == world_of("fine", {"scene.robot.model": official}).robot_size == 1
    labels = labels_of("coarse", 200, {"scene.robot.reference_length_m": 2.008})
    reach = [np.hypot(label["target"]["x"], label["target"]["y"]) for label in labels]
    assert 0.24 < max(reach) <= 0.2525


@pytest.mark.parametrize("kind", ["pedestal", "wall"])
def test_a_mounted_robot_is_labelled_in_its_own_base_frame(kind):
    mounted = {"scene.robot.mount": {"kind": kind, "height_m": 0.35}}
    frames = mujoco_frames(BUILT_IN)
    ids = world_of("fine", mounted).mask_ids
    for made in samples_of("fine", 10, mounted, passes="mask"):
        label = made.label
        support_from_base = np.linalg.inv(label["base_from_support"])
        assert support_from_base[2, 2:] == pytest.approx([float(kind == "pedestal"), 0.35])
        flange = support_from_base @ frames(label["objects"]["robot"]["joints"])["tool0"]
        assert flange[2, 2:] == pytest.approx([-1, 0.265], abs=1e-6)
        rows, columns = np.nonzero(made.mask == ids["block"])
        assert len(rows)
        assert shapely.contains_xy(box_outline(label).buffer(0.05), columns, rows).all()


def test_a_robot_that_its_world_link_puts_elsewhere_still_stands_on_the_floor(tmp_path):
    joint = (
        '<joint name="w" type="fixed"><parent link="world"/><child link="base_link"/><origin xyz="2 1 0.75"/></joint>'
    )
    text = BUILT_IN.read_text().replace('filename="', f'filename="{BUILT_IN.parent}/')
    (tmp_path / "cell.urdf").write_text(text.replace("</robot>", f'<link name="world"/>{joint}</robot>'))
    in_cell = labels_of("coarse", 5, {"scene.robot.model": tmp_path / "cell.urdf"})
    for moved, plain in zip(in_cell, labels_of("coarse", 5), strict=True):
        assert moved["target"] == pytest.approx(plain["target"])
        shift = np.subtract(
            moved["objects"]["block"]["base_from_object"], plain["objects"]["block"]["base_from_object"]
        )
        assert shift[:3, 3] == pytest.approx([2, 1, 0.75])
