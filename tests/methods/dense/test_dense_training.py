"""Training the dense method: both networks learn, and their weights need no other file."""

import shutil

import cv2
import numpy as np
import pytest
from helpers import ROOT, few_pictures

import synthgen
from synthgen.errors import InputError
from synthgen.fitting.crops import ImagePyramid
from synthgen.methods.dense.detector import SearchWindow
from synthgen.methods.dense.windows import BLOCK_WINDOW_PX, block_window_side, robot_window

pytestmark = pytest.mark.slow

# Muon computes in bf16, which many processors only emulate.
CHEAP_RECIPE = {
    "network.dense": {"backbone": "resnet10t", "pretrained": False, "side": 64, "width": 8},
    "batch_size": 4,
    "optimizer.kind": "adamw",
    "precision": "fp32",
    "augmentation": {"color": 0, "noise": 0},
}
FEW_TEXTURES = {"textures.count": 4, "backgrounds.painted": 4}
# Of a window's side. Windows are off centre, so that a network cannot score by always answering with the middle.
WINDOW_SHIFTS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * 0.15


@pytest.fixture(scope="module")
def overfitted(tmp_path_factory):
    """Eight images, and a locator whose networks have seen each of them 80 times."""
    folder = tmp_path_factory.mktemp("overfitted")
    spec = synthgen.load_spec("dense", FEW_TEXTURES | {"image": {"width": 256, "height": 192}})
    synthgen.render_dataset(spec, folder / "data", n=8, workers=1)
    synthgen.train(folder / "data", folder / "run", "dense", CHEAP_RECIPE, images=640)
    return synthgen.Dataset(folder / "data"), synthgen.DenseLocator(folder / "run", "cpu")


def true_pixels(label, points_in_base):
    """Project with OpenCV, so that the truth owes nothing to the code that makes training's targets."""
    camera_from_base = np.array(label["camera"]["camera_from_base"])
    rotation_vector, _ = cv2.Rodrigues(camera_from_base[:3, :3])
    K = np.array(label["camera"]["K"])
    return cv2.projectPoints(points_in_base, rotation_vector, camera_from_base[:3, 3], K, None)[0][:, 0]


def shifted_windows(image, centre, side, network_px):
    return [SearchWindow(ImagePyramid(image), centre + shift * side, side / network_px) for shift in WINDOW_SHIFTS]


def test_the_robots_network_learns_where_the_keypoints_are(overfitted):
    data, locator = overfitted
    robot = locator.detector.robot
    errors = []
    for sample in data:
        base_from_links = robot.body.forward(robot.joint_vector(sample.label["objects"]["robot"]["joints"]))
        keypoints = true_pixels(sample.label, robot.keypoint_positions(base_from_links))
        centre, tightest_side = robot_window(keypoints, locator.model.card.image_size)
        side = 1.4 * tightest_side
        for peaks in locator.detector.detect_robot(shifted_windows(sample.image, centre, side, 64)):
            errors += list(np.linalg.norm(peaks.pixels[:, 0] - keypoints, axis=1) / side)
    assert np.median(errors) < 0.1, "An untrained network is off by about 0.4 of a window's side."


def test_the_blocks_network_learns_where_the_centre_and_the_corners_are(overfitted):
    data, locator = overfitted
    upper_signs = np.array([[1, 1, 1], [1, -1, 1], [-1, 1, 1], [-1, -1, 1]])
    signs_by_heatmap = [np.zeros((1, 3)), upper_signs, -upper_signs]
    errors_by_heatmap = [[], [], []]
    for sample in data:
        block = sample.label["objects"]["block"]
        base_from_block = np.array(block["base_from_object"])
        targets = []
        for signs in signs_by_heatmap:
            points = signs * block["size"] / 2 @ base_from_block[:3, :3].T + base_from_block[:3, 3]
            targets.append(true_pixels(sample.label, points))
        depth = (sample.label["camera"]["camera_from_base"] @ base_from_block)[2, 3]
        side = block_window_side(locator.block_prior.max_side, np.array(sample.label["camera"]["K"]), depth)
        for peaks in locator.detector.detect_block(shifted_windows(sample.image, targets[0][0], side, BLOCK_WINDOW_PX)):
            for errors, best_peak, pixels in zip(errors_by_heatmap, peaks.pixels[:, 0], targets, strict=True):
                errors.append(np.linalg.norm(best_peak - pixels, axis=1).min() / side)
    medians = np.median(errors_by_heatmap, axis=1)
    assert medians.max() < 0.05, "An untrained network is off by about 0.4 of a window's side."


def test_validation_tells_trained_networks_from_untrained_ones(overfitted):
    data, locator = overfitted
    model = locator.model.trainable
    trained = model.validate(data, len(data))
    untrained = type(model)(model.card, model.device).validate(data, len(data))
    for name in ("robot", "block"):
        assert trained[f"median/{name}"] < untrained[f"median/{name}"] / 4
        assert trained[f"success/{name}"] > untrained[f"success/{name}"] + 0.1


def test_calibration_weights_stand_alone_and_come_only_from_the_robot_that_was_rendered(tmp_path):
    urdf = shutil.copytree(ROOT / "assets/irb120", tmp_path / "robot") / "irb120.urdf"
    xacro = urdf.rename(urdf.with_suffix(".xacro"))
    overrides = few_pictures("calibrate") | {"image": {"width": 96, "height": 64}, "scene.robot.model": xacro}
    data = tmp_path / "data"
    synthgen.render_dataset(synthgen.load_spec("calibrate", overrides), data, n=4, workers=1)

    with pytest.raises(InputError, match="runs code"):
        synthgen.train(data, tmp_path / "run", "dense", CHEAP_RECIPE, images=4)
    last_point = synthgen.train(data, tmp_path / "run", "dense", CHEAP_RECIPE, images=4, robot=xacro)
    assert "loss/robot" in last_point
    assert "loss/block" not in last_point

    xacro.write_text(xacro.read_text().replace('xyz="0 0 0.27"', 'xyz="0 0 0.3"'))
    with pytest.raises(InputError, match="not as it was"):
        synthgen.train(data, tmp_path / "other", "dense", CHEAP_RECIPE, images=4, robot=xacro)

    shutil.rmtree(tmp_path / "robot")
    locator = synthgen.DenseLocator(tmp_path / "run")
    sample = synthgen.Dataset(data)[0]
    frames = [{"image": sample.image, "joints": sample.label["objects"]["robot"]["joints"]}]
    (calibration,) = locator.calibrate(frames)
    assert not calibration.found, "After one step of training, any camera that it claims to find is a wrong one."
    with pytest.raises(InputError, match="can only calibrate"):
        locator.locate(frames)
