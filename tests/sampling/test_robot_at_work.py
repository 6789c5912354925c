"""The gripper opens and holds things, and the arm follows recorded joint values."""

import cells
import numpy as np
import pytest
from helpers import world_of

import synthgen
from synthgen.errors import InputError
from synthgen.sampling.build import build_world, load_arm
from synthgen.sampling.editing import EditableScene
from synthgen.sampling.recording import load_recording
from synthgen.sampling.sampler import run_pilot, sample

ANY_CAMERA = {"camera.keep": {"in_frame": [], "visible": []}}
HELD = {
    "shape": ["box", "cylinder", "assets/parts/lever.stl"],
    "size_mm": {"uniform": [15, 40]},
    "place": {"around": "hand", "x_mm": {"uniform": [-4, 4]}, "tilt_deg": {"uniform": [0, 5]}},
}
ROBOTIQ = "robotiq_2f85/robotiq_2f_85_gripper_visualization/urdf/robotiq_arg2f_85_model.urdf"
NAMES = [f"joint_{number}" for number in range(1, 7)]
POSES = np.array([[0.5, 0.25, -0.5, 1.5, 0.75, -2], [-1, 0.125, 0.25, -0.5, 1.25, 3], [2, -0.25, 0, 0.5, -1, 0.5]])


@pytest.fixture(autouse=True)
def short_pilots(monkeypatch):
    monkeypatch.setattr("synthgen.sampling.sampler._PILOT_SCENES", 9)


def assert_held(world, scenes, finger_count):
    judge = cells.Judge(world)
    part = world.held_slot.part
    for scene in (scenes[row] for row in range(len(scenes))):
        assert not judge.crosses(scene, part, range(len(world.links)))
        assert sum(judge.distance(scene, part, [link]) < 1e-3 for link in world.tool_parts) >= finger_count


def test_the_clamp_closes_on_a_thing_and_carries_it_through_all_steps_clear_of_the_rest():
    posts = {"shape": "box", "count": 8, "size_mm": {"x": 40, "y": 40, "z": 140}, "place": {"radius_m": 0.5}}
    world = world_of(
        "coarse", {"robot.pose": "three_steps", "objects.part": HELD, "distractors.post": posts} | ANY_CAMERA
    )
    scenes = sample(world, 0, range(12))
    assert_held(world, scenes, finger_count=2)
    part = scenes.part("part")
    tip_from_part = np.linalg.inv(world.world_from_link(scenes.joints)[:, :, -1]) @ scenes.world_from_part[:, :, part]
    assert np.ptp(tip_from_part, axis=1).max() < 1e-9
    judge = cells.Judge(world)
    others = [slot.part for slot in world.slots if slot.part != part]
    for row in range(12):
        for view in (0, world.spec.views // 2, -1):
            assert not judge.crosses(scenes[row], part, others, view)
            assert cells.vertices(world, scenes[row], part, view)[:, 2].min() > 0
    np.testing.assert_array_equal(sample(world, 0, [5]).world_from_part[0], scenes.world_from_part[5])

    edited = EditableScene(world, scenes[0])
    edited.joints[:, 0] += 0.2
    moved = np.linalg.inv(world.world_from_link(edited.joints)[:, -1]) @ edited.world_from_part[:, part]
    np.testing.assert_allclose(moved, tip_from_part[0], atol=1e-9)


def test_the_clamp_opens_as_drawn_and_refuses_what_is_wider_than_its_opening():
    world = world_of("coarse", {"robot.gripper_opening": {"choice": [0.1, 0.8]}} | ANY_CAMERA)
    scenes = sample(world, 0, range(10))
    judge = cells.Judge(world)
    left, right = scenes.part("robot/left_jaw"), scenes.part("robot/right_jaw")
    assert {round(judge.distance(scenes[row], left, [right]), 5) for row in range(10)} == {0.01, 0.08}
    with pytest.raises(InputError, match="part is too wide for the open gripper"):
        run_pilot(world_of("coarse", {"objects.part": HELD | {"shape": "box", "size_mm": 110}}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "urdf", "closed", "opened"),
    [
        ("scene.tool.model", ROBOTIQ, 0.8, 0),
        ("scene.robot.model", "so101/so101_new_calib.urdf", -0.175, 1.745),
    ],
)
def test_real_grippers_open_the_right_way_and_hold_things(data, key, urdf, closed, opened):
    overrides = {key: str(data / "robots" / urdf), "objects.part": HELD | {"scale": 0.6}, "textures.count": 4}
    world = build_world(synthgen.load_spec("coarse", overrides | ANY_CAMERA), few_images=True)
    assert world.gripper.fingers.at(np.array([0, 1])).ravel() == pytest.approx([closed, opened], abs=1e-3)
    assert_held(world, sample(world, 0, range(6)), finger_count=2)


def table(header, rows, delimiter=","):
    return "".join(delimiter.join(map(str, cells)) + "\n" for cells in [header, *rows] if cells)


def numbered(prefix, first=0):
    return [f"{prefix}{first + index}" for index in range(6)]


SPEEDS = [9] * 6
FILES = {
    "plain": table(["time", *NAMES], [[0.1, *pose] for pose in POSES]),
    "rostopic": table(
        ["%time", "field.header.frame_id", *numbered("field.name"), *numbered("field.position"), "field.velocity0"],
        [[1, "base", "finger", 0.04, 9], *([17, "base", *NAMES[::-1], *pose[::-1], 9] for pose in POSES)],
    ),
    "ros2": table([], [[17, 5, "", *NAMES, *pose, *SPEEDS] for pose in POSES]),
    "plotjuggler": table(
        ["__time", *(f"/joint_states/{name}/{kind}" for kind in ("effort", "position") for name in NAMES), "/other"],
        [[0, *[""] * 12, 1], *([1, *SPEEDS, *pose, ""] for pose in POSES)],
    ),
    "rtde": table(
        ["timestamp", *numbered("target_q_"), *numbered("actual_q_"), *numbered("actual_qd_")],
        [[0.5, *SPEEDS, *pose, *SPEEDS] for pose in POSES],
        " ",
    ),
    "units": table(
        ["t", *NAMES], [["s", *["deg"] * 6], *([0, *pose] for pose in np.degrees(POSES)), ["Mean", *SPEEDS]]
    ),
    "spreadsheet": "Taught poses\n\n"
    + table([f"J{i} (°)" for i in range(1, 7)], np.degrees(POSES).tolist(), ";").replace(".", ","),
}


def recorded(tmp_path, text, **keys):
    path = tmp_path / "joints.csv"
    path.write_text(text, encoding="utf-8")
    return {"robot.recording": {"file": str(path)} | keys}


def load(overrides):
    spec = synthgen.load_spec("coarse", overrides)
    return load_recording(spec, load_arm(spec, {}), {})


@pytest.mark.parametrize("kind", FILES)
def test_joint_values_are_read_as_each_program_saves_them(tmp_path, kind):
    recording = load(recorded(tmp_path, FILES[kind]))
    assert recording.joints == list(range(6))
    np.testing.assert_allclose(recording.values, POSES, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (table(NAMES, np.degrees(POSES).tolist()), {}, "csv:2: joint_1 is 28.6479 rad.*set robot.recording.unit: deg"),
        (FILES["plain"], {"unit": "deg"}, "seem to be radians"),
        (table(NAMES, [[0, 2.5, 0, 0, 0, 0]]), {"unit": "rad"}, "joint_2 is 2.5 rad, beyond its limits of -1.92 to"),
        (table(list("abcdef"), POSES.tolist()), {}, "no values for the robot's joints, which are joint_1"),
        (table(NAMES, []), {}, "no values"),
        (FILES["plain"], {"columns": {"joint_1": "tine"}}, "no column is called 'tine'.*time"),
    ],
)
def test_a_file_that_does_not_fit_the_robot_is_refused(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=message):
        load(recorded(tmp_path, text, **keys))


def test_scenes_take_the_rows_in_order_and_draw_the_joints_that_the_file_lacks(tmp_path):
    overrides = recorded(tmp_path, FILES["plain"], order="sequential", noise_deg={"uniform": [-1, 1]})
    world = world_of("coarse", overrides | {"robot.gripper_opening": {"uniform": [0, 1]}} | ANY_CAMERA)
    joints = sample(world, 0, range(30)).joints[:, 0]
    noise = np.degrees(joints[:, :6] - np.tile(POSES, (10, 1)))
    assert 0.9 < np.abs(noise).max() <= 1
    assert np.ptp(joints[:, 6]) > 0.03
    assert "robot.recording" in world.inputs


def test_rows_that_go_through_the_cell_are_announced_and_replaced(tmp_path):
    wall = {"shape": "box", "size_mm": [10, 200, 1000], "x_mm": -120, "y_mm": 260}
    world = world_of(
        "coarse", recorded(tmp_path, FILES["plain"], order="sequential") | {"scene.cell.wall": wall} | ANY_CAMERA
    )
    with pytest.warns(UserWarning, match="do not fit the scene.*a link goes through wall"):
        run_pilot(world)
    assert set(sample(world, 0, range(9)).joints[:, 0, 0]) == {0.5, -1}
