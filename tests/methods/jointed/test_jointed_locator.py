"""The shipped networks for jointed objects, through `PartsLocator`, `locate` and `evaluate`."""

import json

import cv2
import numpy as np
import pytest
from helpers import invoke, samples_of
from jointed_truth import assert_near, true_joints, true_poses
from PIL import Image

import synthgen
from synthgen.errors import InputError
from synthgen.methods.estimators import Articulation

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cabinet_locator():
    return synthgen.PartsLocator("shipped:cabinet", "cpu")


@pytest.fixture(scope="module")
def cabinet(cabinets):
    return synthgen.Dataset(cabinets)[1]


@pytest.mark.parametrize("name", ["laptop", "cupboard", "train"])
def test_the_shipped_networks_find_their_objects_and_nothing_where_there_is_none(name, cabinets):
    locator = synthgen.PartsLocator(f"shipped:{name}", device="cpu")
    (sample,) = samples_of(name, 1, {"extends": "unseen"})
    K = sample.label["camera"]["K"]
    found = locator.locate(sample.image, sample.sensor_depth, K)
    assert_near(found.camera_from_part, sample, metres=0.02, degrees=3)
    others = synthgen.Dataset(cabinets)
    for index in range(3):
        other = others[index]
        assert not locator.locate(other.image, other.sensor_depth, K).found
    assert not locator.locate(sample.image, np.zeros_like(sample.depth), K).found


def test_locate_reads_files_and_reports_joint_values(cabinet, tmp_path):
    Image.fromarray(cabinet.image).save(tmp_path / "color.png")
    cv2.imwrite(str(tmp_path / "depth.png"), np.uint16(np.rint(4000 * cabinet.sensor_depth)))
    frames = [{"image": "color.png", "depth": "depth.png", "K": cabinet.label["camera"]["K"]}]
    (tmp_path / "frames.json").write_text(json.dumps({"frames": frames}))
    options = ["--model", "shipped:cabinet", "--depth-scale", 0.00025, "--json", "found.json"]
    output = invoke("locate", "frames.json", *options, cwd=tmp_path)

    found = json.loads((tmp_path / "found.json").read_text())
    assert_near(found["camera_from_part"], cabinet, metres=0.02)
    assert found["joints"] == {
        "hinge": pytest.approx(true_joints(cabinet)["hinge"], abs=0.04),
        "slide": pytest.approx(true_joints(cabinet)["slide"], abs=0.01),
    }
    assert f"slide: {1000 * found['joints']['slide']:.1f} mm" in output
    picture = np.asarray(Image.open(tmp_path / "located.png"))
    assert (picture != cabinet.image).any(axis=2).sum() > 500

    one_image = ["locate", "color.png", "--depth", "depth.png"]
    assert "--intrinsics" in invoke(*one_image, *options, status=2, cwd=tmp_path)
    assert "one --model" in invoke(*one_image, status=2, cwd=tmp_path)


def test_a_depth_or_a_lens_that_cannot_be_right_is_refused(cabinet_locator, cabinet, tmp_path):
    Image.fromarray(cabinet.image).save(tmp_path / "color.png")
    K = cabinet.label["camera"]["K"]
    for depth, lens, message in [
        (cabinet.depth[::2, ::2], K, "Register the depth"),
        (1000 * cabinet.depth, K, "Check its unit"),
        (tmp_path / "color.png", K, "one channel of 16 bits"),
        (cabinet.depth, np.transpose(K), "K cannot be"),
    ]:
        with pytest.raises(InputError, match=message):
            cabinet_locator.locate(cabinet.image, depth, lens)


def test_draw_takes_a_lens_in_every_form_that_locate_does(cabinet_locator, cabinet):
    found = Articulation(true_poses(cabinet), joints={}, confidence=1.0)
    ros_K = np.ravel(cabinet.label["camera"]["K"]).tolist()
    opencv_distortion = np.array([[1e-3, 0, 0, 0, 0]])
    picture = np.asarray(cabinet_locator.draw(found, cabinet.image, ros_K, opencv_distortion))
    is_drawn = (picture != cabinet.image).any(axis=2)
    is_part = (cabinet.mask > 0) & (cabinet.mask <= 3)
    is_near_part = cv2.dilate(np.uint8(is_part), np.ones((5, 5))) > 0
    assert is_drawn.sum() > 500
    assert is_near_part[is_drawn].mean() > 0.7


def test_evaluate_writes_a_submission_that_score_agrees_with(cabinets, tmp_path):
    invoke("export", cabinets, "--format", "challenge", "--out", "export", cwd=tmp_path)
    invoke("evaluate", tmp_path / "export", "--json", "run.json", "--submission", "mine.tgz", cwd=tmp_path)
    invoke("score", "mine.tgz", cabinets, "--json", "scored.json", cwd=tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    scored = json.loads((tmp_path / "scored.json").read_text())
    assert list(run["methods"]) == ["chain", "per-part"]
    assert run["ad"] >= 5 / 6
    for key in ("ad", "5cm5deg", "iou"):
        assert run[key] == scored[key]
    page = (tmp_path / "evaluation.html").read_text()
    assert "Worst cases" in page
    assert str(tmp_path) not in page
    assert "another object" in invoke("evaluate", cabinets, "--model", "shipped:train", status=2, cwd=tmp_path)
