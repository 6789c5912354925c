"""Converts one of a model's graphs to ONNX, for `inference.py` and for export."""

import io
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.training.inference import OnnxGraph, Outputs
from synthgen.training.model import TrainableModel

_OPSET = 18
_TOLERANCE = 2e-3  # Between onnxruntime and PyTorch, both absolute and relative. It leaves room for rounding alone.

DynamicAxes = dict[str, dict[int, str]]  # for each input or output, the names of the axes whose sizes may vary


def convert_graph(model: TrainableModel, graph: str) -> bytes:
    """Return an ONNX file for a batch of one, or nothing unless it gives PyTorch's outputs on another input too."""
    traced_inputs, other_inputs = model.trial_inputs(graph)
    expected = model.run(graph, *other_inputs)
    input_names = [f"input_{index}" for index in range(len(traced_inputs))]
    dynamic_axes = varying_axes(input_names, traced_inputs, other_inputs)
    try:
        content = trace_graph(model, graph, traced_inputs, input_names, list(expected), dynamic_axes)
        outputs = OnnxGraph(content)(*other_inputs)
    except Exception:  # Any backbone of timm may be in it, and both libraries have many exceptions of their own.
        return b""
    return b"" if differing_output(outputs, expected) else content


def varying_axes(names: Iterable[str], first: Iterable[np.ndarray], second: Iterable[np.ndarray]) -> DynamicAxes:
    """Return the axes in which two series of named arrays differ in size."""
    dynamic_axes = {}
    for name, one, other in zip(names, first, second, strict=True):
        axes = np.flatnonzero(np.not_equal(one.shape, other.shape)).tolist()
        dynamic_axes[name] = {axis: f"{name}_{axis}" if axis else "n" for axis in axes}
    return dynamic_axes


def trace_graph(
    model: TrainableModel,
    graph: str,
    inputs: Sequence[np.ndarray],
    input_names: Sequence[str],
    output_names: Sequence[str],
    dynamic_axes: DynamicAxes,
) -> bytes:
    """Return the ONNX file of what `model.infer` does with these inputs. It has not been checked."""
    file = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Graph(model, graph).eval(),
            tuple(map(torch.from_numpy, inputs)),
            file,
            input_names=list(input_names),
            output_names=list(output_names),
            dynamic_axes=dynamic_axes,
            opset_version=_OPSET,
            dynamo=False,  # The newer exporter takes several times as long, and a user is waiting.
        )
    return file.getvalue()


def differing_output(outputs: Outputs, expected: Outputs) -> str | None:
    """Return the name of the first output that differs from PyTorch's by more than rounding, if there is one."""
    for name, values in expected.items():
        if outputs[name].shape != values.shape or not np.allclose(outputs[name], values, _TOLERANCE, _TOLERANCE):
            return name
    return None


class _Graph(nn.Module):
    """The exporter takes a module, whose outputs are a tuple."""

    def __init__(self, model: TrainableModel, graph: str) -> None:
        super().__init__()
        self.network = model.network
        self._model = model
        self._graph = graph

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._model.infer(self._graph, *inputs).values())
