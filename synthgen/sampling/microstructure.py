"""Paints the marks that making and handling leave on a part, as a near-white texture and its surface map.

One repeat covers about the whole part. The numbers were chosen for their looks.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from synthgen.bodies.surface_maps import FLAT, NORMAL_STEPS, pack_surface_map
from synthgen.sampling.patterns import SIDE, noise_field

MEAN_ROUGHNESS = 0.7  # Of the maps' factors. It leaves room for patches that are rougher than the rest.

_Y, _X = (np.indices((SIDE, SIDE), dtype=np.float32) + 0.5) / SIDE
_SCRATCH_MARGIN = 70  # Pixels. Scratches do not wrap around, so they start this far from the borders.


class _Marks(NamedTuple):
    """(SIDE, SIDE) fields around zero."""

    height: np.ndarray  # In pixels.
    shade: np.ndarray  # The relative change in brightness.
    roughness: np.ndarray  # The relative change in roughness.


def paint_microstructure(surface: str, variant: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (SIDE, SIDE, 3) colour and the (SIDE, SIDE, 4) surface map of one variant, both as uint8."""
    rng = np.random.default_rng([variant, *surface.encode()])
    marks = _PAINTERS[surface](rng)
    wear = _wear(rng, amount=0.3 if surface == "smooth" else 1.0)
    height, shade, roughness = (made + worn for made, worn in zip(marks, wear, strict=True))

    # Rows run against v, so the two slopes differ in sign.
    normal_x = (np.roll(height, 1, axis=1) - np.roll(height, -1, axis=1)) / 2
    normal_y = (np.roll(height, -1, axis=0) - np.roll(height, 1, axis=0)) / 2
    normals = np.dstack([normal_x, normal_y]) / np.sqrt(1 + normal_x**2 + normal_y**2)[..., None]
    surface_map = pack_surface_map(
        (SIDE, SIDE),
        normals=_as_bytes(FLAT + NORMAL_STEPS * normals),
        roughness=_as_bytes(255 * MEAN_ROUGHNESS * (1 + roughness)),
        metallic=None,
    )
    grey = _as_bytes(240 * (1 + shade))
    return np.dstack([grey, grey, grey]), surface_map


def _as_bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _wear(rng: Generator, amount: float) -> _Marks:
    """Paint stains of oil, dull patches, scratches and a slight waviness."""
    scratches = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(int(rng.uniform(15, 60))):
        start = rng.uniform(_SCRATCH_MARGIN, SIDE - _SCRATCH_MARGIN, 2)
        end = start + rng.normal(0, rng.choice([3, 12, 28]), 2)
        depth = int(rng.uniform(60, 255))
        cv2.line(scratches, start.astype(int).tolist(), end.astype(int).tolist(), depth, 1, cv2.LINE_AA)
    scratched = scratches / np.float32(255)
    stains = (noise_field(rng, 4, 1.6) - 0.5).clip(0, 2) * rng.uniform(0.3, 1)
    return _Marks(
        height=amount * (0.2 * noise_field(rng, 4, 4) - 0.5 * scratched),
        shade=amount * (0.05 * scratched - 0.09 * stains),
        roughness=amount * (0.09 * noise_field(rng, 5, 1.7) + 0.12 * stains + 0.2 * scratched),
    )


def _machined(rng: Generator) -> _Marks:
    """Paint the overlapping arcs that a milling cutter leaves on parallel passes."""
    pass_count = int(rng.choice([2, 4, 6]))
    across = _Y * pass_count % 1 - 0.35
    pass_index = (_Y * pass_count).astype(int)
    direction = 1 - 2 * (pass_index % 2)
    arc = np.sqrt(0.75**2 - across**2) / pass_count
    along = _X + direction * arc + rng.random(pass_count)[pass_index]
    # No two turns of the cutter leave quite the same groove.
    profile = cv2.GaussianBlur(np.tile(rng.standard_normal(SIDE), 3), (1, 0), sigmaX=0, sigmaY=1.3).ravel()
    profile = profile[SIDE : 2 * SIDE] / profile.std()
    grooves = np.interp(along * SIDE, np.arange(SIDE), profile, period=SIDE).astype(np.float32)
    # Each pass is tilted a little, which shows as bands in a reflection.
    tilt = 0.012 * SIDE / pass_count * np.abs(_Y * pass_count / 2 % 1 - 0.5) * 2
    return _Marks(height=0.09 * grooves + tilt, shade=0.022 * grooves, roughness=0.08 * grooves + 0.07 * direction)


def _brushed(rng: Generator) -> _Marks:
    """Paint long, fine and parallel grooves."""
    grooves = noise_field(rng, rng.uniform(60, 110), 1.3, stretch=40)
    bands = noise_field(rng, 12, 1.5, stretch=12)
    return _Marks(height=0.11 * grooves, shade=0.028 * grooves + 0.015 * bands, roughness=0.1 * grooves + 0.06 * bands)


def _cast(rng: Generator) -> _Marks:
    """Paint the grain of a sand mould, with a few pits."""
    grain = noise_field(rng, rng.uniform(45, 80), 3)
    pits = (noise_field(rng, 50, 4) - 2.2).clip(0, 1)
    clouds = noise_field(rng, 6, 1.5)
    return _Marks(height=0.33 * grain - 2 * pits, shade=0.025 * (grain + clouds) - 0.35 * pits, roughness=0.06 * grain)


def _smooth(rng: Generator) -> _Marks:
    """Paint the faint orange peel of a moulded or a polished surface."""
    peel = noise_field(rng, rng.uniform(20, 70), 3.5)
    return _Marks(height=0.05 * peel, shade=0.006 * noise_field(rng, 3, 2), roughness=0.03 * peel)


_PAINTERS: dict[str, Callable[[Generator], _Marks]] = {
    "machined": _machined,
    "brushed": _brushed,
    "cast": _cast,
    "smooth": _smooth,
}
