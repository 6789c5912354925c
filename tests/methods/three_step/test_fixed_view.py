"""The coarse network for one camera that is fixed in the cell."""

import cv2
import numpy as np
import pytest
import torch
from helpers import few_pictures, invoke
from hypothesis import given
from hypothesis import strategies as st

import synthgen
from synthgen.errors import InputError
from synthgen.methods.three_step.homography import apply_homography, fit_homography
from synthgen.methods.three_step.nominal_view import NominalView
from synthgen.training.onnx_conversion import convert_graph

CAMERA = {
    "K": [[120, 0, 61], [0, 120, 49], [0, 0, 1]],
    "link_from_camera": [[0, 0.6, -0.8, 1.5], [1, 0, 0, 0], [0, -0.8, -0.6, 0.85], [0, 0, 0, 1]],
}
SMALL = few_pictures("fixed") | {"image.width": 128, "image.height": 96, "camera.calibrated": [CAMERA]}
TINY = {"network.fixed": {"backbone": "resnet10t", "pretrained": False, "side": 64}, "batch_size": 8}


def render(out, n, overrides=None):
    synthgen.render_dataset(synthgen.load_spec("fixed", SMALL | (overrides or {})), out, n=n, workers=1)
    return out


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    return render(tmp_path_factory.mktemp("fixed") / "data", 10, {"distractors": None})


@pytest.fixture(scope="module")
def run(benches):
    settings = TINY | {"precision": "fp32", "optimizer.kind": "adamw", "augmentation": {"color": 0, "noise": 0}}
    synthgen.train(benches, benches.parent / "run", overrides=settings, images=1200)
    return benches.parent / "run"


@given(st.integers(0, 1000))
def test_a_homography_is_found_from_edges_that_each_know_one_direction_among_outliers(seed):
    rng = np.random.default_rng(seed)
    true = np.eye(3) + rng.normal(0, 0.05, (3, 3))
    places = rng.uniform(-0.6, 0.6, (200, 2))
    moved = cv2.perspectiveTransform(places[None], true)[0]
    angles = rng.uniform(0, np.pi, len(places))
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    tangents = normals @ [[0, 1], [-1, 0]]
    flow = moved - places + tangents * rng.normal(0, 0.1, (len(places), 1))
    flow[:10] += 0.1 * normals[:10]
    whitening = np.stack([normals / 0.003, tangents / 100], axis=1)

    tensors = [torch.tensor(values).float() for values in (places, flow[None], whitening[None], np.ones((1, 200)))]
    fit = fit_homography(*tensors)
    np.testing.assert_allclose(apply_homography(fit.matrices, tensors[0])[0], moved, atol=0.002)


@pytest.mark.slow
def test_the_targets_take_the_blocks_foot_from_the_image_to_its_place_on_the_bench(benches):
    data = synthgen.Dataset(benches, "all")
    view = NominalView.of(data)
    assert view.plane_height == pytest.approx(0.13, abs=1e-3)
    for label in (data.label(index) for index in range(len(data))):
        foot = np.array([label["target"]["x"], label["target"]["y"], view.plane_height])
        pose = np.array(label["camera"]["camera_from_base"])
        K = np.array(label["camera"]["K"])
        pixel, _ = cv2.projectPoints(foot, cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], K, None)

        targets = view.targets([label])
        np.testing.assert_allclose(96 * targets["foot"][0] + [63.5, 47.5], pixel[0, 0], atol=1e-4)
        plane_from_image = np.linalg.inv(view.nominal_from_plane) @ targets["nominal_from_image"][0]
        np.testing.assert_allclose(cv2.perspectiveTransform(targets["foot"][None], plane_from_image)[0, 0], foot[:2])


@pytest.mark.slow
def test_the_cells_places_have_the_lens_distortion_taken_out(benches):
    view = NominalView.of(synthgen.Dataset(benches)).model_copy(update={"distortion": [-0.2, 0.05, 0, 0, 0]})
    K = np.array(view.K)
    rays = np.column_stack([96 * view.cell_places(2, 2) + [63.5, 47.5], np.ones(4)]) @ np.linalg.inv(K).T
    pixels, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), K, np.array(view.distortion))
    np.testing.assert_allclose(pixels[:, 0], [[31.5, 23.5], [95.5, 23.5], [31.5, 71.5], [95.5, 71.5]], atol=0.01)


@pytest.mark.slow
def test_a_dataset_of_one_fixed_camera_gets_this_network_which_learns_the_cameras_errors(benches, run):
    samples = list(synthgen.Dataset(benches, "train"))
    locator = synthgen.Locator(run, device="cpu")
    view = locator.model("coarse").card.nominal_view
    truths = np.array([[sample.label["target"][key] for key in "xy"] for sample in samples])
    # A photograph may be larger than the training images.
    found = [locator.coarse(cv2.resize(sample.image, None, fx=2, fy=2), present=True) for sample in samples]
    errors = np.linalg.norm([[each.x, each.y] for each in found] - truths, axis=1)

    feet = view.targets([sample.label for sample in samples])["foot"]
    with_nominal_camera = cv2.perspectiveTransform(feet[None], np.linalg.inv(view.nominal_from_plane))[0]
    assert np.median(errors) < 0.03
    assert np.median(np.linalg.norm(with_nominal_camera - truths, axis=1)) > 0.06


@pytest.mark.slow
def test_it_runs_in_onnxruntime_and_is_exported(run, tmp_path):
    assert convert_graph(synthgen.Model.load(run, "cpu"), "bins")
    invoke("export", run, "--format", "onnx", "--out", tmp_path / "fixed.onnx")  # It compares the two runtimes.
    assert (tmp_path / "fixed.onnx").stat().st_size > 1e6


@pytest.mark.slow
def test_a_photograph_of_another_shape_is_refused(run):
    with pytest.raises(InputError, match="the shape of 128 x 96, and the photograph is 640 x 360"):
        synthgen.Locator(run, device="cpu").coarse(np.zeros((360, 640, 3), np.uint8))


@pytest.mark.slow
def test_datasets_that_it_cannot_learn_from_are_refused(reference, tmp_path):
    message = invoke("train", reference, "--recipe", "fixed", "--out", tmp_path / "run", status=2)
    assert "needs one camera in `camera.calibrated`" in message

    lifted = render(tmp_path / "lifted", 12, {"objects.block.place.lift_mm": {"choice": [0, 200]}, "distractors": None})
    with pytest.raises(InputError, match="from 130 to 330 mm above the support.*one level"):
        synthgen.train(lifted, tmp_path / "run", overrides=TINY, images=8)
