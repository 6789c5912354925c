"""Users' own robots, objects, cameras and randomizers."""

import itertools

import cv2
import fcl
import numpy as np
import pytest
import shapely
import trimesh
from helpers import SILHOUETTES, labels_of, samples_of, world_of
from oracles import BUILT_IN, box_outline, mujoco_frames, project
from PIL import Image

from synthgen import InputError
from synthgen.sampling.sampler import pilot, sample

ARMS = {
    "kuka_iiwa/model.urdf": True,
    "panda/robots/panda_description/urdf/panda.urdf": False,
    "ur5/robots/ur_description/urdf/ur5_robot.urdf": True,
    "xarm7_glb/xarm7_textured.urdf": True,
}
FLAT_LIGHT = {"image.format": "png", "lights.key.strength": 0, "ambient": {"strength": 1, "temperature_k": 6500}}


@pytest.mark.filterwarnings("error::synthgen.sampling.sampler.SkewWarning")
@pytest.mark.parametrize(("urdf", "gets_clamp"), ARMS.items())
def test_every_arm_does_all_three_tasks_given_only_its_file(data, urdf, gets_clamp):
    robot = {"scene.robot.model": data / "robots" / urdf}
    for task in ("coarse", "tool"):
        pilot(world_of(task, robot))
    world = world_of("fine", robot)
    assert ("robot/clamp" in world.mask_ids) == gets_clamp
    tool = [world.mask_ids[world.names[part]] for part in world.tool_parts]
    for made in samples_of("fine", 8, robot, passes="mask"):
        assert np.isin(made.mask, tool).sum() > 100
        eye = np.linalg.inv(made.label["camera"]["camera_from_base"])[:2, 3]
        assert 1 <= np.linalg.norm(eye) / world.robot_size <= 2.8


def test_ranges_follow_the_robot_and_are_the_papers_for_the_irb120(official, tmp_path):
    assert world_of("fine").robot_size == world_of("fine", {"scene.robot.model": official}).robot_size == 1
    reach = [
        np.hypot(k["target"]["x"], k["target"]["y"])
        for k in labels_of("coarse", 200, {"scene.robot.reference_length_m": 2.008})
    ]
    assert 0.24 < max(reach) <= 0.2525


def test_a_robots_own_colours_are_kept_jittered_or_replaced():
    def hues(keep, jitter):
        looks = FLAT_LIGHT | {"materials.robot": {"keep": keep, "jitter": jitter, "tint": 0.3}}
        link = world_of("coarse").mask_ids["robot/link_2"]
        means = np.array([s.image[s.mask == link].mean(axis=0) for s in samples_of("coarse", 8, looks, passes="mask")])
        return np.abs(means / means.sum(axis=1, keepdims=True) - np.array([0.93, 0.42, 0.1]) / 1.45).max(axis=1)

    assert hues(1, 0).max() < 0.03 < hues(0, 1).max() < 0.15 < hues(0, 0).mean()


@pytest.mark.parametrize("engine", ["raster", "cycles"])
def test_a_meshs_own_texture_is_the_right_way_up(tmp_path, engine):
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:32, :, 0], picture[:, 32:, 1] = 255, 255  # red at the top, green on the right
    slab = trimesh.creation.box((0.1, 0.1, 0.1))
    slab.visual = trimesh.visual.TextureVisuals(slab.vertices[:, :2] * 9.8 + 0.5, image=Image.fromarray(picture))
    slab.export(tmp_path / "slab.obj")
    own = {"objects.block.shape": tmp_path / "slab.obj", "materials.block": {"keep": 1, "specular": 0}}
    small = {"image.width": 96, "image.height": 96, "cycles.samples": 4}
    agree = []
    for made in samples_of("fine", 4, FLAT_LIGHT | own | small, passes="mask,coords", engine=engine):
        here = cv2.erode((made.mask == world_of("fine").mask_ids["block"]).astype(np.uint8), None) == 1
        agree += list((made.image[here][:, :2] > 70) == (made.coords[here][:, [1, 0]] > 0.5))
    assert len(agree) > 500
    assert np.mean(agree) > 0.9


@pytest.fixture
def bracket(tmp_path):
    """A part in millimetres, far from its own origin, that can lie in several ways."""
    boxes = [trimesh.creation.box(bounds=bounds) for bounds in ([[0, 0, 0], [80, 40, 10]], [[0, 0, 10], [10, 40, 50]])]
    mesh = trimesh.boolean.union(boxes).apply_translation([200, 0, 30])
    mesh.export(tmp_path / "bracket.stl")
    return tmp_path / "bracket.stl", mesh.apply_scale(1e-3)


def test_meshes_rest_stably_apart_with_full_poses(bracket):
    path, mesh = bracket
    with pytest.raises(InputError, match="80 m long.*objects.block.unit"):
        world_of("coarse", {"objects.block.shape": path})
    ups, counts = set(), set()
    for label in labels_of("coarse", 60, {"objects.block": {"shape": path, "unit": "mm", "count": {"choice": [1, 4]}}}):
        poses = [np.array(entry["base_from_object"]) for name, entry in label["objects"].items() if name != "robot"]
        placed = [mesh.copy().apply_transform(pose) for pose in poses]
        counts.add(len(placed))
        for pose, part in zip(poses, placed, strict=True):
            assert part.bounds[0, 2] == pytest.approx(0, abs=1e-9)
            feet = shapely.MultiPoint(part.vertices[part.vertices[:, 2] < 1e-6, :2]).convex_hull
            assert feet.contains(shapely.Point(part.center_mass[:2]))
            ups.add(tuple(np.round(pose[2, :3], 2) + 0))
        solids = [fcl.CollisionObject(trimesh.collision.mesh_to_BVH(part), fcl.Transform()) for part in placed]
        assert not any(fcl.collide(a, b) for a, b in itertools.combinations(solids, 2))
        middle = trimesh.transform_points([mesh.bounds.mean(axis=0)], poses[0])[0]
        assert [label["target"]["x"], label["target"]["y"]] == pytest.approx(middle[:2], abs=1e-6)
    assert len(ups) >= 4
    assert counts == {1, 4}


def test_a_declared_symmetry_folds_the_targets_angle(tmp_path):
    trimesh.creation.cylinder(0.04, 0.01, sections=6).export(tmp_path / "nut.stl")
    nut = {"shape": tmp_path / "nut.stl", "symmetry": {"axis": "z", "order": 6}}
    flat = [
        k
        for k in labels_of("coarse", 100, {"objects.block": nut})
        if abs(k["objects"]["block"]["base_from_object"][2][2]) > 0.99
    ]
    assert 0.9 * np.pi / 3 < max(label["target"]["theta"] for label in flat) < np.pi / 3


@pytest.mark.parametrize("kind", ["pedestal", "wall"])
def test_a_mounted_robot_is_labelled_in_its_own_base_frame(kind):
    mounted, frames = {"scene.robot.mount": {"kind": kind, "height_m": 0.35}}, mujoco_frames(BUILT_IN)
    ids = world_of("fine", mounted).mask_ids
    for made in samples_of("fine", 10, mounted, passes="mask"):
        label, support_from_base = made.label, np.linalg.inv(made.label["base_from_support"])
        assert support_from_base[2, 2:] == pytest.approx([float(kind == "pedestal"), 0.35])
        flange = support_from_base @ frames(label["objects"]["robot"]["joints"])["tool0"]
        assert flange[2, 2:] == pytest.approx([-1, 0.265], abs=1e-6)
        rows, columns = np.nonzero(made.mask == ids["block"])
        assert len(rows)
        assert shapely.contains_xy(box_outline(label).buffer(0.05), columns, rows).all()


def test_fixed_and_wrist_cameras_give_several_views_of_one_scene():
    K = [[200, 0, 120], [0, 180, 131], [0, 0, 1]]
    above = [[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 1.6], [0, 0, 0, 1]]
    wrist = [[1, 0, 0, 0.07], [0, 1, 0, 0], [0, 0, 1, 0.05], [0, 0, 0, 1]]
    cameras = [{"K": K, "link_from_camera": above}, {"K": K, "link": "tool0", "link_from_camera": wrist}]
    rig = {"camera.calibrated": cameras, "camera.keep": {"in_frame": [], "visible": []}}
    made = samples_of("fine", 5, rig | {"camera.jitter.position_mm": {"uniform": [-2, 2]}}, passes="mask")
    frames, block = mujoco_frames(BUILT_IN), world_of("fine").mask_ids["block"]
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


def test_boxes_and_keypoints_agree_with_the_mask():
    ids = world_of("coarse").mask_ids
    for made in samples_of("coarse", 15, {"labels.extras": ["links", "boxes", "keypoints"]}, passes="mask,depth"):
        label = made.label
        block, links = label["objects"]["block"], label["objects"]["robot"]["links"]
        assert block["box"] == pytest.approx(box_outline(label).bounds, abs=1e-4)
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * block["size"]
        corners, keypoints = (
            trimesh.transform_points(corners, np.array(block["base_from_object"])),
            np.array(block["keypoints"]),
        )
        np.testing.assert_allclose(keypoints[:, :2], project(label, corners), atol=1e-6)
        if block["visible"] == 1 and keypoints[:, 2].all():
            assert (keypoints[:, 2] == 2).sum() in (6, 7)
        for name, link in links.items():
            rows, columns = np.nonzero(made.mask == ids[f"robot/{name}"])
            left, top, right, bottom = link["box"]
            assert (
                (left - 0.01 < columns) & (columns < right + 0.01) & (top - 0.01 < rows) & (rows < bottom + 0.01)
            ).all()
            assert link["visible"] > 0 or len(rows) < 0.05 * (right - left) * (bottom - top)


def test_camera_effects_change_the_colour_alone():
    grey = SILHOUETTES | {"ambient": {"strength": 0.25, "temperature_k": 6500}, "lights.key.strength": 0}
    effects = {"exposure_ev": 1, "white_balance_k": 4500, "vignetting": 0.5, "noise": 0.02, "blur_px": 1.5}
    (plain,), (changed,) = (samples_of("fine", 1, grey | {"camera.effects": e}, passes="mask") for e in ({}, effects))
    assert plain.label == changed.label
    np.testing.assert_array_equal(plain.mask, changed.mask)
    floor = cv2.erode((plain.mask == world_of("fine").mask_ids["floor"]).astype(np.uint8), None, iterations=8) == 1
    gain = (changed.image / np.maximum(plain.image, 1)) ** 2.2
    radius = np.hypot(*(np.indices(floor.shape) - 127.5)) / np.hypot(127.5, 127.5)
    middle, rim = floor & (radius < 0.3), floor & (radius > 0.9)
    assert np.median(gain[middle, 1]) == pytest.approx(2, rel=0.06)
    assert np.median(gain[rim, 1]) == pytest.approx(1.1, rel=0.08)
    assert np.median(gain[middle, 2]) > 1.4 * np.median(gain[middle, 0])
    assert changed.image[middle, 1].std() == pytest.approx(0.02 * 255, rel=0.25)
    assert (
        np.abs(np.diff(changed.image[..., 1].astype(int))).max()
        < 0.8 * np.abs(np.diff(plain.image[..., 1].astype(int))).max()
    )


@pytest.mark.filterwarnings("error::synthgen.sampling.sampler.SkewWarning")
@pytest.mark.parametrize("task", ["coarse", "tool", "fine"])
def test_robust_presets_hold_every_kind_of_clutter_on_the_table(task):
    world = world_of(f"{task}-robust")
    pilot(world)
    scenes = sample(world, 0, range(100))
    for name in ("clutter", "paper", "cable", "gravel"):
        assert 0.1 < (scenes.shape[:, scenes.part(name)] >= 0).mean() < 1
    tilt = np.degrees(np.arccos(scenes.world_from_part[:, 0, scenes.part("block"), 2, 2].clip(-1, 1)))
    assert set(np.round(tilt, 3)) == {0, 1, 2, 4}


def test_a_photograph_stands_behind_the_table(tmp_path):
    Image.fromarray(np.repeat([[[255, 0, 0]], [[0, 0, 255]]], 50, axis=0).repeat(100, axis=1).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    shown = {
        "backgrounds": {"folder": tmp_path, "share": 1},
        "camera.effects": None,
        "camera.lens": None,
        "image.format": "png",
    }
    behind = 0
    for made in samples_of("coarse-robust", 6, shown, passes="mask,depth"):
        empty = cv2.erode((made.mask == 0).astype(np.uint8), None)[:120] == 1
        assert (np.abs(made.image[:120][empty].astype(int) - [255, 0, 0]) < 8).all()
        assert not made.depth[made.mask == 0].any()
        behind += empty.sum()
    assert behind > 10_000


def test_a_randomizers_changes_reach_the_pixels_and_the_labels(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def lift(scene, rng):\n"
        "    block = scene.part('block')\n"
        "    scene.world_from_part[:, block, 2, 3] += rng.uniform(0.02, 0.03)\n"
        "    scene.joints[:, 5] += 1\n"
    )
    before, frames = labels_of("fine", 4), mujoco_frames(BUILT_IN)
    for old, made in zip(
        before, samples_of("fine", 4, {"randomizers": f"{tmp_path}/mine.py:lift"}, passes="mask"), strict=True
    ):
        new = made.label
        assert (
            0.02
            < new["objects"]["block"]["base_from_object"][2][3] - old["objects"]["block"]["base_from_object"][2][3]
            < 0.03
        )
        tool = frames(new["objects"]["robot"]["joints"])["tool0"]
        np.testing.assert_allclose(np.array(new["tool"]["base_from_tool"])[:3, :3], tool[:3, :3], atol=1e-9)
        assert new["target"]["theta"] == pytest.approx((old["target"]["theta"] + 1) % np.pi)
        rows, columns = np.nonzero(made.mask == world_of("fine").mask_ids["block"])
        assert shapely.contains_xy(box_outline(new).buffer(0.05), columns, rows).all()


def test_a_mesh_takes_every_heading_and_its_symmetry_is_checked(bracket):
    part = {"shape": bracket[0], "unit": "mm"}
    found = labels_of("coarse", 200, {"objects.block": part})
    flat = [k["target"]["theta"] for k in found if k["objects"]["block"]["base_from_object"][2][2] > 0.99]
    assert np.histogram(flat, 4, (0, 2 * np.pi))[0].min() > 3
    with pytest.raises(InputError, match="objects.block.symmetry: .*no such symmetry about z"):
        world_of("coarse", {"objects.block": part | {"symmetry": {"order": 2}}})


def test_a_lying_pins_angle_is_that_of_its_axis(tmp_path):
    trimesh.creation.cone(0.015, 0.1).apply_translation([0.3, 0, 0]).export(tmp_path / "pin.stl")
    pin = {"shape": tmp_path / "pin.stl", "symmetry": {"order": "continuous"}}
    found = labels_of("coarse", 40, {"objects.block": pin})
    axes = np.array([label["objects"]["block"]["base_from_object"] for label in found])[:, :3, 2]
    expected = np.where(axes[:, 2] > 0.99, 0, np.arctan2(axes[:, 1], axes[:, 0]) % (2 * np.pi))
    assert (expected > 0).sum() > 20
    np.testing.assert_allclose([label["target"]["theta"] for label in found], expected, atol=1e-9)


def test_a_robot_that_its_world_link_puts_elsewhere_still_stands_on_the_floor(tmp_path):
    joint = (
        '<joint name="w" type="fixed"><parent link="world"/><child link="base_link"/><origin xyz="2 1 0.75"/></joint>'
    )
    text = BUILT_IN.read_text().replace('filename="', f'filename="{BUILT_IN.parent}/')
    (tmp_path / "cell.urdf").write_text(text.replace("</robot>", f'<link name="world"/>{joint}</robot>'))
    for moved, plain in zip(
        *(labels_of("coarse", 5, o) for o in ({"scene.robot.model": tmp_path / "cell.urdf"}, {})), strict=True
    ):
        assert moved["target"] == pytest.approx(plain["target"])
        shift = np.subtract(*(k["objects"]["block"]["base_from_object"] for k in (moved, plain)))
        assert shift[:3, 3] == pytest.approx([2, 1, 0.75])


def test_a_wrist_camera_keeps_its_lens_and_follows_a_randomizer(tmp_path):
    (tmp_path / "turn.py").write_text("def turn(scene, rng):\n    scene.joints[:, 0] *= 0.5\n")
    camera = {"K": [[200, 0, 120], [0, 200, 130], [0, 0, 1]], "link": "tool0", "link_from_camera": np.eye(4).tolist()}
    rig = {"camera.calibrated": camera, "camera.keep": None, "randomizers": f"{tmp_path}/turn.py:turn"}
    for label in labels_of("fine-robust", 3, rig):
        assert label["tool"]["pixel"] == pytest.approx([120, 130])
        assert "distortion" not in label["camera"]
    with pytest.raises(InputError, match="outside an image of 100 x 256"):
        world_of("fine", rig | {"image.width": 100})
