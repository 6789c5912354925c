"""The method's two designs of network: what they learn, and the bins that they answer in."""

import numpy as np
import pytest
from helpers import SMALL, invoke

import synthgen


@pytest.mark.slow
def test_the_factored_network_learns_the_poses_in_a_few_images(tmp_path):
    """It is trained on factors, and scored on the labels' poses. So this fails too if the two do not fit together."""
    invoke("render", *SMALL, "--n", 10, "--workers", 1, "--out", tmp_path / "data")
    settings = {
        "network.factored.width": 4,
        "batch_size": 8,
        "precision": "fp32",
        "optimizer.kind": "adamw",
        "optimizer.rate": 0.01,
        "augmentation": {"color": 0, "noise": 0},
    }
    synthgen.train(tmp_path / "data", tmp_path / "run", overrides=settings, images=3200)

    samples = list(synthgen.Dataset(tmp_path / "data", "train"))
    truths = np.array([[sample.label["target"][key] for key in ("x", "y", "theta")] for sample in samples])
    beliefs = synthgen.Model.load(tmp_path / "run", "cpu")([sample.image for sample in samples])
    errors = np.array([belief.best() for belief in beliefs]) - truths
    median_error_mm = 1000 * np.median(np.hypot(errors[:, 0], errors[:, 1]))
    median_error_deg = np.degrees(np.median(np.abs(np.arcsin(np.sin(errors[:, 2])))))  # A block repeats after 180.
    assert median_error_mm < 10
    assert median_error_deg < 2

    # Answering with the mean position, without a look at the images, would be far worse.
    blind_errors = truths[:, :2] - truths[:, :2].mean(axis=0)
    assert 1000 * np.median(np.hypot(*blind_errors.T)) > 30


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
    import torch

    synthgen.train(reference, tmp_path, "paper", {"batch_size": 4, "network.classifier.heads": heads}, images=4)
    network = synthgen.Model.load(tmp_path, "cpu").network
    backbone_weights = sum(parameter.numel() for parameter in network.backbone.parameters())
    assert backbone_weights == 11_689_512 - 513_000  # less ImageNet's head
    outputs = network(torch.zeros(1, 48, 64, 3, dtype=torch.uint8))
    assert {name: values.shape[1:] for name, values in outputs.items()} == shapes
    for log_probabilities in outputs.values():
        assert log_probabilities.exp().sum().item() == pytest.approx(1, abs=1e-4)
