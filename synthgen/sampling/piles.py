"""Drops things, and lets them settle."""

import numpy as np

from synthgen.sampling.choices import Choices
from synthgen.sampling.draws import Draws
from synthgen.sampling.obstacles import Obstacles
from synthgen.sampling.rejection import Tally
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World


def prepare_piles(world: World) -> World:
    """Refuse piles that cannot be made, and return the world with all that its piles need."""
    if world.dropped_slots:
        raise world.spec.error("objects", "things cannot be dropped yet.")
    return world


def settle_piles(
    world: World, scenes: Scene, draws: Draws, choices: Choices, obstacles: Obstacles, rows: np.ndarray, tally: Tally
) -> np.ndarray:
    """Place the bin and the dropped things in these rows of the batch. Returns the rows in which all came to rest."""
    return rows
