"""The fine network's last stage, which aligns the edges of the tool and of the block with the image."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
import trimesh
from helpers import ROOT, SMALL, invoke, samples_of
from hypothesis import given
from hypothesis import strategies as st

import synthgen
from synthgen.methods.three_step.edgelets import EdgeModel, block_edgelets
from synthgen.methods.three_step.linear_systems import solve_positive_definite
from synthgen.methods.three_step.strips import CloseUp
from synthgen.methods.three_step.targets import factor_targets
from synthgen.training.moved_files import MovedFiles
from synthgen.training.weights import read_card, read_metadata, read_tensors, write_tensors

TINY = {"network.factored.width": 4, "batch_size": 4}


@pytest.fixture(scope="module")
def shipped():
    return synthgen.Model.load("shipped:fine", "cpu")


@pytest.fixture(scope="module")
def close_ups():
    return samples_of("fine", 64, {"textures.count": 24})


def errors_of(model, samples):
    """The (n, 3) sizes of the errors, in millimetres and degrees."""
    truths = np.array([[sample.label["target"][key] for key in ("x", "y", "theta")] for sample in samples])
    errors = np.array([belief.best() for belief in model([sample.image for sample in samples])]) - truths
    return np.abs(np.column_stack([1000 * errors[:, :2], np.degrees(np.arcsin(np.sin(errors[:, 2])))]))


@given(st.integers(0, 1000), st.integers(1, 14), st.sampled_from([1e-3, 1, 1e8]))
def test_linear_systems_are_solved_as_numpy_solves_them(seed, size, scale):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(3, size, 2 * size))
    matrices = scale * (factors @ factors.transpose(0, 2, 1) + np.eye(size))
    values = scale * rng.normal(size=(3, size, 2))
    solutions = solve_positive_definite(torch.tensor(matrices).float(), torch.tensor(values).float())
    np.testing.assert_allclose(solutions, np.linalg.solve(matrices, values), atol=1e-4)


def test_the_tools_edgelets_lie_on_its_meshes_and_point_out_of_them(shipped):
    clamp = trimesh.util.concatenate([trimesh.load(ROOT / f"assets/clamp/{name}.stl") for name in ("body", "jaws")])
    clamp.apply_translation([0, 0, -0.115])  # The tool's frame is at its tip.
    points, directions, outward = np.array(shipped.card.edge_model.tool_edgelets).reshape(-1, 3, 3).swapaxes(0, 1)

    def distances(places):
        return trimesh.proximity.closest_point_naive(clamp, places)[1]

    assert len(points) == 64
    assert distances(points).max() < 2e-5
    assert distances(points + 0.0005 * directions).max() < 2e-5
    assert np.median(distances(points + 0.001 * outward)) == pytest.approx(0.001, rel=0.02)
    assert points[:, 2].max() == pytest.approx(0, abs=1e-4)  # Some are at the fingers' tips.


@pytest.mark.slow
def test_training_takes_the_blocks_edges_to_be_where_opencv_projects_them(shipped, close_ups):
    label = close_ups[0].label
    block = label["objects"]["block"]
    in_block = (block_edgelets()[:, :3] - [0, 0, 0.5]) * block["size"]
    pose = np.array(label["camera"]["camera_from_base"]) @ block["base_from_object"]
    K = np.array(label["camera"]["K"])
    expected, _ = cv2.projectPoints(in_block, cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], K, None)

    targets = factor_targets(shipped.card, [label])
    scene = CloseUp(*(torch.tensor(targets[name]).float() for name in CloseUp._fields))
    places = scene.project(shipped.network.edges.strips.points(scene))[0, -len(in_block) :]
    np.testing.assert_allclose(256 * places + 127.5, expected[:, 0], atol=0.01)


@pytest.mark.slow
def test_aligning_the_edges_makes_the_shipped_network_much_more_accurate(close_ups):
    model = synthgen.Model.load("shipped:fine", "cpu")
    aligned = errors_of(model, close_ups)
    model.network.edges = None
    regressed = errors_of(model, close_ups)
    assert (np.median(aligned, axis=0) < 0.75 * np.median(regressed, axis=0)).all()
    assert (aligned <= [5, 5, 2]).mean() > 0.8


def test_a_blank_image_gives_finite_probabilities(shipped):
    (belief,) = shipped([np.zeros((256, 256, 3), np.uint8)])
    assert np.isfinite(belief.place).all()
    assert np.isfinite(belief.angle).all()


@pytest.mark.slow
def test_an_object_that_is_no_box_is_not_aligned(tmp_path):
    invoke("render", *SMALL, "--n", 6, "--set", "objects.block.shape=cone", "--workers", 1, "--out", tmp_path / "data")
    synthgen.train(tmp_path / "data", tmp_path / "run", overrides=TINY, images=4)
    assert synthgen.Model.load(tmp_path / "run", "cpu").network.edges is None


@pytest.mark.slow
def test_a_tool_that_has_moved_is_given_again_or_else_left_out_with_a_warning(tmp_path):
    shutil.copytree(ROOT / "assets/clamp", tmp_path / "before")
    tool = f"scene.tool.model={tmp_path / 'before/clamp.urdf'}"
    invoke("render", *SMALL, "--n", 6, "--set", tool, "--workers", 1, "--out", tmp_path / "data")
    (tmp_path / "before").rename(tmp_path / "after")

    def edgelets(run, **options):
        synthgen.train(tmp_path / "data", tmp_path / run, overrides=TINY, images=4, **options)
        return read_card(tmp_path / run / "model.safetensors")["edge_model"]["tool_edgelets"]

    with pytest.warns(UserWarning, match="will not use the tool's edges.*--tool FILE"):
        assert edgelets("without") == []
    assert len(edgelets("with", tool=tmp_path / "after/clamp.urdf")) == 64


@pytest.mark.slow
@pytest.mark.parametrize(("opening", "finger_gap"), [({"uniform": [0, 1]}, None), (0.5, 0.05)])
def test_fingers_have_edgelets_only_if_they_stand_still_and_then_where_they_stand(tmp_path, opening, finger_gap):
    setting = f"robot.gripper_opening={json.dumps(opening)}"
    invoke("render", *SMALL, "--n", 6, "--set", setting, "--workers", 1, "--out", tmp_path / "data")
    model = EdgeModel.of(synthgen.Dataset(tmp_path / "data"), span=0.2, moved=MovedFiles())
    points = np.array(model.tool_edgelets)[:, :3]
    on_fingers = points[points[:, 2] > -0.045]
    assert len(points) == 64
    if finger_gap is None:
        assert not len(on_fingers)
    else:
        assert 2 * np.abs(on_fingers[:, 1]).min() == pytest.approx(finger_gap, abs=1e-3)


def test_a_run_that_began_before_the_recipe_had_edges_goes_on_without_them(reference, tmp_path):
    synthgen.train(reference, tmp_path, overrides=TINY | {"network.factored.edges": False}, images=8)
    checkpoint = tmp_path / "checkpoint.safetensors"
    metadata = json.loads(json.dumps(read_metadata(checkpoint)))
    del metadata["terms"]["card"]["recipe"]["network"]["factored"]["edges"]
    metadata["state"]["steps"] = 1
    write_tensors(checkpoint, read_tensors(checkpoint), metadata)
    (tmp_path / "model.safetensors").unlink()

    assert synthgen.train(reference, tmp_path, overrides=TINY, images=8)["images"] == 8
    assert synthgen.Model.load(tmp_path, "cpu").network.edges is None
