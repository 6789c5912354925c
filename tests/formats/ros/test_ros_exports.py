"""A calibration in ROS's forms, read back with pytransform3d."""

import shlex
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from helpers import contents, labels_of
from pytransform3d import rotations, transformations
from pytransform3d.urdf import UrdfTransformManager

import synthgen
from synthgen.errors import InputError
from synthgen.formats.frames import validate_frames
from synthgen.formats.ros.exports import clear_exports, exports_of, origin_of, write_exports
from synthgen.geometry.transforms import Z

K = [[610.5, 0, 322.25], [0, 611.5, 238.75], [0, 0, 1]]
D = [-0.1, 0.02, 1e-05, -0.002, 0]
LOOKING_DOWN = np.array([[0, -1, 0, 0.4], [-1, 0, 0, 0], [0, 0, -1, 1.5], [0, 0, 0, 1]], float)
ON_ITS_SIDE = np.array([[0, 1, 0, 0], [0, 0, 1, -1], [1, 0, 0, 0.5], [0, 0, 0, 1]], float)
RANDOM = np.random.default_rng(0)
POSES = [LOOKING_DOWN, ON_ITS_SIDE, *(transformations.random_transform(RANDOM) for _ in range(5))]


def calibration(base_from_camera=LOOKING_DOWN, **changes):
    camera = {"camera_from_base": np.linalg.inv(base_from_camera), "K": K, "distortion": D, "image_size": [640, 480]}
    return camera | {"base_frame": "base_link", "found": True, "camera": None, "mount": None} | changes


def pose_of_command(command):
    """Return the parent, the child and the pose, as tf2_ros reads its arguments."""
    words = shlex.split(command)
    words = words[words.index("static_transform_publisher") + 1 :]
    if command.startswith("ros2 run tf2_ros"):
        options = dict(zip(words[::2], words[1::2], strict=True))
        words = [options[f"--{key}"] for key in ("x", "y", "z", "qx", "qy", "qz", "qw", "frame-id", "child-frame-id")]
    numbers = np.array(words[:7], float)
    pose = transformations.transform_from_pq([*numbers[:3], *rotations.quaternion_wxyz_from_xyzw(numbers[3:])])
    return words[7], words[8], pose


def pose_of_joint(text, parent, child):
    manager = UrdfTransformManager()
    manager.load_urdf(f'<robot name="cell"><link name="{parent}"/>{text}</robot>')
    return manager.get_transform(child, parent)


@pytest.mark.filterwarnings("error::UserWarning:synthgen")
@pytest.mark.parametrize("base_from_camera", POSES)
def test_the_commands_and_the_joint_give_both_frames(base_from_camera):
    # This is how cameras' URDFs hang the optical frame from the body's.
    body_from_optical = rotations.matrix_from_euler([-np.pi / 2, 0, -np.pi / 2], 0, 1, 2, extrinsic=True)
    base_from_body = base_from_camera @ transformations.transform_from(body_from_optical.T, np.zeros(3))
    assert base_from_body[:3, 0] == pytest.approx(base_from_camera[:3, :3] @ Z)

    camera = calibration(base_from_camera)
    for frame, name, expected in [
        ("optical", "camera_optical_frame", base_from_camera),
        ("body", "camera_frame", base_from_body),
    ]:
        for ros in (1, 2):
            found = pose_of_command(synthgen.static_transform_command(camera, frame, ros=ros))
            assert found == ("base_link", name, pytest.approx(expected, abs=1e-6))
        assert pose_of_joint(synthgen.urdf_joint(camera, frame), "base_link", name) == pytest.approx(expected, abs=1e-6)


def test_names_stay_text():
    name = "a b\"; $(x) <&> 'c'"
    camera = SimpleNamespace(**calibration(optical_frame=name))
    assert pose_of_command(synthgen.static_transform_command(camera))[1] == name
    assert pose_of_joint(synthgen.urdf_joint(camera), "base_link", name) == pytest.approx(LOOKING_DOWN, abs=1e-6)
    assert yaml.safe_load(synthgen.camera_info_yaml(camera, name))["camera_name"] == name


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"K": np.full((3, 3), np.nan)}, "not found"), ({"base_frame": None}, "root link"), ({"K": None}, "no K")],
)
def test_an_incomplete_calibration_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        synthgen.urdf_joint(calibration(**changes))


def test_camera_info_describes_the_cameras_own_images():
    info = yaml.safe_load(synthgen.camera_info_yaml(calibration()))
    assert (info["image_width"], info["image_height"], info["distortion_model"]) == (640, 480, "plumb_bob")
    assert info["camera_matrix"] == {"rows": 3, "cols": 3, "data": np.ravel(K).tolist()}
    assert info["distortion_coefficients"] == {"rows": 1, "cols": 5, "data": D}

    fisheye = {"K": np.diag([700, 700, 1]).tolist(), "distortion_model": "equidistant", "distortion": [0.1, 0, 0, 0]}
    info = yaml.safe_load(synthgen.camera_info_yaml(calibration(distortion=None, undistorted_from=fisheye)))
    assert (info["distortion_model"], info["camera_matrix"]["data"][0]) == ("equidistant", 700)
    assert np.reshape(info["projection_matrix"]["data"], (3, 4)).tolist() == [[*row, 0] for row in K]


def test_a_correction_of_the_undistorted_k_reaches_the_cameras_own():
    fisheye = {"K": K, "D": [0.1, 0, 0, 0], "distortion_model": "equidistant"}
    (frame,) = validate_frames([{"image": np.zeros((480, 640, 3), np.uint8), "joints": {}} | fisheye])
    frames = SimpleNamespace(frames=[frame], robot=SimpleNamespace(names=["base_link"]))
    camera = calibration(frames=[0], K=np.array(frame.K) @ np.diag([1.1, 1.1, 1]))
    expected = [[671.55, 0, 322.25], [0, 672.65, 238.75], [0, 0, 1]]
    assert origin_of(camera, frames)["undistorted_from"]["K"] == pytest.approx(np.array(expected))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The lens of")
def test_presets_hold_cameras_that_are_far_low_large_or_strongly_distorted(tmp_path):
    poses = [ON_ITS_SIDE.copy(), LOOKING_DOWN.copy()]
    poses[0][:3, 3] = 0, -7, -0.4
    poses[1][2, 3] = 6
    lens = {"K": [[4000, 0, 4095.5], [0, 4000, 3071.5], [0, 0, 1]], "image_size": [8192, 6144]}
    cameras = [calibration(poses[0], **lens), calibration(poses[1], **lens, distortion=[-0.5, 0, 0, 0, 0])]
    (tmp_path / "preset.yaml").write_text(synthgen.calibrated_preset(cameras))
    for label, pose in zip(labels_of(tmp_path / "preset.yaml", 1, {"backgrounds.painted": 1}), poses, strict=True):
        assert np.linalg.inv(label["camera"]["camera_from_base"]) == pytest.approx(pose, abs=1e-5)
        assert label["camera"]["K"] == [[2000, 0, 2047.5], [0, 2000, 1535.5], [0, 0, 1]]


def test_exports_replace_only_their_own_unedited_files(tmp_path):
    cameras = [calibration(camera=name) for name in ("../a b", "a_b", "lost")]
    cameras[2]["found"] = False
    written = write_exports(tmp_path, [camera | exports_of(camera) for camera in cameras])
    assert sorted(written) == sorted(tmp_path.iterdir())
    assert len(written) == 8

    preset = tmp_path / "a_b_0.preset.yaml"
    with pytest.raises(InputError, match="is one of the inputs"):
        clear_exports(tmp_path, [preset])
    original = preset.read_text()
    preset.write_text(original.replace("extends: calibrate", "extends: dense"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="is edited"):
        clear_exports(tmp_path, [])
    assert contents(tmp_path) == before

    preset.write_text(original)
    clear_exports(tmp_path, [])
    assert not contents(tmp_path)
