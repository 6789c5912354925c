"""Tells whether a checkpoint belongs to the run that a command asks for.

A checkpoint stores its run's settings under the key `terms`: the model card, the datasets, the budget, the seed and
the starting weights. A run resumes only from a checkpoint with the same settings.
"""

from typing import Any

from synthgen.dataset.manifest import differences
from synthgen.dataset.reader import Dataset
from synthgen.training.recipe import Recipe

RunSettings = dict[str, Any]

# The manifest's keys that differ between two datasets of the same scenes with other pixels or passes.
_RENDERING_KEYS = ("engine", "passes", "versions", "blender", "device")
_HIDDEN_PATH = "/..."  # Stands for every absolute path.


def dataset_settings(data: Dataset) -> dict[str, Any]:
    """Return what identifies the samples that are trained on. People share checkpoints, so it holds no path."""
    manifest = data.manifest
    settings = {key: manifest[key] for key in ("n", "seed", "spec", "inputs", *_RENDERING_KEYS)}
    is_whole = len(data.shards) * manifest["shard_size"] >= manifest["n"]
    settings["shards"] = "all" if is_whole else data.shards
    return _without_paths(settings)


def changed_settings(recorded: RunSettings, wanted: RunSettings, finished: bool) -> list[str]:
    """Return a line for each way in which the run in a checkpoint differs from the one that is wanted.

    `finished` says whether the checkpoint's run has spent its budget.
    """
    recorded_dataset = dict(recorded["dataset"])
    if "engine" not in recorded_dataset:
        # Release 0.1.0 left the rendering out. Only a dataset of the default engine is taken for a finished run's.
        recorded_dataset |= {key: wanted["dataset"][key] for key in _RENDERING_KEYS}
        recorded_dataset["shards"] = "all"
        if finished:
            recorded_dataset["engine"] = "raster"
    changes = [f"dataset.{change}" for change in differences(recorded_dataset, wanted["dataset"])]
    changes += _changed_further_datasets(recorded.get("further_datasets", []), wanted["further_datasets"])
    wanted_card = _without_newer_keys(wanted["card"], recorded["card"])
    changes += differences(recorded["card"], wanted_card, "card")
    for key in ("budget", "seed", "start"):
        changes += differences(recorded[key], wanted[key], key)
    return changes


def recipe_to_continue(recorded: RunSettings, wanted: Recipe) -> Recipe:
    """Return the recipe that a run began with, if `wanted` differs from it only by newer keys, and otherwise `wanted`.

    A shipped recipe may have gained a key that adds layers, which the run's checkpoint lacks.
    """
    began_with = recorded["card"]["recipe"]
    if _without_newer_keys(wanted.model_dump(mode="json"), began_with) == began_with:
        return Recipe.model_validate(began_with)
    return wanted


def _changed_further_datasets(recorded: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> list[str]:
    """Return a line for each difference in the datasets after the first."""
    if len(recorded) != len(wanted):
        return [f"the number of datasets: {len(recorded) + 1} there, {len(wanted) + 1} here"]
    changes = []
    for number, pair in enumerate(zip(recorded, wanted, strict=True), 2):
        changes += [f"dataset {number}: {change}" for change in differences(*pair)]
    return changes


def _without_newer_keys(wanted: Any, recorded: Any) -> Any:
    """Return `wanted` with only the keys that `recorded` has. A recipe may have gained some since the run began."""
    if not isinstance(wanted, dict) or not isinstance(recorded, dict):
        return wanted
    return {key: _without_newer_keys(value, recorded[key]) for key, value in wanted.items() if key in recorded}


def _without_paths(data: Any) -> Any:
    """Return JSON data with its absolute paths hidden. A file counts by its content, which is in `inputs`."""
    if isinstance(data, dict):
        return {key: _without_paths(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_paths(item) for item in data]
    if isinstance(data, str) and data.startswith("/"):
        return _HIDDEN_PATH
    return data
