"""Sets up the training of one network on one dataset."""

import contextlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.store import open_store
from synthgen.errors import InputError, require_train_extra
from synthgen.files import digest
from synthgen.methods.dense.model import DenseModel
from synthgen.methods.jointed.model import PartsModel
from synthgen.methods.three_step.card import AnyCard, Card, DenseCard, PartsCard
from synthgen.methods.three_step.model import Model
from synthgen.spec.load import override
from synthgen.training import devices
from synthgen.training.curves import Point
from synthgen.training.loader import Loader
from synthgen.training.loop import Run
from synthgen.training.optimizers import Descent
from synthgen.training.recipe import Recipe, load_recipe, usual_recipe
from synthgen.training.run_folder import CHECKPOINT, Budget, Checkpoint, claimed, shards_in_use
from synthgen.training.terms import dataset_terms
from synthgen.training.weights import Weights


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
    partial: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> Point:
    """Train for `minutes`, or until `images` have been seen, or go on with the run in `out`.

    Returns the last point of the validation curve. `start_from` names weights of which every layer that fits is used.
    The dense method needs the files of the dataset's `robot` and `tool`: give them if they have moved or are xacros.
    With `partial`, the finished shards of an incomplete dataset are used, and a resumed run keeps to the same ones.
    """
    require_train_extra("tensorboard")
    if minutes is not None and images is not None:
        raise InputError("Give either --minutes or --images.")
    manifest, out = read_manifest(open_store(data)), Path(out)
    if not isinstance(recipe, Recipe):
        changes = [override(key, value, "overrides") for key, value in (overrides or {}).items()]
        recipe = load_recipe(recipe or usual_recipe(manifest["spec"]["labels"]["target"]), changes)
    whole = Dataset(data, "all", partial=partial, passes=())
    kind, card = _design(whole, recipe, robot, tool)
    passes = [name for name in kind.passes if name in manifest["passes"]]
    epochs = recipe.epochs.get(manifest["spec"]["labels"]["target"])
    with devices.join(device) as team, contextlib.ExitStack() as stack:
        # While a render goes on, the ranks may each have found other shards.
        shards = team.leaders((shards_in_use(out) if partial else None) or whole.shards)
        if not shards:
            raise InputError(f"{data} has no finished shard yet.")
        training = Dataset(data, "train", passes=passes, shards=set(shards))
        validation = Dataset(data, "validation", passes=passes, shards=set(shards))
        if epochs and minutes is None and images is None:
            images = round((epochs.full_rate + epochs.half_rate) * len(training))
        if images:
            budget = Budget(seconds=None, steps=math.ceil(images / recipe.batch_size))
        else:
            budget = Budget(seconds=60 * (minutes or recipe.minutes), steps=None)
        if recipe.batch_size % team.size or recipe.batch_size < 4 * team.size:
            raise InputError(
                f"batch_size: {recipe.batch_size} cannot be shared out among {team.size} ranks, 4 or more each."
            )
        threads = team.threads if team.device.type == "cuda" else 1
        loader = Loader(training, recipe.batch_size // team.size, seed=seed, threads=threads)
        torch.manual_seed(seed)
        model = kind(card, team.device, fresh=not start_from and not (out / CHECKPOINT).exists())
        terms = {"card": card.model_dump(mode="json", exclude={"rig", "figure"}), "budget": vars(budget), "seed": seed}
        terms["dataset"] = dataset_terms(training)
        terms["start"] = start_from and _start_from(model, kind.load(start_from, "cpu"))
        if team.rank == 0:
            stack.enter_context(claimed(out))
        checkpoint = Checkpoint(out, terms, model, Descent(model.network, recipe.optimizer, epochs), loader)
        return Run(checkpoint, validation, budget, team, seed).finish()


def _design(data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> tuple[type[Weights], AnyCard]:
    if recipe.network.design == "dense":
        return DenseModel, DenseCard.of(data, recipe, robot, tool)
    if recipe.network.design == "parts":
        return PartsModel, PartsCard.of(data, recipe, robot)
    if robot or tool:
        raise InputError("--robot and --tool are for --method dense. The other networks need no meshes.")
    return Model, Card.of(data.manifest, recipe)


def _start_from(model: Weights, source: Weights) -> str:
    """Returns a digest of what was taken."""
    own = model.network.state_dict()
    fitting = {k: v for k, v in source.network.state_dict().items() if k in own and own[k].shape == v.shape}
    if len(fitting) < len(own) / 2:
        raise InputError("--start-from: those weights are of another design of network than the recipe's.")
    model.network.load_state_dict(fitting, strict=False)
    return digest(*(value.numpy().tobytes() for value in fitting.values()))[:16]
