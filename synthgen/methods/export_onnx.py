"""Writes a trained network as an ONNX file, through the method that it belongs to."""

import os
from pathlib import Path

from synthgen.errors import require_train_extra
from synthgen.formats.interrupts import remember_interrupts
from synthgen.methods.registry import method_of_weights


def export_onnx(model: str | os.PathLike[str], out: str | os.PathLike[str]) -> list[Path]:
    """Write the network of a run's folder, a file of weights or a `shipped:` name, and return the files.

    `out` is a new file, or a new or empty folder for a network with several graphs.
    """
    require_train_extra("torch")
    # PyTorch is imported inside the block, and imports are where libraries most often swallow a Ctrl-C.
    with remember_interrupts():
        return method_of_weights(model).export_onnx(model, Path(out))
