"""Writes the network's two graphs as ONNX files, which onnxruntime runs without synthgen or PyTorch."""

import json
from pathlib import Path

import numpy as np

from synthgen.errors import SynthgenError, require_train_extra
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.output import ExportDestination
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.model import RigidModel
from synthgen.methods.rigid.windows import CLOSE_UP_MARGIN, DETECTOR_SIZES
from synthgen.training.onnx_conversion import differing_output, trace_graph, varying_axes

_INPUT_NAMES = {"detect": ("images",), "close_up": ("windows", "class_indices")}
_CHECKED_BATCH = 3  # A graph is traced with a batch of one, so this shows that the batch's size is not fixed.


def export_onnx(model: RigidModel, out: Path) -> list[Path]:
    """Write a file for each graph into the folder `out`, once onnxruntime has been seen to agree with PyTorch."""
    require_train_extra("onnx", "onnxruntime")
    with ExportDestination(out, is_folder=True).draft() as draft:
        for graph in _INPUT_NAMES:
            raise_if_interrupted()
            (draft / f"{graph}.onnx").write_bytes(_convert(model, graph))
    return [out / f"{graph}.onnx" for graph in _INPUT_NAMES]


def _convert(model: RigidModel, graph: str) -> bytes:
    """Return the content of a graph's file, or raise if it does not give PyTorch's outputs for another batch."""
    import onnx
    import onnxruntime

    input_names = _INPUT_NAMES[graph]
    traced_inputs, other_inputs = model.trial_inputs(graph)
    checked_inputs = [np.repeat(values, _CHECKED_BATCH, axis=0) for values in other_inputs]
    traced_outputs = model.run(graph, *traced_inputs)
    expected = model.run(graph, *checked_inputs)
    dynamic_axes = varying_axes(input_names, traced_inputs, checked_inputs)
    dynamic_axes |= varying_axes(expected, traced_outputs.values(), expected.values())

    proto = onnx.load_from_string(trace_graph(model, graph, traced_inputs, input_names, list(expected), dynamic_axes))
    onnx.helper.set_model_props(proto, _metadata(model.card))
    content = bytes(proto.SerializeToString())

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    outputs = session.run(list(expected), dict(zip(input_names, checked_inputs, strict=True)))
    if name := differing_output(dict(zip(expected, outputs, strict=True)), expected):
        raise SynthgenError(f"In onnxruntime, the output `{name}` of the graph {graph} differs from PyTorch's.")
    return content


def _metadata(card: RigidCard) -> dict[str, str]:
    """Return what a program needs to cut the close-ups and to turn their outputs into poses, as JSON under each key."""
    classes = [
        {
            "name": each.name,
            "obj_id": each.obj_id,
            "diameter": each.diameter,
            "centre": each.centre.tolist(),
            "symmetries": each.symmetry_entries,
        }
        for each in card.objects
    ]
    side = card.settings.side
    windows = {"side": side, "margin": CLOSE_UP_MARGIN, "detected_diameters": [side * size for size in DETECTOR_SIZES]}
    return {
        "classes": json.dumps(classes),
        "windows": json.dumps(windows),
        "synthgen": card.model_dump_json(exclude=card.mesh_fields),
    }
