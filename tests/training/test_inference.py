"""A saved network answers through a cached conversion, as it does in PyTorch, and without importing that."""

import subprocess
import sys

import numpy as np
import pytest

import synthgen
from synthgen.training import inference, onnx_conversion
from synthgen.training.model import trial_images

pytestmark = pytest.mark.slow

# Each loads a locator's saved model, with its graph and a batch unlike those on which it is converted.
CASES = {
    "dense": lambda: (synthgen.DenseLocator(device="cpu").model, "block", [trial_images(3, 192, 32)]),
    "parts": lambda: (
        synthgen.PartsLocator("shipped:laptop", "cpu").model,
        "parts",
        [trial_images(2, 32, 192), trial_images(2, 32, 192)[..., 0] / np.float32(200), np.float32([0.5, 0.7])],
    ),
}
WITHOUT_TORCH = """
import sys, numpy, synthgen
print(synthgen.Locator(device="cpu").overview(numpy.load(sys.argv[1])).belief.best().x, "torch" in sys.modules)
"""


@pytest.fixture(autouse=True)
def converting(monkeypatch):
    monkeypatch.setattr(inference, "_program_imported_torch", lambda: False)


@pytest.mark.parametrize("name", CASES)
def test_a_conversion_takes_windows_of_any_size(name):
    model, graph, inputs = CASES[name]()
    outputs = model.run(graph, *inputs)
    assert isinstance(model._graphs[graph], inference.OnnxGraph)
    for key, expected in model.trainable.run(graph, *inputs).items():
        assert outputs[key] == pytest.approx(expected, abs=1e-3)


def test_a_second_program_needs_no_torch(tmp_path):
    locator = synthgen.Locator(device="cpu")
    (image,) = trial_images(1, *locator.model("coarse").size)
    np.save(tmp_path / "image.npy", image)
    locator.overview(image)
    x, has_torch = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, tmp_path / "image.npy"]).split()
    assert has_torch == b"False"
    assert float(x) == pytest.approx(synthgen.Model.load("shipped:coarse", "cpu")([image])[0].best().x, abs=1e-5)


def test_pytorch_answers_if_the_conversion_disagrees_and_the_cache_cannot_be_written(monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", "/dev/null/cache")
    monkeypatch.setattr(onnx_conversion, "_TOLERANCE", 0)
    model, graph, inputs = CASES["dense"]()
    assert (model.run(graph, *inputs)["heatmaps"] == model.trainable.run(graph, *inputs)["heatmaps"]).all()
    assert not isinstance(model._graphs[graph], inference.OnnxGraph)
