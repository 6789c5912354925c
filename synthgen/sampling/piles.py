"""Drops things into the bin, into a mesh of the cell or onto the support, and records where they come to rest.

The things that have the same `place.into` make one pile, and so do all that have `place.drop`.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.geometry.transforms import Z, bearing, rigid_transform, rotation_about, transform_points
from synthgen.sampling import sites
from synthgen.sampling.bins import PlacedBin, draw_bin, with_bin_shapes
from synthgen.sampling.choices import Choices
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import is_over_support
from synthgen.sampling.loads import MAX_FULLNESS, Solid, fullness, solid_of
from synthgen.sampling.obstacles import Obstacles
from synthgen.sampling.pile_checks import check_piles, prepare_bodies
from synthgen.sampling.rejection import NO_SCENE, Candidates, Tally, draw_until_accepted
from synthgen.sampling.scene import ABSENT, Scene
from synthgen.sampling.things import draw_shape_and_scale
from synthgen.sampling.world import Slot, World

_MAX_TRIES = 5  # Of one scene's piles. Each drops its stray parts several times over.
_HEAP_SPREAD = 3  # A heap's parts may roll this many times its radius, and their own length, from its middle.
_MAX_PILE_DEPTH = 0.7  # Share of a container's depth. Things are poured widely enough to stay below it.


def prepare_piles(world: World) -> World:
    """Refuse piles that cannot be made, and return the world with all that its piles need."""
    if world.dropped_slots:
        prepare_bodies(world)
        check_piles(world)
    return with_bin_shapes(world) if world.spec.scene.bin else world


def settle_piles(
    world: World, scenes: Scene, draws: Draws, choices: Choices, obstacles: Obstacles, rows: np.ndarray, tally: Tally
) -> np.ndarray:
    """Place the bin and the dropped things in these rows of the batch. Returns the rows in which all came to rest."""
    if not world.dropped_slots and not world.spec.scene.bin:
        return rows
    drawn = {}
    for slot in world.dropped_slots:
        slot_draws = draws.fork(f"thing {world.names[slot.part]}")
        drawn[slot] = draw_shape_and_scale(slot, choices.model[:, slot.part], slot_draws)

    def solids_in(row: int) -> dict[Slot, Solid]:
        shared: dict[tuple[int, bytes], Solid] = {}
        solids = {}
        for slot, (shapes, scales) in drawn.items():
            if choices.is_wanted[row, slot.part]:
                key = (shapes[row], scales[row].tobytes())
                if key not in shared:
                    shared[key] = solid_of(world, slot, shapes[row], scales[row])
                solids[slot] = shared[key]
        return solids

    def draw(candidates: Candidates) -> None:
        for row in candidates.rows:
            tally.watch(NO_SCENE)
            row_draws = draws[np.array([row])].fork(f"piles {candidates.attempt}")
            cause = _ScenePiles(world, scenes, obstacles, row, row_draws, tally).place(solids_in(row))
            if cause:
                candidates.reject(candidates.rows == row, cause)

    return draw_until_accepted(rows, _MAX_TRIES, "pile", tally, draw)


class _ScenePiles:
    """Makes the bin and the piles of the scene in one row of a batch."""

    def __init__(self, world: World, scenes: Scene, obstacles: Obstacles, row: int, draws: Draws, tally: Tally) -> None:
        self._world = world
        self._scenes = scenes
        self._obstacles = obstacles
        self._row = row
        self._draws = draws
        self._heartbeat = functools.partial(tally.watch, NO_SCENE)
        self._rng = np.random.default_rng(draws.state)
        self._layers = float(draws.get(world.spec.physics, "layers")[0])
        self._bin: PlacedBin | None = None

    def place(self, solids: dict[Slot, Solid]) -> str | None:
        """Write the poses into the batch. Returns the cause if that fails."""
        world = self._world
        dropped_parts = [slot.part for slot in world.dropped_slots]
        self._scenes.shape[self._row, dropped_parts] = ABSENT
        self._obstacles.is_solid[self._row, dropped_parts] = False
        piles: defaultdict[str | None, dict[Slot, Solid]] = defaultdict(dict)
        for slot, solid in solids.items():
            piles[slot.thing.place.into][slot] = solid

        if world.spec.scene.bin and not self._place_bin(piles.get("bin", {})):
            return "the bin is beyond the edge of the floor or table (scene.bin, scene.table)"
        for into in sorted(piles, key=lambda into: into is None):  # A heap gives way to what is in a container.
            if cause := self._make_pile(into, piles[into]):
                return cause
        return None

    def _place_bin(self, load: dict[Slot, Solid]) -> bool:
        """Draw the bin. Returns whether it stands on the support, or else was put at another height."""
        world = self._world
        # A bin suits the usual number of parts, so that a scene with few of them shows it nearly empty.
        firsts = [slot for slot in world.dropped_slots if slot.thing.place.into == "bin" and not slot.copy]
        spare = max(1.0, sum(slot.thing.count.mean() for slot in firsts) / max(len(load), 1))
        self._bin = placed = draw_bin(world, self._draws, list(load.values()), spare, self._layers)
        self._write(world.scenery_parts["bin"], placed.shape, placed.size, placed.world_from_bin)
        floor = transform_points(placed.world_from_bin, placed.design.inside[0] * placed.size)
        return bool(placed.world_from_bin[2, 3] or is_over_support(self._scenes, np.array([self._row]), floor[None])[0])

    def _make_pile(self, into: str | None, load: dict[Slot, Solid]) -> str | None:
        from synthgen.sampling.settling import Drop, PileFailed, settle  # Importing MuJoCo takes a quarter of a second.

        solids = list(load.values())
        site, zones = self._heap_site(load) if into is None else self._container_site(into, solids)
        if into in self._world.spec.scene.cell and fullness(solids, site.ground.open_area, site.depth) > MAX_FULLNESS:
            return f"there are more parts than fit in {into} (count)"
        drops = [Drop(solid, zone, into is None) for solid, zone in zip(solids, zones, strict=True)]
        friction = float(self._draws.get(self._world.spec.physics, "friction")[0])

        def is_blocked(poses: np.ndarray) -> np.ndarray:
            return self._is_blocked(solids, site.world_from_site @ poses, into is None)

        try:
            poses = site.world_from_site @ settle(drops, site, friction, is_blocked, self._rng, self._heartbeat)
        except PileFailed as failure:
            return str(failure)
        for (slot, solid), pose in zip(load.items(), poses, strict=True):
            self._write(slot.part, solid.shape, solid.scale, pose)
            self._obstacles.put(np.array([self._row]), slot.part, *self._upright_box(solid, pose), is_solid=True)
        return None

    def _container_site(self, into: str, solids: Sequence[Solid]) -> tuple[sites.Site, list[np.ndarray]]:
        """Return the site, and for each solid the (2, 2) bounds of a random part of it that all are poured over."""
        scene = self._scenes[np.array([self._row])]
        area = sum(solid.footprint for solid in solids) / self._layers
        if into == "bin":
            assert self._bin
            site = sites.bin_site(self._world, scene, self._bin, solids)
        else:
            reach = np.sqrt(area) + max(solid.diagonal for solid in solids)
            site = sites.container_site(self._world, scene, into, reach, solids)
        area = max(area, sum(solid.bulk for solid in solids) / (_MAX_PILE_DEPTH * site.depth))
        return site, [site.ground.draw_zone(area, self._rng)] * len(solids)

    def _heap_site(self, load: dict[Slot, Solid]) -> tuple[sites.Site, list[np.ndarray]]:
        """Return the site, and for each solid the (2, 2) bounds of its thing's disc."""
        area = sum(solid.footprint for solid in load.values()) / self._layers
        min_radius = np.sqrt(area / np.pi)
        zones = []
        for slot in load:
            place = slot.thing.place
            draws = self._draws.fork(f"heap {self._world.parts[slot.part].group}")
            centre = np.array([draws.get(place, "x_mm")[0], draws.get(place, "y_mm")[0]])
            radius = draws.get(place, "radius_m")[0] or min_radius
            zones.append(np.array([centre - radius, centre + radius]))
        margin = _HEAP_SPREAD * min_radius + max(solid.diagonal for solid in load.values())
        bounds = np.array([np.min(zones, axis=(0, 1)) - margin, np.max(zones, axis=(0, 1)) + margin])
        site = sites.support_site(self._world, self._scenes[np.array([self._row])], bounds, list(load.values()))
        return site, [zone - bounds.mean(axis=0) for zone in zones]

    def _is_blocked(self, solids: Sequence[Solid], poses: np.ndarray, is_heap: bool) -> np.ndarray:
        """Return (k,): whether each part of a heap is in the robot's base, its mount or an earlier pile."""
        world = self._world
        if not is_heap:
            return np.zeros(len(poses), bool)
        world_from_box, half_size = map(np.array, zip(*map(self._upright_box, solids, poses), strict=True))
        is_blocked = self._obstacles.overlap(np.full(len(poses), self._row), world_from_box, half_size, ABSENT)
        if world.collider.fixed:
            links = world.world_from_link(np.tile(world.limits.mean(axis=0), (len(poses), 1)))
            is_blocked |= (
                world.collider.link_in_box(links, world.collider.fixed, world_from_box, half_size) != NO_CONTACT
            )
        return is_blocked

    def _upright_box(self, solid: Solid, world_from_part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (4, 4) pose and the (3,) half size of a part's box, which is turned along its longest side."""
        rotation = rotation_about(Z, bearing(world_from_part[:3, :3] @ solid.axes[0]))
        vertices = transform_points(world_from_part, self._world.shapes[solid.shape].hull * solid.scale) @ rotation
        low = vertices.min(axis=0)
        high = vertices.max(axis=0)
        return rigid_transform(rotation, rotation @ (low + high) / 2), (high - low) / 2

    def _write(self, part: int, shape: int, scale: np.ndarray, world_from_part: np.ndarray) -> None:
        self._scenes.shape[self._row, part] = shape
        self._scenes.scale[self._row, part] = scale
        self._scenes.world_from_part[self._row, :, part] = world_from_part
