"""A network as an ONNX file, for a robot's computer that has no PyTorch."""

import contextlib
import io
import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from synthgen.errors import SynthgenError, require_train_extra
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.methods.three_step.model import Model

_AGREE = 1e-3  # in any bin's probability


def export_onnx(model: Model, out: Path) -> None:
    """Its input is `images`, (n, H, W, 3) uint8 RGB. Its outputs are each head's log-probabilities."""
    require_train_extra("onnxscript", "onnxruntime")
    with ExportDestination(out, is_folder=False).draft() as draft:
        draft.write_bytes(_convert(model))


def _convert(model: Model) -> bytes:
    """The ONNX file's content, once onnxruntime has been seen to agree with PyTorch on it."""
    import onnxruntime

    raise_if_interrupted()
    width, height = model.size
    patches = np.random.default_rng(0).integers(0, 256, (3, height // 16 + 1, width // 16 + 1, 3), np.uint8)
    images = torch.from_numpy(patches.repeat(16, axis=1).repeat(16, axis=2)[:, :height, :width].copy())
    with torch.no_grad():
        wanted = model.network(images)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            model.network,
            (images[:2],),
            input_names=["images"],
            output_names=[*wanted],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            dynamo=True,
            verbose=False,
        )
    proto = program.model_proto
    for node in proto.graph.node:  # they hold stack traces, with the paths of the source files
        del node.metadata_props[:]
    proto.metadata_props.add(key="synthgen", value=model.card.model_dump_json())
    data = proto.SerializeToString()
    found = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"]).run(
        [*wanted], {"images": images.numpy()}
    )
    worst = max(np.abs(np.exp(got) - own.exp().numpy()).max() for got, own in zip(found, wanted.values(), strict=True))
    if not worst <= _AGREE:
        raise SynthgenError(f"In onnxruntime, a bin's probability differs from PyTorch's by {worst:.2g}.")
    return bytes(data)
