"""Sets up the training of one network on one dataset or several, and runs it."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError, require_train_extra
from synthgen.files import digest
from synthgen.training.card import ModelCard
from synthgen.training.curves import CurvePoint
from synthgen.training.loader import Loader
from synthgen.training.loop import TrainingLoop
from synthgen.training.mix import DatasetMix, refuse_disagreement, sample_facts
from synthgen.training.model import TrainableModel
from synthgen.training.moved_files import MovedFiles
from synthgen.training.optimizers import ScheduledOptimizer
from synthgen.training.ranks import join_ranks
from synthgen.training.recipe import Epochs, Recipe
from synthgen.training.run_folder import CHECKPOINT, Budget, Checkpoint, lock_run_folder, recipe_in_use, shards_in_use
from synthgen.training.run_settings import dataset_settings

_MIN_BATCH_PER_RANK = 4  # Batch norms need several samples, and some networks train a part on half of the batch.


def train_model(
    model_class: type[TrainableModel],
    locations: Sequence[str],
    out: Path,
    recipe: Recipe,
    *,
    minutes: float | None = None,
    images: int | None = None,
    start_from: str | os.PathLike[str] | None = None,
    moved: MovedFiles | None = None,
    partial: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> CurvePoint:
    """Train a `model_class` in the folder `out`, or go on with the run that is there. `synthgen.train` has the options.

    Returns the last point of the validation curve on the first rank, and an empty one on the others.
    """
    require_train_extra("tensorboard")
    if minutes is not None and images is not None:
        raise InputError("Give either --minutes or --images.")
    recipe = recipe_in_use(out, recipe)
    wholes = {location: Dataset(location, "all", partial=partial, passes=()) for location in dict.fromkeys(locations)}
    card = _common_card(model_class, wholes, recipe, moved or MovedFiles())
    facts = sample_facts(wholes[locations[0]], model_class.passes)
    passes = facts["passes"]
    epochs = recipe.epochs.get(facts["labels.target"])

    with join_ranks(device) as ranks, contextlib.ExitStack() as stack:
        batch_size, remainder = divmod(recipe.batch_size, ranks.world_size)
        if remainder or batch_size < _MIN_BATCH_PER_RANK:
            raise InputError(
                f"batch_size: {recipe.batch_size} cannot be shared out among {ranks.world_size} ranks, "
                f"with {_MIN_BATCH_PER_RANK} or more for each."
            )
        begun_with = shards_in_use(out) if partial else {}
        splits = {}
        for location, whole in wholes.items():
            # While a render goes on, each rank may have found other shards.
            shards = set(ranks.broadcast(begun_with.get(locations.index(location), whole.shards)))
            if not shards:
                raise InputError(f"{location} has no finished shard yet.")
            splits[location] = Dataset(location, "train", passes=passes, shards=shards)
        training = DatasetMix([splits[location] for location in locations])
        validation = Dataset(locations[0], "validation", passes=passes, shards=set(training.datasets[0].shards))
        is_on_gpu = ranks.device.type == "cuda"
        threads = ranks.threads if is_on_gpu else 1  # On a CPU, the network needs the cores more than decoding does.
        pin_memory = is_on_gpu and not model_class.crops_on_cpu
        loader = Loader(training, batch_size, seed=seed, threads=threads, pin_memory=pin_memory)
        budget = _budget(recipe, epochs, len(training), minutes, images)

        torch.manual_seed(seed)
        model = model_class(card, ranks.device, fresh=not start_from and not (out / CHECKPOINT).exists())
        start_digest = _copy_weights(model_class.load(start_from, "cpu"), model) if start_from else None
        settings = {
            "card": card.model_dump(mode="json", exclude=card.mesh_fields),
            "budget": vars(budget),
            "seed": seed,
            "dataset": dataset_settings(training.datasets[0]),
            "further_datasets": [dataset_settings(each) for each in training.datasets[1:]],
            "start": start_digest,
        }
        if ranks.is_first:
            stack.enter_context(lock_run_folder(out))
        optimizer = ScheduledOptimizer(model.network, recipe.optimizer, epochs)
        checkpoint = Checkpoint(out, settings, model, optimizer, loader)
        return TrainingLoop(checkpoint, validation, budget, ranks, seed).run()


def _common_card(
    model_class: type[TrainableModel], datasets: Mapping[str, Dataset], recipe: Recipe, moved: MovedFiles
) -> ModelCard:
    """Return the card for the first of the datasets, or raise if one of the others would need another network."""
    refuse_disagreement({location: sample_facts(data, model_class.passes) for location, data in datasets.items()})
    cards = {location: model_class.card_for(data, recipe, moved) for location, data in datasets.items()}
    refuse_disagreement({location: card.shared_facts() for location, card in cards.items()})
    return next(iter(cards.values()))


def _budget(recipe: Recipe, epochs: Epochs | None, samples: int, minutes: float | None, images: int | None) -> Budget:
    """The command's budget comes first, then the recipe's epochs, and last its minutes."""
    if epochs and minutes is None and images is None:
        images = round(epochs.total * samples)
    if images:
        return Budget(seconds=None, steps=math.ceil(images / recipe.batch_size))
    return Budget(seconds=60 * (minutes or recipe.minutes), steps=None)


def _copy_weights(source: TrainableModel, model: TrainableModel) -> str:
    """Copy each of `source`'s tensors that fits into `model`. Returns a digest of those."""
    own = model.network.state_dict()
    fitting = {
        name: tensor
        for name, tensor in model.starting_tensors(source).items()
        if name in own and own[name].shape == tensor.shape
    }
    if len(fitting) < len(own) / 2:
        raise InputError("--start-from: those weights are of another design of network than the recipe's.")
    model.network.load_state_dict(fitting, strict=False)
    stored = source.network.state_dict()  # What was computed anew may be rounded otherwise when the run is resumed.
    return digest(*(stored[name].numpy().tobytes() for name in fitting))[:16]
