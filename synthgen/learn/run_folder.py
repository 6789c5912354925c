"""A run's folder, and the checkpoint from which the same command goes on."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from synthgen.dataset.manifest import differences
from synthgen.errors import InputError
from synthgen.learn.curves import Point
from synthgen.learn.loader import Loader
from synthgen.learn.optimizers import Descent
from synthgen.learn.weights import Weights, read_tensors, write_tensors

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class State:
    steps: int = 0
    seconds: float = 0.0  # of training, not of start-up or of what a kill lost
    points: list[Point] = field(default_factory=list)
    losses: dict[str, float] = field(default_factory=dict)  # a running mean of each


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Holds a new, empty or resumable folder against a second run."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / CHECKPOINT).exists() and any(path.suffix != ".partial" for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty, and has no {CHECKPOINT} to go on from. Choose another --out.")
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is training in {folder}.") from None
        except OSError:  # some network file systems have no locks
            pass
        yield
    finally:
        os.close(handle)


@dataclass(frozen=True)
class Checkpoint:
    """`terms` are all that decides the run. A checkpoint with other terms is another run's."""

    folder: Path
    terms: dict[str, Any]
    model: Weights
    descent: Descent
    loader: Loader

    def save(self, state: State) -> None:
        tensors = {f"network.{name}": value for name, value in self.model.network.state_dict().items()}
        tensors |= {f"optimizer.{name}": value for name, value in self.descent.tensors().items()}
        notes = {"terms": self.terms, "state": asdict(state), "loader": self.loader.state_dict()}
        write_tensors(self.folder / CHECKPOINT, tensors, notes)

    def restore(self) -> State | None:
        if not (self.folder / CHECKPOINT).exists():
            return None
        tensors, notes = read_tensors(self.folder / CHECKPOINT)
        if changes := list(differences(notes.get("terms"), self.terms)):
            listed = "".join(f"\n  {change}" for change in changes[:12])
            raise InputError(
                f"{self.folder} holds a different run:{listed}\nChoose another --out, or repeat its command."
            )

        def below(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        self.model.network.load_state_dict(below("network."))
        self.descent.restore(below("optimizer."))
        self.loader.load_state_dict(notes["loader"])
        return State(**notes["state"])
