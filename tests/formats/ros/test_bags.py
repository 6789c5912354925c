"""Frames from bags. Each image is a flat colour that tells the arm's true pose when it was taken."""

import tracemalloc

import cv2
import numpy as np
import pytest
from helpers import ROOT
from ros_bags import JOINTS, Recorder, encode, stop_and_go

from synthgen.bodies.urdf import load_kinematics
from synthgen.errors import InputError
from synthgen.formats.camera_options import CameraOptions
from synthgen.formats.ros.bag_frames import read_bag_frames
from synthgen.formats.ros.images import decode_image

URDF = ROOT / "assets/irb120/irb120.urdf"
POSES = np.pad([[-1, 0.2, 0.1], [0.9, -0.6, 0.5], [-0.2, 0.8, -0.9], [0.4, -0.1, -0.4]], ((0, 0), (0, 3)))
K = ((30, 0, 16), (0, 30, 12), (0, 0, 1))
SIZE = (32, 24)


@pytest.fixture(scope="module")
def robot():
    return load_kinematics(URDF)


@pytest.fixture
def read(robot, tmp_path):
    def read(*bags, max_frames=12, topics=(), **options):
        paths = [
            bag.write(tmp_path, f"part{index}") if isinstance(bag, Recorder) else bag for index, bag in enumerate(bags)
        ]
        links = [robot.index("link_6")]
        return read_bag_frames(
            paths, robot, links, options=CameraOptions(**options), topics=topics, max_frames=max_frames
        )

    return read


def add_joints(bag, poses=POSES, topic="/joint_states", **motion):
    for time in np.arange(0, 2 * len(poses) - 1, 0.05):
        bag.add(topic, time, bag.joint_state(time, JOINTS, stop_and_go(poses, time, **motion)))
    return bag


def add_camera(bag, topic="/camera/image_raw", poses=POSES, delay=0.03, clock=0.0, frame_id="optical", **motion):
    for time in np.arange(0, 2 * len(poses) - 1, 0.1):
        colour = np.uint8(128 + 100 * stop_and_go(poses, time, **motion)[:3])
        stamp = None if clock is None else time + clock
        bag.add(topic, time + delay, bag.image(stamp, np.tile(colour, (24, 32, 1)), frame_id=frame_id))
    return bag


def recording(kind="mcap", poses=POSES, **camera):
    bag = add_camera(add_joints(Recorder(kind), poses), poses=poses, **camera)
    bag.add("/camera/camera_info", 0, bag.camera_info(0, SIZE, K, [-0.1, 0, 0, 0, 0], frame_id="optical"))
    return bag


def assert_poses(frames, poses=POSES):
    """The frames are of these poses, and each image was taken in the pose that its joints give."""
    assert np.array([[frame.joints[name] for name in JOINTS] for frame in frames]) == pytest.approx(poses, abs=0.004)
    assert np.array([frame.image[0, 0] for frame in frames]) == pytest.approx(128 + 100 * poses[:, :3], abs=1.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["bag", "sqlite3", "mcap"])
def test_every_pose_is_taken_once_and_at_rest(kind, read):
    frames = read(recording(kind, np.vstack([POSES, POSES[1] + 0.002]))).frames
    assert_poses(sorted(frames, key=lambda frame: frame.joints["joint_1"]), POSES[[0, 2, 3, 1]])
    assert (frames[0].K, frames[0].distortion[0], frames[0].optical_frame) == (K, -0.1, "optical")


def test_the_most_varied_poses_are_kept(read):
    poses = np.zeros((6, 6))
    poses[:, 0] = [0, 0.1, 0.2, 1.2, 1.1, -1.1]
    turns = sorted(frame.joints["joint_1"] for frame in read(recording(poses=poses), max_frames=3).frames)
    assert np.diff(turns).min() > 0.85


@pytest.mark.parametrize(
    ("camera", "warning"),
    [
        ({"delay": 0.9}, None),
        ({"clock": -0.9}, "0.9 s off"),
        ({"clock": 0.7}, "0.7 s off"),
        ({"clock": -5000}, "5000.0 s off"),
        ({"clock": None}, "no usable stamps"),
    ],
)
def test_late_images_and_wrong_clocks_are_told_apart(camera, warning, read, recwarn):
    frames = read(recording(**camera)).frames
    assert_poses(frames)
    assert [warning in text for text in frames[0].warnings] == ([True] if warning else [])
    assert [str(caught.message) for caught in recwarn] == frames[0].warnings


@pytest.mark.filterwarnings("ignore:.*no CameraInfo")
def test_joints_may_come_in_parts_with_noise_beside_fingers_and_commands(read):
    bag = add_camera(add_joints(Recorder(), POSES + 0.1, topic="/joint_commands"))
    noise = np.random.default_rng(0)
    for time in np.arange(0, 7, 0.05):
        values = stop_and_go(POSES, time) + noise.uniform(-0.0015, 0.0015, 6)
        bag.add("/joint_states", time, bag.joint_state(time, JOINTS[:1:-1], values[:1:-1]))
        bag.add("/joint_states", time + 0.001, bag.joint_state(time, JOINTS[:2], values[:2]))
        bag.add("/joint_states", time + 0.002, bag.joint_state(time, ["finger"], [np.sin(9 * time)]))
        bag.add("/joint_states", time + 0.003, bag.joint_state(time, JOINTS, []))
    assert_poses(read(bag).frames)


def test_two_arms_with_the_same_joint_names_need_a_choice(read, tmp_path):
    bag = add_joints(add_joints(Recorder(), topic="/a/joint_states"), -POSES, topic="/b/joint_states")
    path = add_camera(bag).write(tmp_path)
    with pytest.raises(InputError, match="differ about 'joint_1'. Choose one with --topic"):
        read(path)
    with pytest.warns(UserWarning, match="no CameraInfo, so its lens is fitted"):
        assert_poses(read(path, topics=["a/joint_states"]).frames)


@pytest.mark.filterwarnings("ignore:.*no CameraInfo")
def test_a_bag_of_snapshots_is_taken_on_trust(read):
    bag = Recorder()
    for time, pose in enumerate(POSES):
        bag.add("/joint_states", time, bag.joint_state(time, JOINTS, pose))
        bag.add("/image", time, bag.image(time, np.tile(np.uint8(128 + 100 * pose[:3]), (24, 32, 1))))
    with pytest.warns(UserWarning, match="too few joint states"):
        assert_poses(read(bag).frames)


@pytest.mark.filterwarnings("ignore")
def test_each_fixed_camera_is_taken_once_with_the_lens_of_its_topic(read, tmp_path):
    bag = add_camera(recording("bag"), "/camera/image_rect_color")
    add_camera(bag, "/detector/debug")
    add_camera(bag, "/side/image_rect", frame_id="side")
    add_camera(bag, "/wrist/image_raw", frame_id="wrist")
    P = [[28, 0, 15, 0], [0, 28, 11, 0], [0, 0, 1, 0]]
    bag.add("/side/camera_info", 0, bag.camera_info(0, SIZE, K, [-0.2, 0, 0, 0, 0], P=P))
    bag.add("/camera/depth/image_raw", 0, bag.image(0, np.ones((24, 32), np.uint16), "16UC1"))
    edges = [("link_6", "bracket"), ("bracket", "wrist"), ("base_link", "side")]
    bag.add("/tf_static", 0, bag.static_transforms(*[(*edge, (0, 0, 0), (0, 0, 0, 1)) for edge in edges]))
    path = bag.write(tmp_path)

    frames = read(path).frames
    lenses = {frame.camera: (frame.K[0][0], frame.distortion, frame.mount) for frame in frames}
    assert lenses == {"/camera/image_raw": (30, [-0.1, 0, 0, 0, 0], None), "/side/image_rect": (28, None, None)}
    assert "/wrist/image_raw is left out" in " ".join(frames[0].warnings)
    assert {frame.camera for frame in read(path, topics=["/wrist/image_raw"]).frames} == {"/wrist/image_raw"}

    file = tmp_path / "camera.json"
    file.write_text('{"fx": 40, "fy": 40, "cx": 16, "cy": 12}')
    assert read(path, files={"camera/image_raw": file}).frames[0].K[0][0] == 40
    with pytest.raises(InputError, match="--camera could be for any of"):
        read(path, files={None: file})


def test_a_split_recording_and_one_without_its_metadata_are_read(read, tmp_path):
    first, second = recording("bag"), Recorder("bag")
    first.messages.sort(key=lambda entry: entry[0])
    first.messages, second.messages = first.messages[:100], first.messages[100:]
    assert_poses(read(second, first).frames)
    folder = recording("sqlite3").write(tmp_path)
    (folder / "metadata.yaml").unlink()
    assert_poses(read(folder).frames)


def test_the_recorded_robot_is_taken_from_its_cell_and_is_never_run(read, robot, tmp_path):
    def described(text):
        bag = recording()
        bag.add("/robot_description", 0, bag.make("std_msgs/String", data=text))
        return read(bag.write(tmp_path, f"cell{len(text)}")).robot

    world = '<link name="world"/><joint name="w" type="fixed"><origin xyz="1 0 0"/><parent link="world"/>'
    longer = URDF.read_text().replace('xyz="0 0 0.27"', 'xyz="0 0 0.3"')
    found = described(longer.replace("</robot>", f'{world}<child link="base_link"/></joint></robot>'))
    shift = found.pose_of(found.index("link_6"), np.zeros(6)) - robot.pose_of(robot.index("link_6"), np.zeros(6))
    assert shift[:3, 3] == pytest.approx([0, 0, 0.03])
    with pytest.warns(UserWarning, match="code in a bag is not run"):
        assert described(longer.replace('"0 0 0.3"', '"0 0 ${0.3}"')) is robot


def test_bags_that_cannot_serve_are_refused(read, tmp_path):
    def refuse(message, bag, **options):
        path = bag.write(tmp_path, f"cell{len(list(tmp_path.iterdir()))}") if isinstance(bag, Recorder) else bag
        with pytest.raises(InputError, match=message):
            read(path, **options)
        return path

    refuse("no sensor_msgs/JointState.*/camera/image_raw", add_camera(Recorder()))
    refuse("no colour or grey images", add_joints(Recorder()))
    refuse("no image of the arm standing still", add_camera(add_joints(Recorder(), hold=0.0, move=3.0)))
    refuse("beyond the joint's limits.*radians", add_camera(add_joints(Recorder(), np.degrees(POSES))))
    other_robot = add_camera(Recorder())
    other_robot.add("/joint_states", 0, other_robot.joint_state(0, ["joint1"], [0]))
    refuse("'joint_1'.*Did you mean 'joint1'", other_robot)
    refuse("no ROS 2 bag", tmp_path)
    path = refuse("Did you mean '/camera/image_raw'", recording("bag"), topics=["/camera/image"])
    path.write_bytes(path.read_bytes()[:50_000])
    refuse("Cannot read the bag .*reindex", path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["bag", "mcap"])
def test_a_long_bag_is_not_held_in_memory(kind, read, tmp_path):
    bag = add_joints(Recorder(kind), POSES[:2])
    pixels = np.zeros((240, 320, 3), np.uint8)
    for time in np.arange(0, 3, 0.01):
        bag.add("/image", time, bag.image(time, pixels))
    path = bag.write(tmp_path)
    tracemalloc.start()
    try:
        assert len(read(path).frames) == 2
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 300 * pixels.nbytes / 5


RGB = np.array([200, 120, 40], np.uint8)


def flat(*channels, dtype=np.uint8):
    return np.tile(np.array(channels, dtype), (8, 8, 1))


def mosaic(pattern):
    return np.tile(RGB[["rgb".index(letter) for letter in pattern]].reshape(2, 2), (4, 4))


# RGB in BT.601's limited range.
Y, U, V = 132, 81, 169
ENCODED = {
    "rgb8": flat(*RGB),
    "bgr8": flat(*RGB[::-1]),
    "8UC3": flat(*RGB[::-1]),
    "rgba8": flat(*RGB, 0),
    "bgra8": flat(*RGB[::-1], 255),
    "rgb16": (flat(*RGB, dtype=int) * 256).astype(">u2"),
    "bayer_rggb8": mosaic("rggb"),
    "bayer_bggr8": mosaic("bggr"),
    "bayer_gbrg8": mosaic("gbrg"),
    "bayer_grbg16": mosaic("grbg").astype(np.uint16) * 16,
    "yuv422": flat(U, Y, V, Y)[:, :4].reshape(8, 8, 2),
    "yuv422_yuy2": flat(Y, U, Y, V)[:, :4].reshape(8, 8, 2),
    "nv21": np.vstack([flat(Y)[..., 0], np.tile(np.uint8([V, U]), (4, 4))]),
}


@pytest.mark.parametrize("encoding", ENCODED)
def test_raw_encodings_give_the_same_colour(encoding):
    message = Recorder().image(0, ENCODED[encoding], encoding, padding=4, height=8)
    assert decode_image(message, "").astype(int) == pytest.approx(flat(*RGB), abs=2)


def test_compressed_images_and_those_that_cannot_be_decoded():
    bag = Recorder()
    for data, format in [
        (cv2.imencode(".jpg", flat(*RGB[::-1]))[1], "rgb8; jpeg compressed bgr8"),
        (encode(flat(*RGB), "PNG"), "png"),
        (encode(mosaic("gbrg"), "PNG"), "bayer_gbrg8; png compressed "),
    ]:
        assert decode_image(bag.compressed_image(0, data, format), "").astype(int) == pytest.approx(flat(*RGB), abs=2)
    for message, reason in [
        (bag.compressed_image(0, b"\0\0\0\1", "h264"), "its format is 'h264'"),
        (bag.image(0, flat(1), "32FC3"), "'32fc3' is not supported"),
        (bag.image(0, flat(1), "rgb8"), "too few"),
    ]:
        with pytest.raises(InputError, match=f"/image at 1 s: .*{reason}"):
            decode_image(message, "/image at 1 s")
