"""Prepares the bodies of a world's piles, and refuses piles that can never be made."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from synthgen.bodies.rigid_body import has_cached_body, rigid_body
from synthgen.bodies.shape import MAX_MESH_THREADS, Shape
from synthgen.progress import progress_bar
from synthgen.resources import map_in_threads
from synthgen.sampling.bins import LARGEST_BIN, bin_designs
from synthgen.sampling.draws import Draws
from synthgen.sampling.loads import MAX_FULLNESS, Solid, fullness, max_scale_of, solid_of
from synthgen.sampling.things import draw_shape_and_scale
from synthgen.sampling.world import Slot, ThingModel, World
from synthgen.spec.layout import LITTER

_TRIAL_SIZES = 16  # The sizes that are drawn of a model, to find its largest.
_CHECKED_OF_FOLDER = 4  # Of the models that are loaded on demand, only those with the largest bounds are checked.
_TURNS = np.linspace(0, np.pi / 2, 31)  # A part is tried on the bin's floor at these headings.

_log = logging.getLogger(__name__)


def prepare_bodies(world: World) -> None:
    """Fill the cache with the convex pieces of what is dropped, so that the workers need not each compute them."""
    wanted: list[tuple[Shape, float, bool]] = []
    for slot in _first_copies(world):
        for model in slot.models:
            if model.name in LITTER:
                raise world.spec.error(
                    f"{_key_of(world, slot)}.place", f"{model.name} lies flat, and is never dropped."
                )
            entry = world.shapes.entries[model.shapes[0]]
            if isinstance(entry, Shape):
                wanted.append((entry, max_scale_of(world, slot, model), False))
        if slot.thing.place.into in world.spec.scene.cell:
            wanted.append((world.shapes[world.parts[world.scenery_parts[slot.thing.place.into]].shape], 1.0, True))
    missing = [arguments for arguments in wanted if not has_cached_body(*arguments)]
    if missing:
        _log.info("Cutting the meshes into convex pieces for the physics. This is done once.")
        bodies = map_in_threads(lambda arguments: rigid_body(*arguments), missing, MAX_MESH_THREADS)
        list(progress_bar(bodies, "Convex pieces", len(missing), leave=False))


def check_piles(world: World) -> None:
    """Raise InputError if a part is larger than what it is dropped into, or if more are asked for than fit."""
    by_container = defaultdict(list)
    for slot in _first_copies(world):
        if slot.thing.place.into:
            by_container[slot.thing.place.into].append(slot)
    for name, slots in by_container.items():
        size, label, advice = _container(world, name)
        loads = {}
        for slot in slots:
            solids = _largest_solids(world, slot)
            for model, solid in solids.items():
                if not _fits(solid, size):
                    part = f"{Path(model.name).name} is {_in_mm(solid.extents)}"
                    message = f"{part}, which is larger than the floor of {label}."
                    raise world.spec.error(f"{_key_of(world, slot)}.shape", f"{message} Check its unit, or {advice}.")
            loads[slot] = _bulkiest_load(slot, list(solids.values()))
        if name == "bin":
            _check_count(world, loads, size, label, advice)


def _bulkiest_load(slot: Slot, solids: list[Solid]) -> list[Solid]:
    """Return the most copies that a scene can have, dealt to the fewest and the bulkiest of a thing's models."""
    different = slot.thing.different
    solids = sorted(solids, key=lambda solid: -solid.bulk)[: round(different.support[0]) if different else None]
    return [solids[copy % len(solids)] for copy in range(slot.thing.max_copies)]


def _check_count(world: World, loads: dict[Slot, list[Solid]], size: np.ndarray, label: str, advice: str) -> None:
    """Check that the loads can fit below the rim together. Where that depends on how they nest, the pilot decides."""
    shares = {}
    for slot, load in loads.items():
        shares[slot] = sum(fullness([solid], size[0] * size[1], size[2]) / solid.nesting for solid in load)
    total = sum(shares.values())
    asked = sum(map(len, loads.values()))
    if total > MAX_FULLNESS and asked > 1:
        key = f"{_key_of(world, max(shares, key=shares.__getitem__))}.count"
        fitting = max(int(asked * MAX_FULLNESS / total), 1)
        message = f"a scene can have {asked} parts, but at most about {fitting} fit in {label}."
        raise world.spec.error(key, f"{message} Ask for fewer with --set {key}=N, or {advice}.")


def _first_copies(world: World) -> list[Slot]:
    return [slot for slot in world.dropped_slots if not slot.copy]


def _key_of(world: World, slot: Slot) -> str:
    return f"{'objects' if slot.labelled else 'distractors'}.{world.parts[slot.part].group}"


def _in_mm(size: np.ndarray) -> str:
    return " x ".join(f"{side * 1000:,.0f}" for side in size) + " mm"


def _container(world: World, name: str) -> tuple[np.ndarray, str, str]:
    """Return the (3,) room in the smallest container that a scene must make do with, its description, and a remedy."""
    spec = world.spec.scene.bin
    if name != "bin" or spec is None:
        size = np.ptp(world.bounds[world.parts[world.scenery_parts[name]].shape], axis=0)
        size = np.sort(size)[::-1]  # Its pose may turn any side up.
        return size, f"{name} ({_in_mm(size)})", f"that of scene.cell.{name}"
    size = LARGEST_BIN.copy()
    for axis, side in enumerate(spec.sides.values()):
        if side is not None:
            size[axis] = side.support[0] * world.size_factor(side) / 1000
    is_stated = any(spec.sides.values())
    label = f"{'the bin' if is_stated else 'the largest automatic bin'} ({_in_mm(size)})"
    clear_floor = np.min([design.clear_floor for design in bin_designs(spec)], axis=0)
    return size * [*clear_floor, 1], label, "give a larger bin with scene.bin.length_mm, width_mm and height_mm"


def _largest_solids(world: World, slot: Slot) -> dict[ThingModel, Solid]:
    """Return each of a thing's models at about its largest size."""
    indices = np.arange(len(slot.models))
    if not all(isinstance(world.shapes.entries[model.shapes[0]], Shape) for model in slot.models):
        indices = np.argsort([model.diagonal for model in slot.models], kind="stable")[-_CHECKED_OF_FOLDER:]
    draws = Draws(
        Draws.of(0, np.arange(_TRIAL_SIZES)).state, world.robot_size, np.full(_TRIAL_SIZES, world.max_object_size)
    )
    solids = {}
    for index in indices:
        shapes, scales = draw_shape_and_scale(slot, np.full(_TRIAL_SIZES, index), draws)
        largest = scales.prod(axis=1).argmax()
        solids[slot.models[index]] = solid_of(world, slot, shapes[largest], scales[largest])
    return solids


def _fits(solid: Solid, size: np.ndarray) -> bool:
    """Return whether a solid's box fits a (3,) room, lying on its side or standing below the rim."""
    longest, middle, shortest = solid.extents
    lengths = longest * np.cos(_TURNS) + shortest * np.sin(_TURNS)
    widths = longest * np.sin(_TURNS) + shortest * np.cos(_TURNS)
    on_edge = middle <= size[2] and ((lengths <= size[0]) & (widths <= size[1])).any()
    floor = np.sort(size[:2])[::-1]
    flat = (solid.extents[:2] <= floor).all()
    standing = longest <= size[2] and (solid.extents[1:] <= floor).all()
    return bool(flat or on_edge or standing)
