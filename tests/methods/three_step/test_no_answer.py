"""The verifiers, shipped and freshly fitted, on images that lack the block or the robot, or have two blocks."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import invoke, samples_of
from PIL import Image

import synthgen
from synthgen.training.weights import read_card

pytestmark = pytest.mark.slow

# Three cameras see the arm in one pose, at the coarse network's own size.
QUICK_LAB = {
    "image.width": 256,
    "image.height": 256,
    "robot.pose": "random",
    "camera.effects": None,
    "camera.keep.in_frame": ["block", "base"],
}
REMOVE_BLOCK = "def remove(scene, rng):\n    scene.world_from_part[:, scene.part('block'), 2, 3] = -5\n"


@pytest.fixture(scope="module")
def locator():
    return synthgen.Locator(device="cpu")


@pytest.fixture(scope="module")
def empty_tables(tmp_path_factory):
    file = tmp_path_factory.mktemp("randomizer") / "empty.py"
    file.write_text(REMOVE_BLOCK)
    return [sample.image for sample in samples_of("lab", 2, QUICK_LAB | {"randomizers": [f"{file}:remove"]})]


def test_an_empty_table_is_no_answer(empty_tables, locator, tmp_path):
    assert "no block" in locator.coarse(empty_tables[3:]).why_not
    for index, image in enumerate(empty_tables[:3]):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    command = ["locate", "0.png", "1.png", "2.png", "--json", "pose.json"]
    assert "no block" in invoke(*command, status=1, cwd=tmp_path)
    answer = json.loads((tmp_path / "pose.json").read_text())
    assert [answer[key] for key in ("x", "y", "theta", "confidence")] == [None, None, None, 0]

    with pytest.warns(UserWarning, match="only a guess"):
        invoke(*command, "--present", cwd=tmp_path)
    assert "only a guess" in json.loads((tmp_path / "pose.json").read_text())["warnings"][0]


def test_both_of_two_blocks_are_reported(locator):
    two_blocks = {"objects.block.count": 2, "camera.keep.visible": ["block"], "camera.keep.min_visible": 0.9}
    samples = samples_of("lab", [9], QUICK_LAB | two_blocks)
    assert all(sample.label["objects"]["block_2"]["visible"] > 0.9 for sample in samples)
    found = locator.coarse([sample.image for sample in samples])
    assert "ambiguous" in found.why_not or "another block" in found.warnings[0]
    objects = samples[0].label["objects"]
    truths = sorted(np.array(objects[name]["base_from_object"])[:2, 3].tolist() for name in ("block", "block_2"))
    assert np.array(sorted(pose[:2] for pose in found.candidates)) == pytest.approx(np.array(truths), abs=0.06)


@pytest.mark.skipif("SYNTHGEN_TEST_DATA" not in os.environ, reason="It needs other people's photographs.")
@pytest.mark.parametrize("robot", ["xarm7", "panda", "kuka-box"])
def test_photographs_of_another_robot_are_no_answer(locator, robot):
    folder = Path(os.environ["SYNTHGEN_TEST_DATA"], "photos", robot)
    photographs = sorted(file for file in folder.glob("*.[jp][pn]g") if "mask" not in file.name)
    assert "robot that the networks were trained on" in locator.coarse(photographs[:3]).why_not


def test_training_ends_with_a_verifier_and_a_finished_run_without_one_gets_it(empty_tables, tmp_path):
    spec = synthgen.load_spec("coarse", {"textures.count": 8})
    synthgen.render_dataset(spec, tmp_path / "data", n=130, workers=1)
    settings = {"batch_size": 4, "optimizer.rate": 1e-7}
    weights = tmp_path / "run/model.safetensors"

    def train():
        synthgen.train(tmp_path / "data", weights.parent, overrides=settings, images=4, start_from="shipped:coarse")

    train()
    trained = synthgen.Locator(weights, device="cpu")
    assert "no block" in trained.coarse(empty_tables[:3]).why_not
    validation = synthgen.Dataset(tmp_path / "data", "validation")
    assert sum(trained.coarse(sample.image).found for sample in validation) > len(validation) / 2

    model = synthgen.Model.load(weights, "cpu")
    verifier = read_card(weights)["verifier"]
    model.card = model.card.model_copy(update={"verifier": None})
    model.save(weights)
    train()
    assert read_card(weights)["verifier"] == verifier
