"""Cameras on a shell, rigs, and the lenses of `--camera`."""

import json

import cv2
import numpy as np
import pytest
import yaml
from helpers import labels_of, world_of

from synthgen.errors import InputError
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample
from synthgen.spec.from_options import spec_from_options

BARE = {"backgrounds.painted": 0, "distractors": None}
K = np.array([[610.0, 0, 420.5], [0, 612, 236], [0, 0, 1]])
JITTER = {"position_mm": {"uniform": [-20, 20]}, "rotation_deg": {"uniform": [-3, 3]}}


def base_from_camera(label):
    return np.linalg.inv(label["camera"]["camera_from_base"])


def relative_poses(all_labels, first=0, second=1, views=2):
    pairs = zip(all_labels[first::views], all_labels[second::views], strict=True)
    return np.array([np.linalg.inv(base_from_camera(a)) @ base_from_camera(b) for a, b in pairs])


def write_camera_info(path, distortion=(0, 0, 0, 0, 0), model="plumb_bob", R=None, P=None):
    def matrix(values):
        return {"data": np.ravel(values).astype(float).tolist()}

    keys = {"image_width": 848, "image_height": 480, "camera_matrix": matrix(K), "distortion_model": model}
    keys["distortion_coefficients"] = matrix(distortion)
    keys["rectification_matrix"] = matrix(np.eye(3) if R is None else R)
    keys["projection_matrix"] = matrix(K @ np.eye(3, 4) if P is None else P)
    path.write_text(yaml.safe_dump(keys))
    return str(path)


def labels_with(*cameras, sets=(), rectified=False):
    sets = ["textures.count=4", "backgrounds.painted=0", "distractors=null", *sets]
    world = build_world(spec_from_options(task="objects", cameras=cameras, rectified=rectified, sets=sets))
    return [label for views in labels(world, sample(world, 0, range(3))) for label in views]


def test_a_shell_has_the_distances_and_elevations_that_it_states():
    shell = {"distance_m": {"uniform": [0.5, 0.7]}, "elevation_deg": {"uniform": [20, 50]}}
    overrides = BARE | {"camera.shell": shell, "camera.aim": {"at": "base", "radius_m": 0}}
    poses = np.array([base_from_camera(label) for label in labels_of("objects", 200, overrides)])
    distances = np.linalg.norm(poses[:, :3, 3], axis=1)
    elevations = np.degrees(np.arcsin(poses[:, 2, 3] / distances))
    assert [distances.min(), distances.max()] == pytest.approx([0.5, 0.7], abs=0.01)
    assert [elevations.min(), elevations.max()] == pytest.approx([20, 50], abs=1)
    assert poses[:, :3, 2] == pytest.approx(-poses[:, :3, 3] / distances[:, None])
    assert np.histogram(np.arctan2(poses[:, 1, 3], poses[:, 0, 3]), 4)[0].min() > 30


@pytest.mark.parametrize("focal_length_mm", [20, 90])
def test_fill_frames_the_objects_whatever_the_lens(focal_length_mm):
    overrides = {"camera.shell.fill": 0.8, "camera.aim.radius_m": 0, "camera.focal_length_mm": focal_length_mm}
    spans = []
    for label in labels_of("objects", 30, BARE | overrides):
        boxes = np.array([entry["box"] for entry in label["objects"].values()])
        assert boxes.min() > 0 and boxes[:, 3].max() < 480
        spans.append((boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)).max())
    assert 0.55 < np.median(spans) / 480 < 0.8


def test_a_rig_keeps_its_baseline_and_its_exposure():
    overrides = BARE | {"camera.rig": [{"position_mm": [55, 0, 0]}], "camera.views": 2}
    all_labels = labels_of("objects", 10, overrides)
    expected = np.eye(4)
    expected[0, 3] = 0.055
    assert np.abs(relative_poses(all_labels) - expected).max() < 1e-9
    assert np.abs(relative_poses(all_labels, 0, 2, views=4) - np.eye(4)).max(axis=(1, 2)).min() > 0.01
    cameras = sample(world_of("objects", overrides), 0, range(5)).cameras
    assert (cameras.gain[:, 0] == cameras.gain[:, 1]).all()
    assert (cameras.noise_seed[:, 0] != cameras.noise_seed[:, 1]).all()


@pytest.mark.parametrize(
    ("apart_m", "rigs", "is_rigid"),
    [(0.1, (None, None), True), (0.1, ("left", "right"), False), (0.9, (None, None), False), (0.9, ("bar",) * 2, True)],
)
def test_jitter_moves_a_calibrated_rig_as_one(apart_m, rigs, is_rigid):
    cameras = []
    for y, rig in zip((0, apart_m), rigs, strict=True):
        pose = [[0, 0.6, -0.8, 1.2], [1, 0, 0, y], [0, -0.8, -0.6, 0.9], [0, 0, 0, 1]]
        cameras.append({"K": [[300, 0, 128], [0, 300, 128], [0, 0, 1]], "link_from_camera": pose, "rig": rig})
    overrides = {"camera.calibrated": cameras, "camera.jitter": JITTER, "camera.keep": {"in_frame": [], "visible": []}}
    all_labels = labels_of("coarse", 10, overrides)
    assert np.ptp([base_from_camera(label)[:3, 3] for label in all_labels[::2]], axis=0).min() > 0.01
    assert (np.abs(relative_poses(all_labels)[:, :3, 3] - [apart_m, 0, 0]).max() < 1e-9) == is_rigid


def test_a_camera_file_gives_the_size_and_the_lens(tmp_path):
    distortion = [-0.1, 0.02, 0.001, 0, 0]
    file = write_camera_info(tmp_path / "camera_info.yaml", distortion)
    camera = labels_with(file)[0]["camera"]
    assert (camera["width"], camera["height"], camera["K"]) == (848, 480, K.tolist())
    assert camera["distortion"] == distortion

    with pytest.warns(UserWarning, match="scaled"):
        half = labels_with(file, sets=["image.width=424", "image.height=240"])[0]["camera"]
    assert half["K"][0] == pytest.approx([305, 0, 210])
    with pytest.raises(InputError, match="cropped"):
        labels_with(file, sets=["image.width=480"])

    bop = tmp_path / "camera.json"
    bop.write_text(json.dumps({"fx": 572.4, "fy": 573.6, "cx": 325.3, "cy": 242, "width": 640, "height": 480}))
    assert labels_with(str(bop))[0]["camera"]["K"] == [[572.4, 0, 325.3], [0, 573.6, 242], [0, 0, 1]]


def test_another_lens_model_is_matched_or_refused(tmp_path):
    rational = np.array([0.5, -2.6, 0.0005, -0.0003, 1.5, 0.38, -2.42, 1.43])
    camera = labels_with(write_camera_info(tmp_path / "a.yaml", rational, "rational_polynomial"))[0]["camera"]
    points = np.random.default_rng(0).uniform([-0.6, -0.35, 1], [0.6, 0.35, 1], (200, 3))
    ours, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, np.array(camera["distortion"]))
    theirs, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, rational)
    assert np.abs(ours - theirs).max() < 0.5

    fisheye = write_camera_info(tmp_path / "b.yaml", [-0.3, 0.01, 0, 0], "equidistant")
    with pytest.raises(InputError, match="--rectified"):
        labels_with(fisheye)
    assert "distortion" not in labels_with(fisheye, rectified=True)[0]["camera"]


def test_two_files_of_a_stereo_calibration_make_its_rig(tmp_path):
    right_from_left = np.eye(4)
    right_from_left[:3, :3], _ = cv2.Rodrigues(np.array([0.01, 0.03, -0.02]))
    right_from_left[:3, 3] = -0.06, 0.002, 0.001
    R_left, R_right, P_left, P_right, *_ = cv2.stereoRectify(
        K, None, K, None, (848, 480), right_from_left[:3, :3], right_from_left[:3, 3:]
    )
    left = write_camera_info(tmp_path / "left.yaml", R=R_left, P=P_left)
    right = write_camera_info(tmp_path / "right.yaml", R=R_right, P=P_right)
    assert np.abs(relative_poses(labels_with(left, right)) @ right_from_left - np.eye(4)).max() < 1e-6
    with pytest.raises(InputError, match="does not say where it is"):
        labels_with(left, left)
