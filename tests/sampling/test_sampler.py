"""Scenes follow the spec's distributions and cameras, or the user is told why they cannot."""

import itertools

import numpy as np
import pytest
import shapely
from helpers import labels_of, samples_of, world_of
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import BUILT_IN, box_outline, mujoco_frames, project
from scipy import stats

from synthgen import InputError
from synthgen.geometry.transforms import heading
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import SkewWarning, run_pilot, sample

UNCONSTRAINED = {"camera.keep": {"in_frame": [], "visible": []}}


def assert_uniform(values, low, high):
    values = np.asarray(values)
    assert low - 1e-6 <= values.min()
    assert values.max() <= high + 1e-6
    assert stats.kstest(values, stats.uniform(low, high - low).cdf).pvalue > 1e-3


@pytest.mark.slow
@settings(max_examples=6)
@given(st.sampled_from(["fine", "coarse", "tool"]), st.lists(st.integers(0, 10**9 - 2), min_size=2, max_size=30))
def test_a_scene_is_the_same_in_any_batch(task, indices):
    world = world_of(task)
    together = sample(world, 3, indices)
    alone = sample(world, 3, indices[-1:])
    assert labels(world, together)[-1] == labels(world, alone)[0]
    np.testing.assert_array_equal(together.materials.tint[-1], alone.materials.tint[0])
    assert labels(world, sample(world, 4, indices[-1:])) != labels(world, alone)


@pytest.mark.slow
def test_cameras_follow_the_spec_before_rejection():
    found = labels_of("coarse", 2000, UNCONSTRAINED | {"camera.aim.radius_m": 0})
    poses = np.linalg.inv([label["camera"]["camera_from_base"] for label in found])
    eye = poses[:, :3, 3]
    right = poses[:, :3, 0]
    forward = poses[:, :3, 2]
    radius = np.hypot(eye[:, 0], eye[:, 1])
    assert_uniform(radius, 1, 2.8)
    assert_uniform(np.arctan2(eye[:, 1], eye[:, 0]), -np.pi, np.pi)
    assert_uniform(eye[:, 2], 0.7, 1.3)
    assert_uniform([label["camera"]["K"][0][0] * 24 / 256 for label in found], 45, 75)
    level = np.hypot(forward[:, 0], forward[:, 1])
    assert_uniform(np.degrees(np.arcsin(right[:, 2] / level)), -8, 8)
    assert_uniform(eye[:, 2] + forward[:, 2] / level * radius, 0, 0.5)


@pytest.mark.slow
def test_fine_targets_keep_their_distribution_and_agree_with_the_poses():
    found = labels_of("fine", 3000)
    targets = np.array([list(label["target"].values()) for label in found])
    assert_uniform(targets[:, 0], -0.06, 0.06)
    assert_uniform(targets[:, 1], -0.06, 0.06)
    assert_uniform(targets[:, 2], 0, np.pi)
    sizes = np.array([label["objects"]["block"]["size"] for label in found])
    assert (sizes[:, 0] >= sizes[:, 1]).all()
    assert_uniform(sizes.ravel(), 0.025, 0.1)
    block = np.array([label["objects"]["block"]["base_from_object"] for label in found])
    # The tool points down, so turning its frame over about x gives the heading frame, with z up.
    relative = np.linalg.inv([label["tool"]["base_from_tool"] @ np.diag([1, -1, -1, 1]) for label in found]) @ block
    np.testing.assert_allclose(relative[:, :2, 3], targets[:, :2], atol=1e-6)
    np.testing.assert_allclose(np.sin(np.arctan2(relative[:, 1, 0], relative[:, 0, 0]) - targets[:, 2]), 0, atol=1e-6)
    np.testing.assert_allclose(block[:, 2, 3], sizes[:, 2] / 2, atol=1e-12)


@pytest.mark.slow
def test_coarse_blocks_lie_evenly_within_reach_and_joints_span_their_limits():
    found = labels_of("coarse", 3000)
    x, y, theta = np.array([list(label["target"].values()) for label in found]).T
    outer = np.hypot(x, y) > 0.33
    assert_uniform((x**2 + y**2)[outer], 0.33**2, 0.505**2)
    assert_uniform(np.degrees(np.arctan2(y, x))[outer], -165.001, 165.001)
    assert_uniform(theta, 0, np.pi)
    np.testing.assert_allclose([label["objects"]["block"]["base_from_object"][0][3] for label in found], x, atol=1e-12)
    assert_uniform([np.degrees(label["objects"]["robot"]["joints"]["joint_6"]) for label in found], -400, 400)
    for label in found[:300]:
        pixels = project(label, [[0, 0, 0], np.array(label["objects"]["block"]["base_from_object"])[:3, 3]])
        assert np.abs(pixels - 127.5).max() < 112
        assert label["objects"]["block"]["visible"] >= 0.1


@pytest.mark.slow
def test_joint_ranges_can_be_narrowed_but_not_widened():
    narrowed = {"robot.joints_deg": {"joint_1": {"uniform": [10, 40]}}}
    for task in ("coarse", "fine"):
        values = np.degrees([label["objects"]["robot"]["joints"]["joint_1"] for label in labels_of(task, 60, narrowed)])
        assert 10 <= values.min() < 14
        assert 36 < values.max() <= 40
    with pytest.raises(InputError, match="joint_1: goes beyond the joint's limits, -165 to 165"):
        world_of("coarse", {"robot.joints_deg.joint_1": 170})
    with pytest.raises(InputError, match="Did you mean 'joint_1'"):
        world_of("coarse", {"robot.joints_deg.joint1": 0})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"robot.tool_down.height_mm": 2000}, "the tool cannot point down there"),
        ({"camera.zoom": 200}, r"is out of frame \(camera.keep.in_frame\)"),
        ({"objects.block.size_mm": 400}, "the robot goes through block"),
        ({"scene.room.size_m": 1.5}, "could reach a wall"),
    ],
)
def test_an_impossible_spec_names_the_constraint(overrides, cause):
    with pytest.raises(InputError, match=f"cannot be met.*{cause}"):
        run_pilot(world_of("fine", overrides))


@pytest.mark.slow
def test_a_barely_possible_spec_warns_and_still_gives_valid_scenes():
    overrides = {"camera.zoom": 9}
    with pytest.warns(SkewWarning, match="must be drawn again.*out of frame"):
        run_pilot(world_of("fine", overrides))
    for label in labels_of("fine", 40, overrides):
        assert np.abs(np.array(label["tool"]["pixel"]) - 127.5).max() < 112


def test_a_heading_does_not_depend_on_where_its_array_lies_in_memory():
    rng = np.random.default_rng(0)
    kept = []
    for n in rng.integers(100, 3000, 300):
        poses = rng.normal(size=(n, 4, 4))
        kept.append((poses, heading(poses)))
    for poses, headings in kept:
        assert np.array_equal(headings, np.arctan2(poses[:, 1, 0].copy(), poses[:, 0, 0].copy()))


@pytest.mark.slow
def test_fixed_and_wrist_cameras_give_several_views_of_one_scene():
    K = [[200, 0, 120], [0, 180, 131], [0, 0, 1]]
    above = [[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 1.6], [0, 0, 0, 1]]
    wrist = [[1, 0, 0, 0.07], [0, 1, 0, 0], [0, 0, 1, 0.05], [0, 0, 0, 1]]
    cameras = [{"K": K, "link_from_camera": above}, {"K": K, "link": "tool0", "link_from_camera": wrist}]
    rig = {"camera.calibrated": cameras, "camera.keep": {"in_frame": [], "visible": []}}
    made = samples_of("fine", 5, rig | {"camera.jitter.position_mm": {"uniform": [-2, 2]}}, passes="mask")
    frames = mujoco_frames(BUILT_IN)
    block = world_of("fine").mask_ids["block"]
    assert [(s.label["scene"], s.label["view"]) for s in made] == list(itertools.product(range(5), range(2)))
    for fixed, moving in zip(made[::2], made[1::2], strict=True):
        assert fixed.label["target"] == moving.label["target"]
        tool = frames(moving.label["objects"]["robot"]["joints"])["tool0"]
        for view, expected in ((fixed, above), (moving, tool @ wrist)):
            error = np.array(view.label["camera"]["camera_from_base"]) @ expected - np.eye(4)
            assert view.label["camera"]["K"] == K
            assert 1e-5 < np.abs(error).max() <= 0.002
            rows, columns = np.nonzero(view.mask == block)
            assert shapely.contains_xy(box_outline(view.label).buffer(0.05), columns, rows).all()
    assert sum((s.mask == block).sum() for s in made[1::2]) > 3000
