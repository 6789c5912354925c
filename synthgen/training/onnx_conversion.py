"""Converts one of a model's graphs to ONNX, for `inference.py`."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.training.inference import OnnxGraph
from synthgen.training.model import TrainableModel

_OPSET = 18
_TOLERANCE = 2e-3  # Between onnxruntime and PyTorch, both absolute and relative. It leaves room for rounding alone.


def convert_graph(model: TrainableModel, graph: str) -> bytes:
    """Return an ONNX file for a batch of one, or nothing unless it gives PyTorch's outputs on another input too."""
    traced_inputs, other_inputs = model.trial_inputs(graph)
    expected = model.run(graph, *other_inputs)
    input_names = [f"input_{index}" for index in range(len(traced_inputs))]
    dynamic_axes = {}
    for name, traced, other in zip(input_names, traced_inputs, other_inputs, strict=True):
        varying_axes = np.flatnonzero(np.not_equal(traced.shape, other.shape)).tolist()
        dynamic_axes[name] = {axis: f"{name}_{axis}" for axis in varying_axes}

    file = io.BytesIO()
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                _Graph(model, graph).eval(),
                tuple(map(torch.from_numpy, traced_inputs)),
                file,
                input_names=input_names,
                output_names=list(expected),
                dynamic_axes=dynamic_axes,
                opset_version=_OPSET,
                dynamo=False,  # The newer exporter takes several times as long, and a user is waiting.
            )
        outputs = OnnxGraph(file.getvalue())(*other_inputs)
    except Exception:  # Any backbone of timm may be in it, and both libraries have many exceptions of their own.
        return b""
    for name, values in expected.items():
        if outputs[name].shape != values.shape or not np.allclose(outputs[name], values, _TOLERANCE, _TOLERANCE):
            return b""
    return file.getvalue()


class _Graph(nn.Module):
    """The exporter takes a module, whose outputs are a tuple."""

    def __init__(self, model: TrainableModel, graph: str) -> None:
        super().__init__()
        self.network = model.network
        self._model = model
        self._graph = graph

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._model.infer(self._graph, *inputs).values())
