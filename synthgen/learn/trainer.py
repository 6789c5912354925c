"""Sets up the training of one network on one dataset."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from synthgen.dataset.manifest import Manifest, read_manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.files import digest
from synthgen.learn import devices, need
from synthgen.learn.card import AnyCard, Card, DenseCard, PartsCard
from synthgen.learn.curves import Point
from synthgen.learn.dense_model import DenseModel
from synthgen.learn.loader import Loader
from synthgen.learn.loop import Budget, Run
from synthgen.learn.model import Model
from synthgen.learn.optimizers import Descent
from synthgen.learn.parts_model import PartsModel
from synthgen.learn.run_folder import CHECKPOINT, Checkpoint, claimed
from synthgen.learn.weights import Weights
from synthgen.spec.load import override
from synthgen.spec.recipe import Recipe, load_recipe, usual_recipe


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: str | Path | Recipe | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    minutes: float | None = None,
    images: int | None = None,
    start_from: str | os.PathLike[str] | None = None,
    robot: Path | None = None,
    tool: Path | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Point:
    """Train for `minutes`, or until `images` have been seen, or go on with the run in `out`.

    Returns the last point of the validation curve. `start_from` names weights of which every layer that fits is used.
    The dense method needs the files of the dataset's `robot` and `tool`: give them if they have moved or are xacros.
    """
    need("tensorboard")
    if minutes is not None and images is not None:
        raise InputError("Give either --minutes or --images.")
    manifest, out = read_manifest(open_store(data)), Path(out)
    if not isinstance(recipe, Recipe):
        changes = [override(key, value, "overrides") for key, value in (overrides or {}).items()]
        recipe = load_recipe(recipe or usual_recipe(manifest["spec"]["labels"]["target"]), changes)
    kind, card = _design(manifest, recipe, robot, tool)
    passes = [name for name in kind.passes if name in manifest["passes"]]
    training, validation = Dataset(data, "train", passes=passes), Dataset(data, "validation", passes=passes)
    epochs = recipe.epochs.get(manifest["spec"]["labels"]["target"])
    if epochs and minutes is None and images is None:
        images = round((epochs.full_rate + epochs.half_rate) * len(training))
    budget = Budget(None, -(-images // recipe.batch_size)) if images else Budget(60 * (minutes or recipe.minutes), None)
    with devices.join(device) as team, contextlib.ExitStack() as stack:
        if recipe.batch_size % team.size or recipe.batch_size < 4 * team.size:
            raise InputError(
                f"batch_size: {recipe.batch_size} cannot be shared out among {team.size} ranks, 4 or more each."
            )
        threads = team.threads if team.device.type == "cuda" else 1
        loader = Loader(training, recipe.batch_size // team.size, seed=seed, threads=threads)
        torch.manual_seed(seed)
        model = kind(card, team.device, fresh=not start_from and not (out / CHECKPOINT).exists())
        terms = {"card": card.model_dump(mode="json", exclude={"rig", "figure"}), "budget": vars(budget), "seed": seed}
        terms["dataset"] = {key: manifest[key] for key in ("n", "seed", "spec", "inputs")}
        terms["start"] = start_from and _start_from(model, kind.load(start_from, "cpu"))
        if team.rank == 0:
            stack.enter_context(claimed(out))
        checkpoint = Checkpoint(out, terms, model, Descent(model.network, recipe.optimizer, epochs), loader)
        return Run(checkpoint, validation, budget, team, seed).finish()


def _design(manifest: Manifest, recipe: Recipe, robot: Path | None, tool: Path | None) -> tuple[type[Weights], AnyCard]:
    if recipe.network.design == "dense":
        return DenseModel, DenseCard.of(manifest, recipe, robot, tool)
    if recipe.network.design == "parts":
        return PartsModel, PartsCard.of(manifest, recipe, robot)
    if robot or tool:
        raise InputError("--robot and --tool are for --method dense. The other networks need no meshes.")
    return Model, Card.of(manifest, recipe)


def _start_from(model: Weights, source: Weights) -> str:
    """Returns a digest of what was taken."""
    own = model.network.state_dict()
    fitting = {k: v for k, v in source.network.state_dict().items() if k in own and own[k].shape == v.shape}
    if len(fitting) < len(own) / 2:
        raise InputError("--start-from: those weights are of another design of network than the recipe's.")
    model.network.load_state_dict(fitting, strict=False)
    return digest(*(value.numpy().tobytes() for value in fitting.values()))[:16]
