"""A run's folder, and the checkpoint from which the same command goes on."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from synthgen.errors import InputError
from synthgen.training.curves import CurvePoint
from synthgen.training.loader import Loader
from synthgen.training.model import TrainableModel
from synthgen.training.optimizers import ScheduledOptimizer
from synthgen.training.terms import Terms, changed_terms
from synthgen.training.weights import read_notes, read_tensors, write_tensors

CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    steps: int | None

    def progress(self, state: "TrainingState") -> float:
        return state.steps / self.steps if self.steps else state.seconds / (self.seconds or 1)


@dataclass
class TrainingState:
    steps: int = 0
    seconds: float = 0.0  # of training, not of start-up or of what a kill lost
    points: list[CurvePoint] = field(default_factory=list)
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


def shards_in_use(folder: Path) -> list[int] | None:
    """The shards of an incomplete dataset with which the unfinished run in `folder` began, if there is such a run."""
    if not (folder / CHECKPOINT).exists():
        return None
    notes = read_notes(folder / CHECKPOINT)
    if "terms" not in notes or _is_finished(notes):
        return None
    shards = notes["terms"]["dataset"].get("shards")
    return shards if isinstance(shards, list) else None


def _is_finished(notes: dict[str, Any]) -> bool:
    return Budget(**notes["terms"]["budget"]).progress(TrainingState(**notes["state"])) >= 1


@dataclass(frozen=True)
class Checkpoint:
    """All that a run needs in order to go on."""

    folder: Path
    terms: Terms
    model: TrainableModel
    optimizer: ScheduledOptimizer
    loader: Loader

    def save(self, state: TrainingState) -> None:
        tensors = {f"network.{name}": value for name, value in self.model.network.state_dict().items()}
        tensors |= {f"optimizer.{name}": value for name, value in self.optimizer.tensors().items()}
        notes = {"terms": self.terms, "state": asdict(state), "loader": self.loader.state_dict()}
        write_tensors(self.folder / CHECKPOINT, tensors, notes)

    def restore(self) -> TrainingState | None:
        if not (self.folder / CHECKPOINT).exists():
            return None
        notes = read_notes(self.folder / CHECKPOINT)
        if "terms" not in notes:
            raise InputError(f"{self.folder / CHECKPOINT} is not a checkpoint. Choose another --out.")
        if changes := changed_terms(notes["terms"], self.terms, _is_finished(notes)):
            listed = "".join(f"\n  {change}" for change in changes[:12])
            raise InputError(
                f"{self.folder} holds a different run:{listed}\nChoose another --out, or repeat its command."
            )

        tensors = read_tensors(self.folder / CHECKPOINT)

        def below(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        self.model.network.load_state_dict(below("network."))
        self.optimizer.restore(below("optimizer."))
        self.loader.load_state_dict(notes["loader"])
        return TrainingState(**notes["state"])
