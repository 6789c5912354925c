"""Draws which things a scene holds: how many copies of each, and which of its models each copy is."""

from dataclasses import dataclass

import numpy as np

from synthgen.sampling.draws import Draws
from synthgen.sampling.shape_library import MODEL_WINDOW
from synthgen.sampling.world import Slot, World, object_size_of


@dataclass(frozen=True)
class Choices:
    """For n scenes with P parts. Only the columns of things mean anything."""

    is_wanted: np.ndarray  # (n, P) whether the count that was drawn includes this copy
    model: np.ndarray  # (n, P) index into the slot's models
    object_size: np.ndarray  # (n,) the factor on numbers with `times: object_size`


def draw_choices(world: World, draws: Draws, scene_indices: np.ndarray) -> Choices:
    """Draw the things of each scene, before any of them has a place."""
    is_wanted = np.zeros((len(draws), len(world.parts)), bool)
    model = np.zeros(is_wanted.shape, int)
    object_diagonals = np.zeros(is_wanted.shape)
    for name, slots in world.slots_by_thing.items():
        parts = [slot.part for slot in slots]
        counts = np.round(draws.fork(f"count {name}").get(slots[0].thing, "count"))
        is_wanted[:, parts] = np.arange(len(slots)) < counts[:, None]
        model[:, parts] = _draw_models(world, slots, draws, scene_indices)
        if slots[0].labelled:
            diagonals = np.array([each.diagonal for each in slots[0].models])
            object_diagonals[:, parts] = diagonals[model[:, parts]] * is_wanted[:, parts]

    # With the root mean square, the objects cover the same share of a region whatever their mix of sizes.
    object_counts = np.maximum(np.count_nonzero(object_diagonals, axis=1), 1)
    typical_diagonal = np.sqrt(np.square(object_diagonals).sum(axis=1) / object_counts)
    object_size = np.where(typical_diagonal > 0, object_size_of(typical_diagonal), world.max_object_size)
    return Choices(is_wanted=is_wanted, model=model, object_size=object_size)


def _draw_models(world: World, copies: list[Slot], draws: Draws, scene_indices: np.ndarray) -> np.ndarray:
    """Return (n, copies) indices into a thing's models."""
    thing = copies[0].thing
    candidates = _candidate_models(len(copies[0].models), scene_indices)
    candidate_count = candidates.shape[1]
    if thing.different is None:
        copy_draws = [draws.fork(f"thing {world.names[slot.part]}") for slot in copies]
        columns = np.column_stack([each.integer("model", candidate_count) for each in copy_draws])
    else:
        # The copies are dealt in turn to the first few of the shuffled candidates.
        subset_draws = draws.fork(f"subset {world.parts[copies[0].part].group}")
        subset_sizes = np.minimum(np.round(subset_draws.get(thing, "different")), candidate_count).astype(int)
        shuffled = np.argsort(subset_draws.uniform("order", candidate_count), axis=1)
        columns = np.take_along_axis(shuffled, np.arange(len(copies)) % subset_sizes[:, None], axis=1)
    return np.take_along_axis(candidates, columns, axis=1)


def _candidate_models(model_count: int, scene_indices: np.ndarray) -> np.ndarray:
    """Return (n, k): the distinct models that each scene draws from.

    Of many models it is a window, which slides by one with each scene, so that a worker need hold no more than that.
    Each pass through the models has another order, and so gives each model other neighbours.
    """
    if model_count <= MODEL_WINDOW:
        return np.tile(np.arange(model_count), (len(scene_indices), 1))
    pass_numbers, window_starts = np.divmod(scene_indices, model_count)
    passes, pass_of_scene = np.unique(pass_numbers, return_inverse=True)
    orders = np.argsort(Draws.of(0, passes).uniform("model order", model_count), axis=1)
    positions = (window_starts[:, None] + np.arange(MODEL_WINDOW)) % model_count
    return orders[pass_of_scene[:, None], positions]
