"""Camera files as ROS's tools, OpenCV and BOP write them."""

import json

import cv2
import numpy as np
import pytest

from synthgen import InputError, read_camera

K = [[610.5, 0, 322.25], [0, 611.5, 238.75], [0, 0, 1]]
D = [-0.1, 0.02, 1e-05, -0.002, 0]
P = [[590, 0, 321, 0], [0, 595, 239, 0], [0, 0, 1, 0]]
MESSAGE = {"width": 640, "height": 480, "distortion_model": "plumb_bob", "d": D, "k": np.ravel(K).tolist(), "p": P}

CALIBRATOR = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [610.5 ,   0.  , 322.25,
           0.  , 611.5 , 238.75,
           0.  ,   0.  ,   1.  ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.100000, 0.020000, 1e-05, -0.002000, 0.000000]
"""
ROSTOPIC_ECHO = """header:\x20
  seq: 7
  stamp:\x20
    secs: 1700000000
    nsecs:  12345678
  frame_id: "/camera_optical"
height: 480
width: 640
distortion_model: "plumb_bob"
D: [-0.1, 0.02, 1e-05, -0.002, 0.0]
K: [610.5, 0.0, 322.25, 0.0, 611.5, 238.75, 0.0, 0.0, 1.0]
binning_x: 0
binning_y: 0
roi:\x20
  x_offset: 0
  y_offset: 0
  height: 0
  width: 0
  do_rectify: False
---
"""
ROS2_ECHO = (
    "height: 480\nwidth: 640\ndistortion_model: plumb_bob\n"
    + "".join(f"{key}:\n" + "".join(f"- {value}\n" for value in MESSAGE[key]) for key in "dk")
    + "---\n"
)
OST = """# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo]

camera matrix
610.500000 0.000000 322.250000
0.000000 611.500000 238.750000
0.000000 0.000000 1.000000

distortion
-0.100000 0.020000 0.000010 -0.002000 0.000000

projection
590.000000 0.000000 321.000000 0.000000
0.000000 595.000000 239.000000 0.000000
0.000000 0.000000 1.000000 0.000000
"""
FILES = {
    "calibrator": CALIBRATOR.encode(),
    "rostopic echo, cut off": (3 * ROSTOPIC_ECHO)[:-70].encode(),
    "ros2 topic echo": f"---\n{ROS2_ECHO}{ROS2_ECHO}".encode(),
    "saved by PowerShell": ROS2_ECHO.replace("\n", "\r\n").encode("utf-16"),
    "ost.txt": OST.encode(),
    "JSON": json.dumps(MESSAGE, indent="\t").encode("utf-8-sig"),
    "JSON in capitals": json.dumps({key.upper(): value for key, value in MESSAGE.items()}).encode(),
    "rosbridge": json.dumps({"op": "publish", "msg": MESSAGE}).encode(),
}


def camera_of(folder, **changes):
    (folder / "camera.json").write_text(json.dumps(MESSAGE | changes))
    return read_camera(folder / "camera.json")


@pytest.mark.parametrize("kind", FILES)
def test_every_form_gives_the_same_lens(kind, tmp_path):
    (tmp_path / "camera").write_bytes(FILES[kind])
    expected = {"image_size": [640, 480], "K": K, "distortion_model": "plumb_bob", "distortion": D}
    assert read_camera(tmp_path / "camera").as_data() == expected


def test_opencvs_own_file_is_read(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "camera.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array(K))
    storage.write("dist_coeffs", np.array([D]))
    storage.release()
    camera = read_camera(tmp_path / "camera.yml")
    assert (camera.K.tolist(), camera.distortion.tolist()) == (K, D)


def test_bops_depth_scale_is_in_millimetres(tmp_path):
    bop = {"cx": 322.25, "cy": 238.75, "depth_scale": 0.1, "fx": 610.5, "fy": 611.5, "height": 480, "width": 640}
    (tmp_path / "camera.json").write_text(json.dumps(bop))
    camera = read_camera(tmp_path / "camera.json")
    assert (camera.K.tolist(), camera.size, camera.depth_scale) == (K, (640, 480), 0.0001)


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("rational_polynomial", [*D, 0, 0, 0], ("plumb_bob", D)),
        ("plumb_bob", [*D, 0.1, 0, 0], ("rational_polynomial", [*D, 0.1, 0, 0])),
        ("equidistant", [0, 0, 0, 0, 0], ("equidistant", [0, 0, 0, 0])),
        ("", D[:4], ("plumb_bob", D)),
    ],
)
def test_the_model_is_the_simplest_that_holds_the_coefficients(model, given, expected, tmp_path):
    camera = camera_of(tmp_path, distortion_model=model, d=given)
    assert (camera.model, camera.distortion.tolist()) == expected


def centroid(image):
    rows, columns = np.indices(image.shape)
    return np.array([(columns * image).sum(), (rows * image).sum()]) / image.sum()


@pytest.mark.parametrize(("roi", "binning"), [((0, 0, 0, 0), 2), ((100, 60, 400, 320), 1), ((100, 60, 400, 320), 4)])
def test_a_window_and_binning_move_the_pixels_as_the_sensor_does(roi, binning, tmp_path):
    direction = np.array([0.1, -0.07, 1])
    x, y, _ = K @ direction
    rows, columns = np.indices((480, 640))
    spot = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 100)
    left, top, width, height = roi
    window = spot[top : top + (height or 480), left : left + (width or 640)]
    binned = window.reshape(len(window) // binning, binning, -1, binning).sum(axis=(1, 3))

    keys = dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))
    camera = camera_of(tmp_path, roi=keys, binning_x=binning, binning_y=binning).for_image(*binned.shape[::-1])
    assert (camera.K @ direction)[:2] == pytest.approx(centroid(binned), abs=0.01)
    assert not camera.warnings


def test_another_resolution_is_scaled_with_a_warning_and_another_shape_is_refused(tmp_path):
    camera = camera_of(tmp_path)
    doubled = camera.for_image(1280, 960)
    assert doubled.K.tolist() == [[1221, 0, 645], [0, 1223, 478], [0, 0, 1]]
    assert "640 x 480, and these are 1280 x 960" in doubled.warnings[0]
    for size in [(1280, 720), (480, 640)]:
        with pytest.raises(InputError, match="cropped or turned"):
            camera.for_image(*size)


def test_rectified_images_have_the_k_in_p_and_no_distortion(tmp_path):
    camera = camera_of(tmp_path).rectified()
    assert (camera.K.tolist(), camera.distortion) == (np.array(P)[:, :3].tolist(), None)
    turned = cv2.Rodrigues(np.array([0, 0.02, 0]))[0]
    assert "rectification turns" in camera_of(tmp_path, r=turned.tolist()).rectified().warnings[0]
    with pytest.raises(InputError, match="no projection matrix"):
        camera_of(tmp_path, p=None).rectified()
    assert camera_of(tmp_path, p=None, d=[]).rectified().K.tolist() == K


def test_an_uncalibrated_camera_has_no_k(tmp_path):
    camera = camera_of(tmp_path, k=[0] * 9, d=[], distortion_model="")
    assert camera.K is None
    assert "uncalibrated" in camera.warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"distortion_model": "double_sphere"}, "'double_sphere' is not supported"),
        ({"distortion_model": "equidistant", "d": [0.1] * 5}, "no more than 4"),
        ({"distortion_model": "equidistant", "d": []}, "needs its four"),
        ({"K": np.eye(3).tolist()}, "k and K are the same key, and differ"),
        ({"camera_matrix": np.eye(3).tolist()}, "K and camera_matrix mean the same"),
        ({"k": np.transpose(K).tolist()}, r"K: expected \[\[fx"),
        ({"k": [1, 2, 3]}, "K: expected 3 x 3 numbers"),
        ({"d": [0.1, float("nan")]}, "D: expected a list of numbers"),
        ({"roi": {"x_offset": 600, "width": 100, "height": 100}}, "roi: it must lie within"),
        ({"d": None, "coeffs": D}, "D is missing beside distortion_model"),
        ({"k": None}, "holds no camera matrix"),
    ],
)
def test_a_file_that_cannot_be_right_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=f"camera.json.*{message}"):
        camera_of(tmp_path, **changes)


@pytest.mark.parametrize("key", ["dist", "dist_coeff", "distCoeffs", "distortion_coeffs"])
def test_the_distortion_is_read_under_the_names_of_opencv_scripts(tmp_path, key):
    path = tmp_path / "camera.json"
    path.write_text(json.dumps({"camera_matrix": K, key: [D], "distance": 2}))
    np.testing.assert_array_equal(read_camera(path).distortion, D)


@pytest.mark.parametrize(("flag", "model"), [(1, "equidistant"), (0, "plumb_bob")])
def test_the_fisheye_flag_of_opencvs_calibration_sample_is_read(tmp_path, flag, model):
    path = tmp_path / "camera.yml"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("fisheye_model", flag)
    storage.write("camera_matrix", np.array(K))
    storage.write("distortion_coefficients", np.array(D[:4]))
    storage.release()
    assert read_camera(path).model == model
