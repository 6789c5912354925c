"""Finds a place for one thing at a time, on the support or on the scenery. arrange.py explains the terms."""

import numpy as np

from synthgen.geometry import outlines
from synthgen.geometry.transforms import Z, box_corners, rigid_transform, rotation_about, transform_points
from synthgen.sampling import poses
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import is_over_support
from synthgen.sampling.obstacles import Obstacles, upright_around
from synthgen.sampling.on_scenery import DeckPlaces, clear_bumps
from synthgen.sampling.posed_arm import PosedArm
from synthgen.sampling.rejection import NO_SCENE, Candidates, Tally
from synthgen.sampling.scene import ABSENT, Scene
from synthgen.sampling.scenery import find_part_in_prisms
from synthgen.sampling.things import RestingThing, draw_heading, draw_position, is_region_over_support
from synthgen.sampling.world import Slot, World

# Every distractor gets these tries, at one heading. Turning it may make it fit, but would skew the headings.
_FIRST_TRIES = 4
# A distractor's tries. Those of one round are tested together, which costs far less than one after another.
_ROUNDS = (range(1), range(1, _FIRST_TRIES), range(_FIRST_TRIES, 20), range(20, 84), range(84, 256))
_MAX_ROBOT_TESTS = 8  # For each scene in a round, since tests against the robot cost the most.
_MAX_SCENERY_TESTS = 32  # The same for tests against the cell and the bin.
_MAX_CANDIDATES = 20_000  # At a time, which bounds the memory.
# Once a copy has used all its tries in vain, the scene is probably full. A later copy gets more than the first tries
# only if its footprint is below this share of the failed one's, or if the scene has credit left.
_SMALLER_FOOTPRINT = 0.9
# Each scene keeps a credit for each kind of distractor. It starts at 0, gains this for a copy that is placed, and loses
# 1 for a copy that uses all its tries in vain. So a scene that has taken many copies goes on after an unlucky one.
_CREDIT_PER_PLACED_COPY = 0.25


class Placer:
    """Writes things into a batch of scenes, and into its obstacles."""

    def __init__(
        self, world: World, scenes: Scene, draws: Draws, obstacles: Obstacles, arm: PosedArm, tally: Tally
    ) -> None:
        self._world = world
        self._scenes = scenes
        self._draws = draws
        self._obstacles = obstacles
        self._arm = arm
        self._tally = tally
        # These hold one number for each scene, by the thing's name.
        self._min_failed_footprint = {name: np.full(len(scenes), np.inf) for name in world.spec.distractors}
        self._search_credit = {name: np.zeros(len(scenes)) for name in world.spec.distractors}

    def draws_of(self, slot: Slot) -> Draws:
        """Return a copy's own random streams, with a row for each scene of the batch."""
        return self._draws.fork(f"thing {self._world.parts[slot.part].name}")

    def place_distractor(self, slot: Slot, resting: RestingThing, rows: np.ndarray, links: list[int]) -> None:
        """Search for a place in rounds of ever more tries. The copy stays absent where none is found."""
        footprint = resting.half_size[:, 0] * resting.half_size[:, 1]
        credit = self._search_credit[self._world.name_of(slot)]
        min_failed_footprint = self._min_failed_footprint[self._world.name_of(slot)]
        for attempts in _ROUNDS:
            if attempts.start == _FIRST_TRIES:
                is_smaller = footprint[rows] < _SMALLER_FOOTPRINT * min_failed_footprint[rows]
                rows = rows[is_smaller | (credit[rows] > 0)]
                # Without scenery, litter fails only by reaching over the support's edge, which is rare if its whole
                # region lies on the support. There it gets no further tries, and is left out. The benchmarks' scenes,
                # which must never change, depend on that.
                world_from_tip = self._arm.world_from_tip(rows)
                is_region_on_support = is_region_over_support(self._world, slot, self._scenes, rows, world_from_tip)
                is_litter = ~resting.is_solid[rows]
                gives_up = is_litter & is_region_on_support & (not self._world.scenery_parts)
                rows = rows[~gives_up]
            if not len(rows):
                return
            for chunk in np.array_split(rows, 1 + len(rows) * len(attempts) // _MAX_CANDIDATES):
                self._try_distractor_round(slot, resting, chunk, links, attempts)
            is_placed = self._scenes.shape[rows, slot.part] != ABSENT
            credit[rows[is_placed]] += _CREDIT_PER_PLACED_COPY
            rows = rows[~is_placed]
        credit[rows] -= 1
        min_failed_footprint[rows] = np.minimum(min_failed_footprint[rows], footprint[rows])

    def _try_distractor_round(
        self, slot: Slot, resting: RestingThing, rows: np.ndarray, links: list[int], attempts: range
    ) -> None:
        name = self._world.name_of(slot)
        self._tally.watch(NO_SCENE)  # A sign of life, so that a long search is not taken for a hang.
        candidates = Candidates(np.repeat(rows, len(attempts)), attempts.start, name, self._tally)
        self._tally.drawn[name] += len(candidates)
        draws = self.draws_of(slot)
        position_draws = draws[rows].fork_each(attempts)
        heading_draws = draws[candidates.rows] if attempts.start < _FIRST_TRIES else position_draws
        self.try_places(slot, resting, links, heading_draws, position_draws, candidates)

    def try_places(
        self,
        slot: Slot,
        resting: RestingThing,
        links: list[int],
        heading_draws: Draws,
        position_draws: Draws,
        candidates: Candidates,
    ) -> None:
        """Test one place for each candidate, and put the thing at the first that passes in each scene.

        `resting` has a row for each scene of the batch. The two sets of draws have one for each candidate.
        """
        if not len(candidates):
            return
        world = self._world
        scenes = self._scenes
        place = slot.thing.place
        name = world.name_of(slot)
        rows = candidates.rows
        ids = candidates.ids
        draw_stand = self._draw_stand_on_scenery if place.on else self._draw_stand_on_support
        world_from_stand = draw_stand(slot, resting, heading_draws, position_draws, candidates)
        world_from_box = world_from_stand @ resting.stand_from_box[rows]
        half_size = resting.half_size[rows]

        def remaining() -> np.ndarray:
            """Return the indices, into the arrays above, of the candidates that have not been rejected."""
            return np.searchsorted(ids, candidates.ids)

        def obstacle(among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
            """Return the pose and the half size of the upright box that other things keep out of, and its outline."""
            outline = resting.outline[rows[among]] if place.footprint == "hull" else None
            if not place.on:
                return world_from_box[among], half_size[among], outline
            outline = outlines.of_box(half_size[among]) if outline is None else outline
            return upright_around(world_from_box[among], half_size[among], outline)

        is_solid = resting.is_solid[candidates.rows]
        tested = remaining()[is_solid]
        collides = np.zeros(len(candidates), bool)
        pose, size, outline = obstacle(tested)
        collides[is_solid] = self._obstacles.overlap(rows[tested], pose, size, slot.part, outline)
        candidates.reject(collides, f"{name} goes through another thing")

        if world.scenery_parts and len(candidates):
            candidates.keep_first(_MAX_SCENERY_TESTS)
            tested = remaining()
            prisms = world_from_box[tested], half_size[tested], resting.outline[rows[tested]]
            if place.on:
                lifts, found = clear_bumps(world, scenes, rows[tested], *prisms)
                world_from_stand[tested] @= rigid_transform(None, Z * lifts[:, None])
                world_from_box[tested] = world_from_stand[tested] @ resting.stand_from_box[rows[tested]]
            else:
                found = find_part_in_prisms(world, scenes, rows[tested], *prisms)
            parts = world.scenery_parts.items()
            candidates.reject_each({f"{name} goes through {scenery}": found == part for scenery, part in parts})

        candidates.keep_first(_MAX_ROBOT_TESTS)
        is_solid = resting.is_solid[candidates.rows]
        tested = remaining()[is_solid]
        collides = np.zeros(len(candidates), bool)
        collides[is_solid] = self._arm.hits(rows[tested], links, world_from_box[tested], half_size[tested])
        candidates.reject(collides, f"the robot goes through {name}")

        if place.reachable and world.pointing != "never":
            # The joints are not needed. The call rejects the places above which the tool cannot point down.
            tested = remaining()
            positions = world_from_stand[tested, :3, 3]
            poses.draw_tool_down_pose(world, scenes, position_draws[tested], candidates, above=positions)

        placed_rows, first_in_row = np.unique(candidates.rows, return_index=True)
        chosen = remaining()[first_in_row]
        world_from_part = world_from_stand[chosen] @ resting.stand_from_part[placed_rows]
        scenes.shape[placed_rows, slot.part] = resting.shape[placed_rows]
        scenes.scale[placed_rows, slot.part] = resting.scale[placed_rows]
        scenes.world_from_part[placed_rows, :, slot.part] = world_from_part[:, None]
        pose, size, outline = obstacle(chosen)
        self._obstacles.put(placed_rows, slot.part, pose, size, resting.is_solid[placed_rows], outline)

    def _draw_stand_on_support(
        self, slot: Slot, resting: RestingThing, heading_draws: Draws, position_draws: Draws, candidates: Candidates
    ) -> np.ndarray:
        """Return (n, 4, 4) `world_from_stand` for all the candidates, and reject those beyond the support's edge."""
        place = slot.thing.place
        rows = candidates.rows
        world_from_origin = self._arm.world_from_tip(rows) if place.around == "tool" else None
        angle = draw_heading(place, resting.period[rows], heading_draws, world_from_origin)
        position = draw_position(place, position_draws, world_from_origin)
        world_from_stand = rigid_transform(rotation_about(Z, angle), position)

        half_size = resting.half_size[rows]
        corners = box_corners(np.stack([-half_size, half_size], axis=1))
        corners = transform_points(world_from_stand @ resting.stand_from_box[rows], corners)
        reason = f"{self._world.name_of(slot)} is beyond the edge of the floor or table"
        candidates.reject(~is_over_support(self._scenes, rows, corners), reason)
        return world_from_stand

    def _draw_stand_on_scenery(
        self, slot: Slot, resting: RestingThing, heading_draws: Draws, position_draws: Draws, candidates: Candidates
    ) -> np.ndarray:
        """Return (n, 4, 4) `world_from_stand` for all the candidates, and reject those that would not be supported."""
        place = slot.thing.place
        assert place.on
        rows = candidates.rows
        outline = resting.outline[rows]
        width = outlines.widths(outline).min(axis=1)
        on_deck = DeckPlaces(self._world, self._scenes, rows, place.on, place.level, width)
        world_from_origin = self._arm.world_from_tip(rows) if place.around == "tool" else on_deck.world_from_middle
        if place.anywhere:
            on_deck.anywhere(position_draws)
        else:
            ceiling = world_from_origin[:, 2, 3] if place.around == "tool" else None
            on_deck.below(draw_position(place, position_draws, world_from_origin), position_draws, ceiling)
        angle = draw_heading(place, resting.period[rows], heading_draws, world_from_origin)
        world_from_stand = on_deck.world_from_stand(angle)

        stand_from_footprint = rigid_transform(None, resting.stand_from_box[rows, :3, 3] * [1, 1, 0])
        share = 0 if place.overhang else 1  # Of the thing's outline, that needs the surface below it.
        world_from_footprint = world_from_stand @ stand_from_footprint
        is_supported = on_deck.supports(world_from_footprint, share * resting.half_size[rows], share * outline)
        reason = f"{self._world.name_of(slot)} is not wholly on a flat surface of {place.on}"
        candidates.reject(~is_supported, reason)
        return world_from_stand
