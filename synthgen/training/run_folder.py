"""Locks a run's folder, and saves and restores the checkpoint from which the same command resumes."""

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
from synthgen.training.recipe import Recipe
from synthgen.training.run_settings import RunSettings, changed_settings, recipe_to_continue
from synthgen.training.weights import read_metadata, read_tensors, write_tensors

CHECKPOINT = "checkpoint.safetensors"
_SETTINGS_KEY = "terms"  # Where a checkpoint's metadata holds its run's settings.
_MAX_CHANGES_LISTED = 12  # In an error message. Another preset differs in so many keys that they would fill the screen.


@dataclass(frozen=True)
class Budget:
    """How long a run trains: for a time, or for a number of steps. The other is None."""

    seconds: float | None
    steps: int | None

    def progress(self, state: "TrainingState") -> float:
        """Return the share of the budget that is spent. The run is finished at 1 or more."""
        if self.steps:
            return state.steps / self.steps
        return state.seconds / (self.seconds or 1)


@dataclass
class TrainingState:
    """How far a run has come. The fields' names are keys in checkpoints."""

    steps: int = 0
    seconds: float = 0.0  # spent training. Start-up does not count, nor does work that was lost when a run was killed.
    points: list[CurvePoint] = field(default_factory=list)  # one for each validation
    losses: dict[str, float] = field(default_factory=dict)  # a running mean of each


@contextlib.contextmanager
def lock_run_folder(folder: Path) -> Iterator[None]:
    """Lock a new, empty or resumable folder against a second run. Raise for any other folder."""
    folder.mkdir(parents=True, exist_ok=True)
    has_files = any(path.suffix != ".partial" for path in folder.iterdir())  # A killed write leaves a .partial one.
    if has_files and not (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} is not empty, and has no {CHECKPOINT} to go on from. Choose another --out.")
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is training in {folder}.") from None
        except OSError:  # Some network file systems have no locks.
            pass
        yield
    finally:
        os.close(handle)


def recipe_in_use(folder: Path, wanted: Recipe) -> Recipe:
    """Return the recipe with which a command for `wanted` goes on with the run in `folder`, if there is one."""
    metadata = read_metadata(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else {}
    return recipe_to_continue(metadata[_SETTINGS_KEY], wanted) if _SETTINGS_KEY in metadata else wanted


def shards_in_use(folder: Path) -> dict[int, list[int]]:
    """Return the shards that the unfinished run in `folder` trains on, by the place of their dataset in the command.

    It must resume on those same shards. A dataset that was complete when the run began has no entry.
    """
    if not (folder / CHECKPOINT).exists():
        return {}
    metadata = read_metadata(folder / CHECKPOINT)
    if _SETTINGS_KEY not in metadata or _is_finished(metadata):
        return {}
    settings = metadata[_SETTINGS_KEY]
    datasets = [settings["dataset"], *settings.get("further_datasets", [])]
    return {place: each["shards"] for place, each in enumerate(datasets) if isinstance(each.get("shards"), list)}


def _is_finished(metadata: dict[str, Any]) -> bool:
    budget = Budget(**metadata[_SETTINGS_KEY]["budget"])
    state = TrainingState(**metadata["state"])
    return budget.progress(state) >= 1


@dataclass(frozen=True)
class Checkpoint:
    """Saves and restores all that a run needs in order to resume, as one file in `folder`."""

    folder: Path
    settings: RunSettings
    model: TrainableModel
    optimizer: ScheduledOptimizer
    loader: Loader

    def save(self, state: TrainingState) -> None:
        """Write the network, the optimizer, the loader's position, the run's settings and `state`."""
        tensors = {f"network.{name}": value for name, value in self.model.network.state_dict().items()}
        tensors |= {f"optimizer.{name}": value for name, value in self.optimizer.tensors().items()}
        metadata = {_SETTINGS_KEY: self.settings, "state": asdict(state), "loader": self.loader.state_dict()}
        write_tensors(self.folder / CHECKPOINT, tensors, metadata)

    def restore(self) -> TrainingState | None:
        """Load the network, the optimizer and the loader, and return the saved state, or None if there is no file.

        Raises an InputError if the file is of a run with other settings.
        """
        file = self.folder / CHECKPOINT
        if not file.exists():
            return None
        metadata = read_metadata(file)
        if _SETTINGS_KEY not in metadata:
            raise InputError(f"{file} is not a checkpoint. Choose another --out.")
        changes = changed_settings(metadata[_SETTINGS_KEY], self.settings, _is_finished(metadata))
        if changes:
            listed = "".join(f"\n  {change}" for change in changes[:_MAX_CHANGES_LISTED])
            if len(changes) > _MAX_CHANGES_LISTED:
                listed += f"\n  ... and {len(changes) - _MAX_CHANGES_LISTED} more"
            raise InputError(
                f"{self.folder} holds a different run:{listed}\nChoose another --out, or repeat its command."
            )

        tensors = read_tensors(file)
        self.model.network.load_state_dict(_with_prefix(tensors, "network."))
        self.optimizer.restore(_with_prefix(tensors, "optimizer."))
        self.loader.load_state_dict(metadata["loader"])
        return TrainingState(**metadata["state"])


def _with_prefix(tensors: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Return the tensors whose names begin with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
