"""Writes a network as an ONNX file, for a robot's computer that has no PyTorch."""

import contextlib
import io
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from synthgen.errors import SynthgenError, require_train_extra
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.methods.three_step.model import Model
from synthgen.training.model import trial_images

_MAX_PROBABILITY_ERROR = 1e-3  # In any bin, between onnxruntime and PyTorch. It leaves room for rounding alone.
# The export is traced with fewer images than it is checked with, which shows that the batch's size is not fixed.
_TRACED_IMAGES = 2  # torch.export would take a dimension of one for a constant.
_CHECKED_IMAGES = 3


def export_onnx(model: Model, out: Path) -> None:
    """Write the file, once onnxruntime has been seen to agree with PyTorch on it.

    Its input is `images`, (n, H, W, 3) uint8 RGB. Its outputs are each head's log-probabilities.
    """
    require_train_extra("onnxscript", "onnxruntime")
    with ExportDestination(out, is_folder=False).draft() as draft:
        raise_if_interrupted()
        images = torch.from_numpy(trial_images(_CHECKED_IMAGES, *model.size))
        with torch.no_grad():
            heads = model.network(images)
        content = _convert(model, images[:_TRACED_IMAGES], list(heads))
        _check_agreement(content, images, heads)
        draft.write_bytes(content)


def _convert(model: Model, images: Tensor, head_names: list[str]) -> bytes:
    """Trace the network on some images, and return the ONNX file's content, with the model card in its metadata."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            model.network,
            (images,),
            input_names=["images"],
            output_names=head_names,
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            dynamo=True,
            verbose=False,
        )
    proto = program.model_proto
    # The nodes' metadata holds stack traces, with the paths of the source files.
    for node in proto.graph.node:
        del node.metadata_props[:]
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
