"""What a user's randomizer can see of a scene, what its changes do, and which are refused."""

import numpy as np
import pytest
import shapely
from helpers import labels_of, samples_of, world_of
from oracles import BUILT_IN, box_outline, mujoco_frames

from synthgen import InputError
from synthgen.sampling.sampler import sample

WRIST = {"K": [[200, 0, 120], [0, 200, 130], [0, 0, 1]], "link": "link_6", "link_from_camera": np.eye(4).tolist()}
FEW_BACKGROUNDS = {"backgrounds.painted": 3}


def scenes_with(folder, *bodies):
    """Return scenes 4 and 5 after one randomizer for each of these function bodies."""
    file = folder / "mine.py"
    functions = [f"def step{i}(scene, rng):\n    {body}\n" for i, body in enumerate(bodies)]
    file.write_text("import numpy as np\n" + "".join(functions))
    names = [f"{file}:step{i}" for i in range(len(bodies))]
    world = world_of("coarse", {"randomizers": names, "camera.calibrated": WRIST, "camera.keep": None})
    return sample(world, 0, [4, 5])


@pytest.mark.parametrize("together", [True, False])
def test_links_and_wrist_cameras_follow_a_named_joint_at_once(tmp_path, together):
    steps = [
        "j = scene.joint('joint_2'); scene.joints[:, j] = scene.joint_limits[j, 1]",
        "eye = np.linalg.inv(scene.cameras.camera_from_world); link = scene.part('robot/link_6'); "
        "scene.world_from_part[:, scene.part('block')] = scene.world_from_part[:, link]; "
        "assert np.allclose(eye, scene.world_from_part[:, link])",
    ]
    scene = scenes_with(tmp_path, *(["; ".join(steps)] if together else steps))[0]
    assert np.degrees(scene.joints[0, 1]) == pytest.approx(110, abs=0.01)
    wrist = mujoco_frames(BUILT_IN)({f"joint_{j + 1}": value for j, value in enumerate(scene.joints[0])})["link_6"]
    np.testing.assert_allclose(scene.world_from_part[0, scene.part("block")], wrist, atol=1e-9)
    np.testing.assert_allclose(scene.cameras.camera_from_world[0] @ wrist, np.eye(4), atol=1e-9)


def test_whole_arrays_may_be_replaced(tmp_path):
    scenes = scenes_with(
        tmp_path, "poses = scene.world_from_part.copy(); scene.joints = [0] * 6; scene.world_from_part = poses"
    )
    wrist = mujoco_frames(BUILT_IN)({f"joint_{j + 1}": 0 for j in range(6)})["link_6"]
    np.testing.assert_allclose(scenes.world_from_part[0, 0, scenes.part("robot/link_6")], wrist, atol=1e-9)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("scene.joints[:, 2] = 3", "joint_3 is 3 rad, beyond its limits"),
        ("scene.joints[:, 0] = np.nan", "joint_1 is nan"),
        ("scene.joint('joint1')", "Did you mean 'joint_1'"),
        ("scene.world_from_part[:, scene.part('robot/link_2'), 0, 3] += 0.1", "pose of robot/link_2.*scene.joints"),
        ("scene.world_from_part[:, scene.part('block'), :3, :3] *= 2", "block is not a rotation"),
        ("scene.world_from_part[:, scene.part('floor'), 2, 3] = 0.1", "cannot be raised"),
        ("scene.scale[scene.part('block'), 0] = -1", "scale of block must be above zero"),
        ("scene.scale[0] *= 2", "come from the robot's file"),
        ("scene.shape[scene.part('block')] = -1", "scene.shape of block"),
        ("scene.cameras.K[:, 0, 1] = 3", r"K\[0\]: expected"),
        ("scene.cameras.distortion[:, 0] = -0.1", "drawn through a pinhole"),
        ("scene.lights.color[0] = np.inf", "scene.lights.color holds NaN or infinity"),
    ],
)
def test_a_change_that_would_give_wrong_labels_is_refused(tmp_path, body, cause):
    with pytest.raises(InputError, match=f"mine.py:step0 failed on scene 4: .*{cause}"):
        scenes_with(tmp_path, body)


@pytest.mark.slow
def test_a_randomizers_changes_reach_the_pixels_and_the_labels(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def lift(scene, rng):\n"
        "    block = scene.part('block')\n"
        "    scene.world_from_part[:, block, 2, 3] += rng.uniform(0.02, 0.03)\n"
        "    scene.joints[:, 5] += 1\n"
    )
    frames = mujoco_frames(BUILT_IN)
    samples = samples_of("fine", 4, {"randomizers": f"{tmp_path}/mine.py:lift"}, passes="mask")
    for old, made in zip(labels_of("fine", 4), samples, strict=True):
        new = made.label
        old_height = old["objects"]["block"]["base_from_object"][2][3]
        new_height = new["objects"]["block"]["base_from_object"][2][3]
        assert 0.02 < new_height - old_height < 0.03
        tool = frames(new["objects"]["robot"]["joints"])["tool0"]
        np.testing.assert_allclose(np.array(new["tool"]["base_from_tool"])[:3, :3], tool[:3, :3], atol=1e-9)
        assert new["target"]["theta"] == pytest.approx((old["target"]["theta"] + 1) % np.pi)
        rows, columns = np.nonzero(made.mask == world_of("fine").mask_ids["block"])
        assert shapely.contains_xy(box_outline(new).buffer(0.05), columns, rows).all()


@pytest.mark.slow
def test_a_wrist_camera_keeps_its_lens_and_follows_a_randomizer(tmp_path):
    (tmp_path / "turn.py").write_text("def turn(scene, rng):\n    scene.joints[:, 0] *= 0.5\n")
    camera = {"K": [[200, 0, 120], [0, 200, 130], [0, 0, 1]], "link": "tool0", "link_from_camera": np.eye(4).tolist()}
    rig = {"camera.calibrated": camera, "camera.keep": None, "randomizers": f"{tmp_path}/turn.py:turn"}
    for label in labels_of("fine-robust", 3, rig | FEW_BACKGROUNDS):
        assert label["tool"]["pixel"] == pytest.approx([120, 130])
        assert "distortion" not in label["camera"]
    with pytest.raises(InputError, match="outside an image of 100 x 256"):
        world_of("fine", rig | {"image.width": 100})
