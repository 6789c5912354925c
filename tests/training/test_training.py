"""The trainer, its weights and their ONNX form."""

import json
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import refuse, start, succeed, wait_for
from PIL import Image
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import synthgen
from synthgen.errors import InputError
from synthgen.methods.recipes import load_recipe
from synthgen.methods.three_step.card import Card
from synthgen.methods.three_step.onnx_export import export_onnx
from synthgen.spec.load import override
from synthgen.training.layers import soft_targets

TINY = {"network.factored.width": 4, "batch_size": 8}
SETS = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]


def weights(run):
    return load_file(run / "model.safetensors")


@pytest.fixture(scope="module")
def run(reference, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    succeed("train", reference, "--out", out, "--images", 480, *SETS)
    return out


def test_a_run_learns_and_leaves_curves(run):
    points = json.loads((run / "curves.json").read_text())
    assert [point["images"] for point in points] == list(range(48, 481, 48))
    assert points[-1]["loss/finder"] < points[0]["loss/finder"]
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("success/x")] == pytest.approx([p["success/x"] for p in points])


def test_a_killed_run_goes_on_to_the_same_weights(reference, run, tmp_path):
    command = ["train", reference, "--out", tmp_path, "--images", 480, *SETS]
    job, curves = start(*command), tmp_path / "curves.json"
    wait_for(lambda: curves.exists() and len(json.loads(curves.read_text())) >= 3)
    job.kill()
    job.wait()
    assert len(json.loads(curves.read_text())) < 10
    succeed(*command)
    resumed, whole = weights(tmp_path), weights(run)
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    assert len(json.loads(curves.read_text())) == 10


def test_two_ranks_share_each_batch(reference, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node", "2"]
    command = ["-m", "synthgen", "train", str(reference), "--out", str(tmp_path), "--images", "16", *SETS]
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained on 16 images") == 1
    assert synthgen.Model.load(tmp_path).card.training["on"].startswith("2 x")


def test_another_run_or_other_files_are_never_overwritten(reference, run, tmp_path):
    with pytest.raises(InputError, match="different run:\n.*seed"):
        synthgen.train(reference, run, overrides=TINY, images=480, seed=1)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        synthgen.train(reference, tmp_path, overrides=TINY, images=8)
    assert "Did you mean 'batch_size'" in refuse("train", reference, "--out", tmp_path, "--set", "batchsize=4")


@pytest.mark.parametrize(("step", "counts"), [("coarse", [202, 202, 36]), ("tool", [50, 50]), ("fine", [60, 60, 90])])
def test_shipped_weights_have_the_papers_bins(step, counts):
    model = synthgen.Model.load(f"shipped:{step}")
    assert list(model.card.bins.counts.values()) == counts
    assert model.card.training["progress"] == 1


@pytest.mark.parametrize(
    ("heads", "shapes"),
    [("separate", {"x": (60,), "y": (60,), "theta": (90,)}), ("x", {"x": (60,)}), ("grid", {"xy": (60, 60)})],
)
def test_the_paper_recipe_is_a_resnet_18_with_each_of_table_1s_heads(reference, tmp_path, heads, shapes):
    synthgen.train(reference, tmp_path, "paper", {"batch_size": 4, "network.classifier.heads": heads}, images=4)
    network = synthgen.Model.load(tmp_path, "cpu").network
    assert sum(p.numel() for p in network.backbone.parameters()) == 11_689_512 - 513_000  # less ImageNet's head
    found = network(torch.zeros(1, 48, 64, 3, dtype=torch.uint8))
    assert {name: values.shape[1:] for name, values in found.items()} == shapes
    assert all(values.exp().sum().item() == pytest.approx(1, abs=1e-4) for values in found.values())


def test_soft_targets_wrap_around_for_angles_alone():
    around, straight = (soft_targets(torch.tensor([0.0]), 36, 1.5, circular)[0] for circular in (True, False))
    assert around[-1] == pytest.approx(around[0])
    assert straight[-1] < 1e-12


@pytest.mark.parametrize("design", ["factored", "classifier"])
def test_onnxruntime_gives_the_networks_answers(reference, tmp_path, design):
    if design == "factored":
        model = synthgen.Model.load("shipped:fine", "cpu")
    else:
        recipe = load_recipe("paper", [override("network.classifier.backbone", "resnet10t", "test")])
        model = synthgen.Model(Card.of(synthgen.Dataset(reference).manifest, recipe), torch.device("cpu"))
        torch.nn.init.normal_(model.network.heads["x"].weight)
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["synthgen"])["axes"]["x"][2] == 60
    image = np.array(Image.fromarray(synthgen.Dataset(reference)[0].image).resize(model.size))
    (x,) = session.run(["x"], {"images": image[None]})
    wanted = model.network(torch.from_numpy(image[None]))["x"].exp().detach().numpy()
    assert wanted.max() > 1.2 / 60
    assert np.exp(x) == pytest.approx(wanted, abs=1e-3)


def test_a_pickle_is_refused_unread(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Trap(), tmp_path / "model.pt")
    with pytest.raises(InputError, match="not written by `synthgen train`"):
        synthgen.Model.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()
