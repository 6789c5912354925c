"""The method's networks as ONNX files."""

import json

import numpy as np
import pytest
from PIL import Image

import synthgen
from synthgen.methods.recipes import load_recipe
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.spec.load import make_override

pytestmark = pytest.mark.slow


def random_classifier(dataset):
    """A small classifier whose `x` depends on the image. A new head is all zeros, and would answer uniformly."""
    import torch

    torch.manual_seed(0)
    recipe = load_recipe("paper", [make_override("network.classifier.backbone", "resnet10t", "test")])
    model = synthgen.Model(ThreeStepCard.of(dataset.manifest, recipe), torch.device("cpu"))
    torch.nn.init.normal_(model.network.heads["x"].weight)
    return model


@pytest.mark.parametrize("design", ["factored", "classifier"])
def test_onnxruntime_gives_the_networks_answers(reference, tmp_path, design):
    import onnxruntime
    import torch

    from synthgen.methods.three_step.onnx_export import export_onnx

    dataset = synthgen.Dataset(reference)
    model = synthgen.Model.load("shipped:fine", "cpu") if design == "factored" else random_classifier(dataset)
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    card = json.loads(session.get_modelmeta().custom_metadata_map["synthgen"])
    assert card["axes"]["x"][2] == 60

    images = np.array(Image.fromarray(dataset[0].image).resize(model.size))[None]
    (log_probabilities,) = session.run(["x"], {"images": images})
    expected = model.network(torch.from_numpy(images))["x"].exp().detach().numpy()
    assert expected.max() > 1.2 / 60  # It is not uniform.
    assert np.exp(log_probabilities) == pytest.approx(expected, abs=1e-3)
