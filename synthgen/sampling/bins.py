"""Draws the built-in bin of each scene: its style, its place, and a size that suits what it must hold."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from synthgen.bodies.bin import BinDesign
from synthgen.bodies.shape import build_shape
from synthgen.geometry.transforms import Z, rigid_transform, rotation_about
from synthgen.sampling.draws import Draws
from synthgen.sampling.loads import Solid
from synthgen.sampling.thing_models import may_keep_own_colors
from synthgen.sampling.world import World
from synthgen.spec.piles import Bin

# The inside of real bins, in metres: from a box for small screws to a pallet box.
SMALLEST_BIN = np.array([0.03, 0.02, 0.012])
LARGEST_BIN = np.array([1.2, 1.0, 0.8])
_USUAL_BIN = np.array([0.37, 0.27, 0.15])  # The size of one into which nothing is dropped.
_DESIGN_LENGTHS = (0.06, 0.18, 0.42, 1.0)  # Metres. A scene takes the design that is nearest to its bin's size.

_ASPECT_RANGE = (1.2, 1.55)  # The length over the width.
_DEPTH_RANGE = (0.3, 0.55)  # The height over the width, unless the pile needs more.
_MAX_DEPTH = 0.6  # A pile that would be deeper, over the width, gets a wider bin.
_SPARE_FLOOR_RANGE = (1.1, 1.4)  # The opening's area over the area that is poured over.
_ROOM_AROUND_PART = 1.4  # An automatic bin's sides are at least this many times those of its largest part.
_ROOM_ABOVE_PILE = 1.2  # The same for its height, and that of a level pile.


@dataclass(frozen=True)
class PlacedBin:
    """The bin of one scene."""

    shape: int  # An index into the world's shapes.
    design: BinDesign
    size: np.ndarray  # (3,) of the inside
    world_from_bin: np.ndarray  # (4, 4)


@functools.lru_cache(maxsize=8)
def bin_designs(spec: Bin) -> tuple[BinDesign, ...]:
    """Return the designs that scenes choose from, in the order of their shapes."""
    sizes = []
    for quantile, design_length in zip(np.linspace(0.1, 0.9, len(_DESIGN_LENGTHS)), _DESIGN_LENGTHS, strict=True):
        sides = spec.sides.values()
        stated = np.array([np.nan if side is None else side.quantile(np.array(quantile)) / 1000 for side in sides])
        factors = (stated / _USUAL_BIN)[:2]
        factor = design_length / _USUAL_BIN[0] if np.isnan(factors).all() else np.nanmean(factors)
        sizes.append(tuple(np.where(np.isnan(stated), factor * _USUAL_BIN, stated).tolist()))
    return tuple(BinDesign(style, size) for style in dict.fromkeys(spec.style) for size in dict.fromkeys(sizes))


def with_bin_shapes(world: World) -> World:
    """Return the world with a shape for each design. The bin's part has the first of them."""
    assert world.spec.scene.bin
    own_looks = may_keep_own_colors(world.spec, "bin")
    # A bin has few triangles, and parts would show through the walls of a simplified one.
    shapes = [build_shape([design.mesh()], own_looks, quick=True) for design in bin_designs(world.spec.scene.bin)]
    first = world.shapes.add(shapes)[0]
    parts = tuple(replace(part, shape=first) if part.name == "bin" else part for part in world.parts)
    centres = np.vstack([world.shape_centres, [shape.bounds.mean(axis=0) for shape in shapes]])
    return replace(world, parts=parts, shape_centres=centres)


def draw_bin(world: World, draws: Draws, solids: Sequence[Solid], spare: float, layers: float) -> PlacedBin:
    """Draw the bin of one scene, which has one row of `draws`.

    It holds `spare` times these solids, poured `layers` deep, as far as the spec leaves its size open.
    """
    spec = world.spec.scene.bin
    assert spec
    stated = np.array([np.nan if side is None else draws.get(spec, key)[0] for key, side in spec.sides.items()])
    size = _fitting_size(stated, solids, spare, layers, draws.uniform("proportions", 3)[0])

    designs = bin_designs(spec)
    style = spec.style[draws.integer("style", len(spec.style))[0]]
    misfits = [np.abs(np.log(size / design.size)).sum() if design.style == style else np.inf for design in designs]
    index = int(np.argmin(misfits))
    position = [draws.get(spec, key)[0] for key in ("x_mm", "y_mm", "z_mm")]
    world_from_bin = rigid_transform(rotation_about(Z, draws.get(spec, "heading_deg")[0]), position)
    return PlacedBin(world.parts[world.scenery_parts["bin"]].shape + index, designs[index], size, world_from_bin)


def _fitting_size(
    stated: np.ndarray, solids: Sequence[Solid], spare: float, layers: float, uniform: np.ndarray
) -> np.ndarray:
    """Return the (3,) size whose sides are the stated ones, or if those are NaN, suit the solids."""
    is_open = np.isnan(stated)
    if not solids:
        return np.where(is_open, _USUAL_BIN, stated)
    low, high = np.transpose([_ASPECT_RANGE, _DEPTH_RANGE, _SPARE_FLOOR_RANGE])
    aspect, depth, spare_floor = low + uniform * (high - low)
    longest, middle, shortest = np.max([solid.extents for solid in solids], axis=0)
    area = spare_floor * spare * sum(solid.footprint for solid in solids) / layers
    volume = _ROOM_ABOVE_PILE * spare * sum(solid.bulk for solid in solids)
    if is_open[2]:
        area = max(area, volume / LARGEST_BIN[2], (volume * np.sqrt(aspect) / _MAX_DEPTH) ** (2 / 3))
    else:
        area = max(area, volume / stated[2])

    length, width, height = stated
    if is_open[0]:
        length = np.sqrt(area * aspect) if is_open[1] else area / width
        length = np.clip(max(length, _ROOM_AROUND_PART * longest), SMALLEST_BIN[0], LARGEST_BIN[0])
    if is_open[1]:
        width = max(area / length, length / aspect, _ROOM_AROUND_PART * middle)
        width = np.clip(width, SMALLEST_BIN[1], LARGEST_BIN[1])
    if is_open[2]:
        height = max(depth * min(length, width), volume / (length * width) + (middle + shortest) / 4)
        height = np.clip(height, SMALLEST_BIN[2], LARGEST_BIN[2])
    return np.array([length, width, height])
