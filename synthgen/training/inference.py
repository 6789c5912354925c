"""Runs a saved network, where it can without importing PyTorch, which takes longer than most answers do.

On a CPU, a network is converted to ONNX when it is first used, and the cache keeps the result for onnxruntime.
"""

import contextlib
import fcntl
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Protocol

import numpy as np

from synthgen.errors import SynthgenError
from synthgen.files import cached_file, digest, source_digest
from synthgen.resources import cores
from synthgen.training.weights import Card, load_card

if TYPE_CHECKING:
    from synthgen.training.model import TrainableModel

Outputs = dict[str, np.ndarray]


class RunGraph(Protocol):
    """`TrainableModel.run` or `SavedModel.run`. What a method makes of the outputs needs no PyTorch."""

    def __call__(self, graph: str, *inputs: np.ndarray) -> Outputs:
        """Return the outputs of one of a model's graphs. The first axis of every array is the batch's."""


class SavedModel(Generic[Card]):
    """A run's folder, a file of weights or a `shipped:` name, loaded to give answers.

    `model_class` is the `module:name` of its `TrainableModel`, which is imported only if it is needed.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        device: str,
        card_type: type[Card],
        designs: Sequence[str],
        model_class: str,
    ) -> None:
        self._file, self.card = load_card(source, card_type, designs)
        self._device = device
        self._model_class = model_class
        self._graphs: dict[str, Callable[..., Outputs]] = {}
        self._uses_onnx = _should_use_onnx(device)
        if self._uses_onnx:
            self._digest = digest(self._file.read_bytes(), source_digest("methods", "training"))
        else:
            _ = self.trainable  # A missing GPU or damaged weights are reported now.

    @functools.cached_property
    def trainable(self) -> "TrainableModel":
        """The model in PyTorch."""
        return resolve_name(self._model_class).load(self._file, self._device)

    def run(self, graph: str, *inputs: np.ndarray) -> Outputs:
        """See `RunGraph`."""
        if graph not in self._graphs:
            content = self._converted(graph) if self._uses_onnx else b""
            self._graphs[graph] = OnnxGraph(content) if content else functools.partial(self.trainable.run, graph)
        return self._graphs[graph](*inputs)

    def _converted(self, graph: str) -> bytes:
        """Return a graph as an ONNX file, or nothing if it cannot be converted."""

        @functools.cache
        def convert() -> bytes:
            from synthgen.training.onnx_conversion import convert_graph

            return convert_graph(self.trainable, graph)

        try:
            with _lock(self._file):  # Of several processes that start together, only one need convert it.
                return cached_file(f"networks/{self._digest[:32]}-{graph}.onnx", convert).read_bytes()
        except SynthgenError:  # An answer needs no cache. If the weights are at fault, this raises again.
            return convert()


class OnnxGraph:
    """An ONNX file that takes a batch of one, called with a batch of any size."""

    def __init__(self, content: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _thread_count()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # The fits need the cores too.
        options.log_severity_level = 4  # Failures are raised, and need not be printed too.
        self._session: Any = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._output_names = [node.name for node in self._session.get_outputs()]

    def __call__(self, *inputs: np.ndarray) -> Outputs:
        """Return the outputs for a batch, by their names."""
        rows = []
        for row in zip(*inputs, strict=True):
            feed = {name: np.asarray(values)[None] for name, values in zip(self._input_names, row, strict=True)}
            rows.append(self._session.run(None, feed))
        columns = map(np.concatenate, zip(*rows, strict=True))
        return dict(zip(self._output_names, columns, strict=True))


def _thread_count() -> int:
    """Like PyTorch, take every core unless OMP_NUM_THREADS says otherwise."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() else cores()


@contextlib.contextmanager
def _lock(file: Path) -> Iterator[None]:
    """Wait for other processes that hold a lock on this file."""
    with file.open("rb") as opened:
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(opened, fcntl.LOCK_EX)
        yield


def _should_use_onnx(device: str) -> bool:
    has_gpu = any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists() or Path("/dev/kfd").exists()
    is_on_cpu = device == "cpu" or (device == "auto" and not has_gpu)
    return is_on_cpu and not _program_imported_torch() and all(map(find_spec, ("onnx", "onnxruntime")))


@functools.cache
def _program_imported_torch() -> bool:
    """If it did, a conversion would save nothing. The answer is kept, since a conversion imports PyTorch too."""
    return "torch" in sys.modules
