"""A frames.json in ROS's terms, and the lenses that are undistorted on reading."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import fsolve

from synthgen.errors import InputError
from synthgen.formats.camera_options import CameraOptions
from synthgen.formats.frames import files_of_frames, read_frames, read_rgbd_frames, validate_frames
from synthgen.formats.lenses import LensAdapter

K = ((150, 0, 161), (0, 152, 118), (0, 0, 1))
D = [-0.1, 0.02, 0, 0, 0]
INFO = {"width": 320, "height": 240, "distortion_model": "plumb_bob", "k": np.ravel(K).tolist(), "d": D}
JOINTS = {"joint_1": 0.5, "joint_2": -0.25}
STATE = {"name": ["joint_2", "finger", "joint_1"], "position": [-0.25, None, 0.5], "velocity": []}


@pytest.fixture
def read(tmp_path):
    Image.new("RGB", (320, 240)).save(tmp_path / "0.png")
    (tmp_path / "info.json").write_text(json.dumps(INFO))

    def read(frame, top_level=None, **options):
        content = {"URDF": "irb120", "Frames": [{"Image": "0.png"} | frame]} | (top_level or {})
        (tmp_path / "frames.json").write_text(json.dumps(content))
        return read_frames(tmp_path / "frames.json", CameraOptions(**options)).frames[0]

    return read


@pytest.mark.parametrize(
    "keys", [{"Joints": JOINTS, "name": "a photograph"}, {"joints": STATE}, {"joint_state": STATE}, STATE]
)
def test_joints_may_be_a_joint_state(read, keys):
    assert read(keys).joints == JOINTS


@pytest.mark.parametrize(
    ("frame", "top_level"),
    [
        ({"k": K, "d": D, "roi": [1, 2, 3, 4], "R": "unrelated", "width": "wide"}, {}),
        ({"K": K, "Distortion": [D]}, {}),
        (INFO, {}),
        ({"camera_info": INFO}, {}),
        ({"camera_info": "info.json", "K": K}, {}),
        ({"camera": "info.json"}, {}),
        ({"camera": INFO}, {}),
        ({}, {"K": K, "D": D, "camera": "a webcam"}),
        ({}, {"Camera_Info": "info.json"}),
        ({"camera": 2}, {"camera_info": {"1": "absent.yaml", "2": "info.json"}}),
    ],
)
def test_the_lens_may_be_given_in_many_places(read, frame, top_level):
    found = read({"joints": JOINTS} | frame, top_level)
    assert (found.K, found.distortion, found.warnings) == (K, D, [])


def test_the_option_overrides_the_file_and_camera_files_count_as_inputs(read, tmp_path):
    frame = {"joints": JOINTS, "camera": "left", "K": np.eye(3).tolist()}
    assert read(frame, files={"left": tmp_path / "info.json"}).K == K
    with pytest.raises(InputError, match="no frame is from the camera 'lfet'. Did you mean 'left'"):
        read(frame, files={"lfet": tmp_path / "info.json"})
    read({"joints": JOINTS, "camera_info": "info.json"})
    assert files_of_frames(tmp_path / "frames.json") == [tmp_path / "0.png", tmp_path / "info.json"]


def test_rectified_images_take_their_k_from_p(read):
    frame = {"joints": JOINTS, "camera_info": INFO | {"p": [140, 0, 160, 0, 0, 141, 119, 0, 0, 0, 1, 0]}}
    for found in (read(frame, {"rectified": True}), read(frame, rectified=True)):
        assert (found.K, found.distortion) == (((140, 0, 160), (0, 141, 119), (0, 0, 1)), None)


def test_what_is_noted_on_reading_is_warned_of_and_kept(read):
    with pytest.warns(UserWarning, match="uncalibrated") as caught:
        frame = read({"joints": JOINTS, "camera_info": INFO | {"k": [0] * 9}})
    assert frame.K is None
    assert frame.warnings == [str(caught[0].message)]


def test_messages_themselves_serve_from_python():
    state = SimpleNamespace(name=list(JOINTS), position=np.array(list(JOINTS.values())))
    image = np.zeros((240, 320, 3), np.uint8)
    (frame,) = validate_frames([{"image": image, "joints": state, "camera_info": SimpleNamespace(**INFO)}])
    assert (frame.joints, frame.K, frame.distortion) == (JOINTS, K, D)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"joints": STATE | {"position": [1, 2]}}, "frames.0.joints.position: expected a value for each of 3"),
        ({"name": ["a", "a"], "position": [1, 2]}, "'a' is there twice"),
        ({"joints": JOINTS, "JOINTS": {}}, "joints and JOINTS are the same key"),
        ({}, "frames.0.joints: Field required"),
        ({"joints": JOINTS, "camera_info": "absent.yaml"}, "Cannot read the camera file"),
        ({"joints": JOINTS, "camera_info": INFO | {"height": 180}}, "0.png: .* 320 x 180, and these are 320 x 240"),
        ({"joints": JOINTS, "distortion_model": "equidistant", "D": [0.1]}, "needs the K"),
        ({"joints": JOINTS, "K": K, "distortion_model": "equidistant", "D": [-9]}, "folds the image over"),
    ],
)
def test_frames_that_cannot_be_right_are_refused(read, frame, message):
    with pytest.raises(InputError, match=message):
        read(frame)


def distorted_radius(model, coefficients, radius):
    """The two models, from their formulas in OpenCV's documentation."""
    if model == "equidistant":
        angle = np.arctan(radius)
        return angle * np.polyval([*coefficients[::-1], 1], angle**2)
    k1, k2, _, _, k3, k4, k5, k6 = coefficients
    return radius * np.polyval([k3, k2, k1, 1], radius**2) / np.polyval([k6, k5, k4, 1], radius**2)


LENSES = [
    ("equidistant", [-0.02, 0.04, -0.03, 0.005]),
    ("equidistant", [0, 0, 0, 0]),
    ("rational_polynomial", [0.5, -2.7, 0, 0, 1.6, 0.38, -2.5, 1.5]),
    ("rational_polynomial", [0.3, 0.02, 0, 0, 0, 0.6, 0.08, 0]),
]


@pytest.mark.parametrize(("model", "coefficients"), LENSES)
@pytest.mark.parametrize("direction", [(0.5, -0.35), (-0.7, 0.4)])
def test_a_point_is_where_the_rectified_k_puts_it(model, coefficients, direction):
    radius = np.hypot(*direction)
    x, y, _ = np.array(K) @ [*np.multiply(direction, distorted_radius(model, coefficients, radius) / radius), 1]
    rows, columns = np.indices((240, 320))
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4)
    image = np.dstack([spot.round().astype(np.uint8)] * 3)
    (frame,) = validate_frames([{"image": image, "joints": {}, "K": K, "D": coefficients, "distortion_model": model}])

    weights = frame.image[..., 0] / frame.image[..., 0].sum()
    expected = np.array(frame.K) @ [*direction, 1]
    assert [(columns * weights).sum(), (rows * weights).sum()] == pytest.approx(expected[:2], abs=0.1)
    assert not any(frame.distortion)
    assert frame.undistorted_from["distortion"] == coefficients


@pytest.mark.parametrize(("model", "coefficients"), LENSES)
def test_the_rectified_view_is_the_widest_that_has_no_empty_pixel(model, coefficients):
    image = np.zeros((240, 320, 3), np.uint8)
    (frame,) = validate_frames([{"image": image, "joints": {}, "K": K, "D": coefficients, "distortion_model": model}])
    pixels = np.indices((320, 240)).reshape(2, -1).T + 1e-9
    directions = (pixels - np.array(frame.K)[:2, 2]) / np.diag(frame.K)[:2]
    radii = np.hypot(*directions.T)[:, None]
    source = directions * distorted_radius(model, coefficients, radii) / radii * np.diag(K)[:2] + np.array(K)[:2, 2]
    margin = min(source.min(), ([319, 239] - source).min())
    assert -0.05 < margin < 0.5


def test_depth_is_undistorted_with_its_image_and_scaled_as_the_camera_says(tmp_path):
    model, coefficients = LENSES[0]
    rows, columns = np.indices((240, 320))
    distorted = np.hypot((columns - 161) / 150, (rows - 118) / 152)
    (edge,) = fsolve(lambda radius: distorted_radius(model, coefficients, radius) - 0.6, 0.6)
    is_disc = distorted < 0.6
    Image.fromarray(np.where(is_disc, 10_000, 20_000).astype(np.uint16)).save(tmp_path / "depth.png")
    Image.fromarray(is_disc).save(tmp_path / "0.png")
    info = INFO | {"distortion_model": model, "d": coefficients, "depth_scale": 0.1}
    content = {"frames": [{"image": "0.png", "Depth": "depth.png", "camera_info": info}]}
    (tmp_path / "frames.json").write_text(json.dumps(content))

    image, depth, rectified, _ = read_rgbd_frames(tmp_path / "frames.json")[0].load(LensAdapter())
    radii = np.hypot((columns - 161) / rectified[0, 0], (rows - 118) / rectified[1, 1])
    is_clear = np.abs(radii - edge) > 0.02
    assert depth[is_clear] == pytest.approx(np.where(radii < edge, 1, 2)[is_clear], abs=1e-5)
    assert np.array_equal(image[..., 0][is_clear] > 128, radii[is_clear] < edge)
    assert np.minimum(np.abs(depth - 1), np.abs(depth - 2)).max() < 1e-5  # Nothing floats between the two surfaces.
