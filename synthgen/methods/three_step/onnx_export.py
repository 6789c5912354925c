"""Writes a network as an ONNX file, for a robot's computer that has no PyTorch."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from synthgen.errors import SynthgenError, require_train_extra
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.methods.three_step.model import Model
from synthgen.methods.three_step.predictor import GRAPH
from synthgen.training.model import trial_images
from synthgen.training.onnx_conversion import trace_graph

_MAX_PROBABILITY_ERROR = 1e-3  # In any bin, between onnxruntime and PyTorch. It leaves room for rounding alone.
# The export is traced with fewer images than it is checked with, which shows that the batch's size is not fixed.
_CHECKED_IMAGES = 3


def export_onnx(model: Model, out: Path) -> None:
    """Write the file, once onnxruntime has been seen to agree with PyTorch on it.

    Its input is `images`, (n, H, W, 3) uint8 RGB. Its outputs are each head's log-probabilities.
    """
    require_train_extra("onnx", "onnxruntime")
    with ExportDestination(out, is_folder=False).draft() as draft:
        raise_if_interrupted()
        images = torch.from_numpy(trial_images(_CHECKED_IMAGES, *model.size))
        with torch.no_grad():
            heads = model.network(images)
        content = _convert(model, images[:1].numpy(), list(heads))
        _check_agreement(content, images, heads)
        draft.write_bytes(content)


def _convert(model: Model, image: np.ndarray, head_names: list[str]) -> bytes:
    """Return the ONNX file's content, with the model card in its metadata. `image` is a batch of one.

    The network is traced on that, and a Scan runs it on each image of a batch. The exporter that keeps a batch's size
    variable takes minutes on the fine network.
    """
    import onnx
    from onnx import TensorProto, helper

    heads_only = copy.copy(model)  # Without a verifier, it gives nothing but its heads.
    heads_only.card = model.card.model_copy(update={"verifier": None})
    names_for_one = [f"{name}_of_one" for name in head_names]
    proto = onnx.load_from_string(trace_graph(heads_only, GRAPH, [image], ["image"], names_for_one, {}))

    stacked = [f"{name}_stacked" for name in head_names]
    nodes = [
        helper.make_node("Constant", [], ["second_axis"], value_ints=[1]),
        helper.make_node("Unsqueeze", ["images", "second_axis"], ["batches_of_one"]),
        helper.make_node("Scan", ["batches_of_one"], stacked, body=proto.graph, num_scan_inputs=1),
    ]
    outputs = []
    counts = model.card.bins.counts
    for name, source in zip(head_names, stacked, strict=True):
        nodes.append(helper.make_node("Squeeze", [source, "second_axis"], [name]))
        bins = [counts["x"], counts["y"]] if name == "xy" else [counts[name]]
        outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", *bins]))
    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["n", *image.shape[1:]])
    proto.graph.CopyFrom(helper.make_graph(nodes, "synthgen", [images], outputs))
    proto.metadata_props.add(key="synthgen", value=model.card.model_dump_json())
    return bytes(proto.SerializeToString())


def _check_agreement(content: bytes, images: Tensor, torch_heads: dict[str, Tensor]) -> None:
    """Raise unless onnxruntime gives the probabilities that PyTorch gave for these images."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    onnx_heads = session.run(list(torch_heads), {"images": images.numpy()})
    errors = []
    for onnx_head, torch_head in zip(onnx_heads, torch_heads.values(), strict=True):
        errors.append(np.abs(np.exp(onnx_head) - torch_head.exp().numpy()).max())
    max_error = max(errors)
    if not max_error <= _MAX_PROBABILITY_ERROR:  # NaN fails too.
        raise SynthgenError(f"In onnxruntime, a bin's probability differs from PyTorch's by {max_error:.2g}.")
