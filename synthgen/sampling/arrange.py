"""Puts the robot and the things in a scene so that nothing goes through anything else.

The target, and the things that may lie only in a small region, are placed before the arm: when the arm hits one, a new
pose is sampled for the arm. The other things are placed after it, and get a new place if they hit it. A distractor that
finds no place is left out. If anything else finds none, the scene fails.

Throughout, `rows` are the indices of some scenes in the batch, and to "draw" is to sample at random. A thing's "stand"
is the frame on the support below its centre, with z up. "Litter" is paper, cables and gravel, which lie flat and
collide with nothing.
"""

import functools
from collections.abc import Callable

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.geometry.transforms import box_corners, transform_points
from synthgen.sampling import poses
from synthgen.sampling.choices import Choices
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import draw_fixtures, is_over_support
from synthgen.sampling.obstacles import Obstacles
from synthgen.sampling.order import placement_order
from synthgen.sampling.piles import settle_piles
from synthgen.sampling.rejection import MAX_TRIES, NO_SCENE, Candidates, Tally, draw_until_accepted
from synthgen.sampling.scene import ABSENT, Scene
from synthgen.sampling.things import RestingThing, draw_resting_thing, draw_stand, is_region_over_support
from synthgen.sampling.world import Slot, World

_MAX_TRIES_AMONG_DISTRACTORS = 40  # After these, the distractors make way for the arm or an object.
# Every distractor gets these tries, at one heading. Turning it may make it fit, but would skew the headings.
_FIRST_TRIES = 4
# A distractor's tries. Those of one round are tested together, which costs far less than one after another.
_ROUNDS = (range(1), range(1, _FIRST_TRIES), range(_FIRST_TRIES, 20), range(20, 84), range(84, 256))
_MAX_ROBOT_TESTS = 8  # For each scene in a round, since tests against the robot cost the most.
_MAX_CANDIDATES = 20_000  # At a time, which bounds the memory.
# Once a copy has used all its tries in vain, the scene is probably full. A later copy gets more than the first tries
# only if its footprint is below this share of the failed one's, or if the scene has credit left.
_SMALLER_FOOTPRINT = 0.9
# Each scene keeps a credit for each kind of distractor. It starts at 0, gains this for a copy that is placed, and loses
# 1 for a copy that uses all its tries in vain. So a scene that has taken many copies goes on after an unlucky one.
_CREDIT_PER_PLACED_COPY = 0.25


class Arrangement:
    """Fills in the shapes, sizes and poses of a batch of scenes."""

    def __init__(self, world: World, scenes: Scene, draws: Draws, choices: Choices, tally: Tally) -> None:
        self._world = world
        self._scenes = scenes
        self._draws = draws
        self._choices = choices
        self._tally = tally
        self._order = placement_order(world)
        self._distractors = [slot for slot in world.slots if not slot.labelled and not slot.thing.place.is_dropped]

        count, part_count = scenes.shape.shape
        self._obstacles = Obstacles(count, part_count)
        # (n, steps, links, 4, 4). Until the arm is posed, only the fixed links' poses mean anything.
        mid_pose = world.world_from_link(world.limits.mean(axis=0))
        self._world_from_link = np.tile(mid_pose, (count, world.spec.robot.steps, 1, 1, 1))
        self._is_displaced = np.zeros((count, part_count), bool)  # The distractors that had to make way.

        # These hold one number for each scene, by the thing's name.
        self._min_failed_footprint = {name: np.full(count, np.inf) for name in world.spec.distractors}
        self._search_credit = {name: np.zeros(count) for name in world.spec.distractors}

    def place_everything(self) -> np.ndarray:
        """Return the rows in which every constraint could be met. Distractors may be missing from them."""
        world = self._world
        rows = self._place_fixtures()
        rows = settle_piles(world, self._scenes, self._draws, self._choices, self._obstacles, rows, self._tally)
        for slot in self._order.before_arm:
            rows = self._place_thing(slot, rows, world.collider.fixed)

        target = self._order.with_arm
        resting_target = self._draw_resting(target) if target else None
        if world.spec.scene.has_robot:
            rows = self._draw_essential(rows, "arm", functools.partial(self._try_arm_pose, resting_target))
        if world.spec.robot.pose == "three_steps":
            rows = self._draw_essential(rows, "arm above the object", self._try_later_steps)

        for slot in self._order.after_arm:
            rows = self._place_thing(slot, rows, world.links)
        for slot in self._distractors:
            self._place_thing(slot, rows[self._is_displaced[rows, slot.part]], world.links)
        return rows

    def count_distractors(self, rows: np.ndarray) -> None:
        """Add to the tally how many copies these scenes asked for, and how many of them they lack."""
        for slot in self._distractors:
            name = self._name_of(slot)
            wanted = self._rows_that_want(slot, rows)
            self._tally.asked[name] += len(wanted)
            self._tally.missing[name] += int((self._scenes.shape[wanted, slot.part] == ABSENT).sum())

    def _name_of(self, slot: Slot) -> str:
        """Return the thing's name in the spec, which all its copies share."""
        return self._world.parts[slot.part].group

    def _draws_of(self, slot: Slot) -> Draws:
        return self._draws.fork(f"thing {self._world.parts[slot.part].name}")

    def _rows_that_want(self, slot: Slot, rows: np.ndarray) -> np.ndarray:
        """Return those of the rows whose drawn count includes this copy."""
        return rows[self._choices.is_wanted[rows, slot.part]]

    def _draw_resting(self, slot: Slot) -> RestingThing:
        return draw_resting_thing(self._world, slot, self._choices.model[:, slot.part], self._draws_of(slot))

    def _world_from_tip(self, rows: np.ndarray) -> np.ndarray:
        """Return the tip's pose at the last step."""
        return self._world_from_link[rows, -1, -1]

    def _place_fixtures(self) -> np.ndarray:
        scenes = self._scenes
        all_rows = np.arange(len(scenes))
        draw = functools.partial(draw_fixtures, self._world, scenes, self._draws.fork("room"))
        rows = draw_until_accepted(all_rows, MAX_TRIES, "room", self._tally, draw)
        if "mount" in scenes.names:
            mount = scenes.part("mount")
            half_size = scenes.scale[:, mount] / 2
            self._obstacles.put(all_rows, mount, scenes.world_from_part[:, 0, mount], half_size, is_solid=True)
        return rows

    def _draw_essential(self, rows: np.ndarray, stage: str, draw: Callable[[Candidates], None]) -> np.ndarray:
        """Draw what no scene can do without: the arm or an object. Returns the rows that passed.

        Where the distractors leave no room for it, they are taken out, and try again when all else has its place.
        """
        is_solid = self._obstacles.is_solid
        distractor_parts = np.array([slot.part for slot in self._distractors], int)
        cluttered = rows[is_solid[np.ix_(rows, distractor_parts)].any(axis=1)]
        passed = draw_until_accepted(
            cluttered, _MAX_TRIES_AMONG_DISTRACTORS, stage, self._tally, draw, is_last_resort=False
        )

        blocked = np.ix_(np.setdiff1d(cluttered, passed), distractor_parts)
        is_in_the_way = is_solid[blocked]
        self._is_displaced[blocked] |= is_in_the_way
        self._scenes.shape[blocked] = np.where(is_in_the_way, ABSENT, self._scenes.shape[blocked])
        is_solid[blocked] = False

        passed_alone = draw_until_accepted(np.setdiff1d(rows, passed), MAX_TRIES, stage, self._tally, draw)
        return np.union1d(passed, passed_alone)

    def _try_arm_pose(self, resting_target: RestingThing | None, candidates: Candidates) -> None:
        """Draw the arm's first pose, and with it the target if that is placed around the tool."""
        world = self._world
        draws = self._draws[candidates.rows].fork(f"arm {candidates.attempt}")
        if world.spec.robot.pose == "tool_down":
            joints = poses.draw_tool_down_pose(world, self._scenes, draws, candidates)
        else:
            joints = poses.draw_random_pose(world, self._scenes, draws, candidates)
        self._set_joints(candidates.rows, joints, first_step=0)
        self._reject_arm_hitting_things(candidates)

        target = self._order.with_arm
        if target and resting_target is not None:
            # The target keeps its place relative to the tool from one attempt to the next.
            target_draws = self._draws_of(target)[candidates.rows]
            self._try_places(target, resting_target, world.links, target_draws, target_draws.fork(0), candidates)

    def _try_later_steps(self, candidates: Candidates) -> None:
        """Draw the second and the third of three steps: the tool down above the first object, and then turned."""
        world = self._world
        draws = self._draws[candidates.rows].fork(f"approach {candidates.attempt}")
        object_centres = self._obstacles.world_from_box[candidates.rows, world.slots[0].part, :3, 3]
        joints = poses.draw_tool_down_near(world, self._scenes, draws, candidates, object_centres)
        self._set_joints(candidates.rows, joints, first_step=1)
        joints = poses.turn_tool(world, self._scenes, joints, candidates)
        self._set_joints(candidates.rows, joints, first_step=2)
        self._reject_arm_hitting_things(candidates)

    def _set_joints(self, rows: np.ndarray, joints: np.ndarray, first_step: int) -> None:
        """Put the arm in a pose for this step and all later ones."""
        world = self._world
        first_view = first_step * world.spec.camera.count
        world_from_link = world.world_from_link(joints)
        self._world_from_link[rows, first_step:] = world_from_link[:, None]
        self._scenes.joints[rows, first_view:] = joints[:, None]
        self._scenes.world_from_part[rows, first_view:, : len(world.links)] = world_from_link[:, None, world.links]

    def _reject_arm_hitting_things(self, candidates: Candidates) -> None:
        """Reject the poses in which the arm hits a thing that was placed before it."""
        obstacles = self._obstacles
        for name in dict.fromkeys(map(self._name_of, self._order.before_arm)):
            copies = np.array([slot.part for slot in self._order.before_arm if self._name_of(slot) == name])
            # Test every pair of a candidate and a copy that is in its scene.
            pair_candidates, pair_copies = np.nonzero(obstacles.is_solid[np.ix_(candidates.rows, copies)])
            rows = candidates.rows[pair_candidates]
            world_from_box = obstacles.world_from_box[rows, copies[pair_copies]]
            half_size = obstacles.half_size[rows, copies[pair_copies]]
            pair_collides = self._hits_robot(rows, self._world.collider.moving, world_from_box, half_size)
            collides = np.zeros(len(candidates), bool)
            collides[pair_candidates[pair_collides]] = True
            candidates.reject(collides, f"the robot goes through {name}")

    def _place_thing(self, slot: Slot, rows: np.ndarray, links: list[int]) -> np.ndarray:
        """Place one copy clear of these links. Returns the rows that can go on, which for a distractor is all."""
        wanted = self._rows_that_want(slot, rows)
        if not len(wanted):
            return rows
        resting = self._draw_resting(slot)
        if not slot.labelled:
            self._place_distractor(slot, resting, wanted, links)
            return rows

        def draw(candidates: Candidates) -> None:
            draws = self._draws_of(slot)[candidates.rows]
            self._try_places(slot, resting, links, draws, draws.fork(candidates.attempt), candidates)

        placed_rows = self._draw_essential(wanted, self._name_of(slot), draw)
        failed = np.setdiff1d(wanted, placed_rows)
        return np.setdiff1d(rows, failed)

    def _place_distractor(self, slot: Slot, resting: RestingThing, rows: np.ndarray, links: list[int]) -> None:
        """Search for a place in rounds of ever more tries. The copy stays absent where none is found."""
        footprint = resting.half_size[:, 0] * resting.half_size[:, 1]
        credit = self._search_credit[self._name_of(slot)]
        min_failed_footprint = self._min_failed_footprint[self._name_of(slot)]
        for attempts in _ROUNDS:
            if attempts.start == _FIRST_TRIES:
                is_smaller = footprint[rows] < _SMALLER_FOOTPRINT * min_failed_footprint[rows]
                rows = rows[is_smaller | (credit[rows] > 0)]
                # Litter fails only by reaching over the support's edge, which is rare if its whole region lies on the
                # support. There it gets no further tries, and is left out. The benchmarks' scenes, which must never
                # change, depend on that.
                world_from_tip = self._world_from_tip(rows)
                is_region_on_support = is_region_over_support(self._world, slot, self._scenes, rows, world_from_tip)
                is_litter = ~resting.is_solid[rows]
                gives_up = is_litter & is_region_on_support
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
        name = self._name_of(slot)
        self._tally.watch(NO_SCENE)  # A sign of life, so that a long search is not taken for a hang.
        candidates = Candidates(np.repeat(rows, len(attempts)), attempts.start, name, self._tally)
        self._tally.drawn[name] += len(candidates)
        draws = self._draws_of(slot)
        position_draws = draws[rows].fork_each(attempts)
        heading_draws = draws[candidates.rows] if attempts.start < _FIRST_TRIES else position_draws
        self._try_places(slot, resting, links, heading_draws, position_draws, candidates)

    def _try_places(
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
        scenes = self._scenes
        name = self._name_of(slot)
        rows = candidates.rows
        ids = candidates.ids
        world_from_stand = draw_stand(
            slot, resting.period[rows], heading_draws, position_draws, self._world_from_tip(rows)
        )
        world_from_box = world_from_stand @ resting.stand_from_box[rows]
        half_size = resting.half_size[rows]

        def remaining() -> np.ndarray:
            """Return the indices, into the arrays above, of the candidates that have not been rejected."""
            return np.searchsorted(ids, candidates.ids)

        corners = transform_points(world_from_box, box_corners(np.stack([-half_size, half_size], axis=1)))
        candidates.reject(~is_over_support(scenes, rows, corners), f"{name} is beyond the edge of the floor or table")

        is_solid = resting.is_solid[candidates.rows]
        tested = remaining()[is_solid]
        collides = np.zeros(len(candidates), bool)
        collides[is_solid] = self._obstacles.overlap(rows[tested], world_from_box[tested], half_size[tested], slot.part)
        candidates.reject(collides, f"{name} goes through another thing")

        candidates.keep_first(_MAX_ROBOT_TESTS)
        is_solid = resting.is_solid[candidates.rows]
        tested = remaining()[is_solid]
        collides = np.zeros(len(candidates), bool)
        collides[is_solid] = self._hits_robot(rows[tested], links, world_from_box[tested], half_size[tested])
        candidates.reject(collides, f"the robot goes through {name}")

        if slot.thing.place.reachable and self._world.pointing != "never":
            # The joints are not needed. The call rejects the places above which the tool cannot point down.
            tested = remaining()
            positions = world_from_stand[tested, :3, 3]
            poses.draw_tool_down_pose(self._world, scenes, position_draws[tested], candidates, above=positions)

        placed_rows, first_in_row = np.unique(candidates.rows, return_index=True)
        chosen = remaining()[first_in_row]
        world_from_part = world_from_stand[chosen] @ resting.stand_from_part[placed_rows]
        scenes.shape[placed_rows, slot.part] = resting.shape[placed_rows]
        scenes.scale[placed_rows, slot.part] = resting.scale[placed_rows]
        scenes.world_from_part[placed_rows, :, slot.part] = world_from_part[:, None]
        self._obstacles.put(
            placed_rows, slot.part, world_from_box[chosen], half_size[chosen], resting.is_solid[placed_rows]
        )

    def _hits_robot(
        self, rows: np.ndarray, links: list[int], world_from_box: np.ndarray, half_size: np.ndarray
    ) -> np.ndarray:
        """Return whether one of the links touches each box, at any step of its row's scene."""
        collider = self._world.collider
        collides = np.zeros(len(rows), bool)
        if len(rows) and links:
            for world_from_link in self._world_from_link[rows].swapaxes(0, 1):
                collides |= collider.link_in_box(world_from_link, links, world_from_box, half_size) != NO_CONTACT
        return collides
