"""The families of generated textures."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from synthgen.sampling import patterns, printed, worktops

# The painters for each value of a preset's `families`.
FAMILIES: dict[str, tuple[Callable[[Generator], np.ndarray], ...]] = {
    "training": (
        *(patterns.noise, patterns.wood, patterns.stone, patterns.gravel, patterns.brick, patterns.tiles),
        *(patterns.cloth, patterns.stripes, patterns.dead_leaves, patterns.gradient, patterns.near_plain),
        patterns.noise,
    ),
    "indoor": (patterns.scuffed, patterns.chipboard),
    "dirt": (patterns.dirt,),
    "printed": (
        *(printed.page, printed.cover, printed.markers, printed.cover),
        *(printed.page, printed.packet, printed.drawing, printed.cover),
    ),
    "packaging": (printed.packet, printed.cover, printed.cardboard, printed.packet, printed.keys, printed.packet),
    "worktops": (
        *(worktops.veneer, worktops.littered_desk, worktops.laminate, worktops.worn_plastic, patterns.wood),
        *(worktops.littered_desk, worktops.fixture_plate, patterns.stone, worktops.cutting_mat, patterns.cloth),
    ),
    "desks": (
        *(worktops.veneer, printed.collage, worktops.littered_desk, printed.collage, worktops.laminate),
        *(printed.collage, worktops.fixture_plate, patterns.dead_leaves, printed.collage, patterns.stone),
        *(printed.collage, worktops.worn_plastic, worktops.littered_desk, printed.collage, patterns.wood),
        *(printed.collage, worktops.cutting_mat, worktops.littered_desk, printed.collage, patterns.cloth),
    ),
    "worn": (worktops.worn_plastic,),
}
_SALTED = ("packaging", "worn")


def paint_texture(seed: int, index: int, families: str = "training") -> np.ndarray:
    """Return texture number `index` as (SIDE, SIDE, 3) uint8. The painters in `FAMILIES[families]` take turns."""
    # Families that share a painter would otherwise share pictures too.
    salt = families.encode() if families in _SALTED else b""
    rng = np.random.default_rng([seed, index, *salt])
    painters = FAMILIES[families]
    image = painters[index % len(painters)](rng)
    return (np.clip(image, 0, 1) * 255 + 0.5).astype(np.uint8)
