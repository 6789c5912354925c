"""Puts the robot and the things in a scene so that nothing goes through anything else.

The target and the things with a tight place come before the arm: when the arm hits one, the arm is drawn again.
"""

import functools
from collections.abc import Callable

import numpy as np

from synthgen.geometry.transforms import apply, box_corners
from synthgen.sampling import poses
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import draw_fixtures, on_support
from synthgen.sampling.order import placing_order
from synthgen.sampling.rejection import Candidates, Tally, redraw
from synthgen.sampling.scene import Scene
from synthgen.sampling.things import Resting, disc_is_on_support, draw_resting, draw_stand, overlap
from synthgen.sampling.world import Slot, World

TRIES = 100
_TRIES_AMONG_DISTRACTORS = 40  # After these, the distractors make way for the arm or an object.
_FIRST_TRIES = 4
# A distractor's tries. Those of one round are tested together, which costs far less than one after another.
_ROUNDS = (range(1), range(1, _FIRST_TRIES), range(_FIRST_TRIES, 20), range(20, 84), range(84, 256))
_MAX_ROBOT_TESTS = 8  # for each scene in a round, since they cost the most
_MAX_CANDIDATES = 20_000  # at a time, which bounds the memory


class Arrangement:
    """Fills in the shapes, sizes and poses of a batch of scenes."""

    def __init__(self, world: World, scenes: Scene, draws: Draws, tally: Tally) -> None:
        self._world = world
        self._scenes = scenes
        self._draws = draws
        self._tally = tally
        self._order = placing_order(world)
        n, parts = scenes.shape.shape
        self._links = np.tile(world.world_from_link(world.limits.mean(axis=0)), (n, world.spec.robot.steps, 1, 1, 1))
        self._box = np.tile(np.eye(4), (n, parts, 1, 1))
        self._half = np.zeros((n, parts, 3))
        self._solid = np.zeros((n, parts), bool)
        self._distractors = [slot for slot in world.slots if not slot.labelled]
        self._made_way = np.zeros((n, parts), bool)
        self._asked = {}
        for slot in world.slots:
            if slot.copy == 0:
                group = self._group(slot)
                self._asked[group] = np.round(draws.under(f"count {group}").get(slot.thing, "count"))
        # For each distractor and scene, the footprint of the smallest copy that has used all its tries in vain.
        self._too_large = {group: np.full(n, np.inf) for group in world.spec.distractors}
        # Each copy that is placed earns a quarter of a vain search, so that one unlucky copy does not end a crowd.
        self._spare_searches = {group: np.zeros(n) for group in world.spec.distractors}

    def run(self) -> np.ndarray:
        """Returns the rows for which every constraint could be met. Distractors may be missing from them."""
        world = self._world
        scenes = self._scenes
        fixtures = functools.partial(draw_fixtures, world, scenes, self._draws.under("room"))
        rows = redraw(np.arange(len(scenes)), TRIES, "room", self._tally, fixtures)
        if "mount" in scenes.names:
            mount = scenes.part("mount")
            self._box[:, mount] = scenes.world_from_part[:, 0, mount]
            self._half[:, mount] = scenes.scale[:, mount] / 2
            self._solid[:, mount] = True
        for slot in self._order.before_arm:
            rows = self._place(slot, rows, world.collider.fixed)
        carried = self._order.carried
        resting = draw_resting(world, carried, self._own(carried)) if carried else None
        rows = self._require(rows, "arm", functools.partial(self._pose_arm, resting))
        if world.spec.robot.pose == "three_steps":
            rows = self._require(rows, "arm above the object", self._approach)
        for slot in self._order.after_arm:
            rows = self._place(slot, rows, world.links)
        for slot in self._distractors:
            self._place(slot, rows[self._made_way[rows, slot.part]], world.links)
        return rows

    def count_distractors(self, rows: np.ndarray) -> None:
        """Add to the tally how many copies these scenes asked for, and how many of them they lack."""
        for slot in self._distractors:
            wanted = self._wanting(slot, rows)
            self._tally.asked[self._group(slot)] += len(wanted)
            self._tally.missing[self._group(slot)] += int((self._scenes.shape[wanted, slot.part] < 0).sum())

    def _group(self, slot: Slot) -> str:
        return self._world.parts[slot.part].group

    def _own(self, slot: Slot) -> Draws:
        return self._draws.under(f"thing {self._world.parts[slot.part].name}")

    def _wanting(self, slot: Slot, rows: np.ndarray) -> np.ndarray:
        """Those of the rows whose count includes this copy."""
        return rows[self._asked[self._group(slot)][rows] > slot.copy]

    def _require(self, rows: np.ndarray, stage: str, draw: Callable[[Candidates], None]) -> np.ndarray:
        """Draw what no scene can do without. Returns the rows that passed.

        Where the distractors leave no room for it, they are taken out, and try again when all else has its place.
        """
        parts = np.array([slot.part for slot in self._distractors], int)
        shared = rows[self._solid[np.ix_(rows, parts)].any(axis=1)]
        passed = redraw(shared, _TRIES_AMONG_DISTRACTORS, stage, self._tally, draw, needed=False)
        blocked = np.ix_(np.setdiff1d(shared, passed), parts)
        in_the_way = self._solid[blocked]
        self._made_way[blocked] |= in_the_way
        self._scenes.shape[blocked] = np.where(in_the_way, -1, self._scenes.shape[blocked])
        self._solid[blocked] = False
        return np.union1d(passed, redraw(np.setdiff1d(rows, passed), TRIES, stage, self._tally, draw))

    def _pose_arm(self, carried_resting: Resting | None, tried: Candidates) -> None:
        world = self._world
        pose = poses.point_down if world.spec.robot.pose == "tool_down" else poses.pose_at_random
        joints = pose(world, self._scenes, self._draws[tried.rows].under(f"arm {tried.attempt}"), tried)
        self._hold(tried.rows, joints)
        self._clear_of_earlier_things(tried)
        if self._order.carried and carried_resting is not None:
            # The target keeps its place relative to the tool from one attempt to the next.
            own = self._own(self._order.carried)[tried.rows]
            self._try_place(self._order.carried, carried_resting, world.links, own, own.under(0), tried)

    def _approach(self, tried: Candidates) -> None:
        """The second and the third step: the tool down above the target, and then turned."""
        world = self._world
        draws = self._draws[tried.rows].under(f"approach {tried.attempt}")
        centre = self._box[tried.rows, world.slots[0].part, :3, 3]
        joints = poses.point_beside(world, self._scenes, draws, tried, centre)
        self._hold(tried.rows, joints, 1)
        joints = poses.turn_tool(world, self._scenes, joints, tried)
        self._hold(tried.rows, joints, 2)
        self._clear_of_earlier_things(tried)

    def _hold(self, rows: np.ndarray, joints: np.ndarray, step: int = 0) -> None:
        """Put the arm in a pose, from `step` on."""
        world = self._world
        view = step * world.spec.camera.count
        links = world.world_from_link(joints)
        self._links[rows, step:] = links[:, None]
        self._scenes.joints[rows, view:] = joints[:, None]
        self._scenes.world_from_part[rows, view:, : len(world.links)] = links[:, None, world.links]

    def _clear_of_earlier_things(self, tried: Candidates) -> None:
        """Reject the poses in which the arm hits a thing that was placed before it."""
        for group in dict.fromkeys(map(self._group, self._order.before_arm)):
            parts = np.array([slot.part for slot in self._order.before_arm if self._group(slot) == group])
            candidate, copy = np.nonzero(self._solid[np.ix_(tried.rows, parts)])
            rows = tried.rows[candidate]
            box = self._box[rows, parts[copy]]
            hit = self._hits_robot(rows, self._world.collider.moving, box, self._half[rows, parts[copy]])
            tried.reject(np.isin(np.arange(len(tried.rows)), candidate[hit]), f"the robot goes through {group}")

    def _place(self, slot: Slot, rows: np.ndarray, links: list[int]) -> np.ndarray:
        """Returns the rows that can go on, which for a distractor is all of them."""
        wanted = self._wanting(slot, rows)
        if not len(wanted):
            return rows
        resting = draw_resting(self._world, slot, self._own(slot))
        if not slot.labelled:
            self._place_distractor(slot, resting, wanted, links)
            return rows

        def draw(tried: Candidates) -> None:
            own = self._own(slot)[tried.rows]
            self._try_place(slot, resting, links, own, own.under(tried.attempt), tried)

        failed = np.setdiff1d(wanted, self._require(wanted, self._group(slot), draw))
        return np.setdiff1d(rows, failed)

    def _place_distractor(self, slot: Slot, resting: Resting, rows: np.ndarray, links: list[int]) -> None:
        group = self._group(slot)
        footprint = resting.half_size[:, 0] * resting.half_size[:, 1]
        spare = self._spare_searches[group]
        for attempts in _ROUNDS:
            if attempts.start == _FIRST_TRIES:
                smaller = footprint[rows] < 0.9 * self._too_large[group][rows]
                rows = rows[smaller | (spare[rows] > 0)]
                # Litter can only be lost over an edge. Where its whole disc is on the support that is rare, and the
                # benchmarks' scenes, which never change, depend on its being left out then.
                roomy = disc_is_on_support(slot, self._scenes, rows, self._own(slot)[rows], self._links[rows, -1, -1])
                rows = rows[resting.solid[rows] | ~roomy]
            if not len(rows):
                return
            for some in np.array_split(rows, 1 + len(rows) * len(attempts) // _MAX_CANDIDATES):
                self._tally.watch(-1)
                tried = Candidates(np.repeat(some, len(attempts)), attempts.start, group, self._tally)
                self._tally.drawn[group] += len(tried.rows)
                varied = self._own(slot)[some].under_each(attempts)
                # Turning it may make it fit, but skews the headings, and so the first tries do not.
                turning = varied if attempts.start >= _FIRST_TRIES else self._own(slot)[tried.rows]
                self._try_place(slot, resting, links, turning, varied, tried)
            placed = self._scenes.shape[rows, slot.part] >= 0
            spare[rows[placed]] += 0.25
            rows = rows[~placed]
        spare[rows] -= 1
        self._too_large[group][rows] = np.minimum(self._too_large[group][rows], footprint[rows])

    def _try_place(
        self, slot: Slot, resting: Resting, links: list[int], turning: Draws, moving: Draws, tried: Candidates
    ) -> None:
        """Test one place for each candidate, and put the thing at the first that passes in each scene.

        `resting` has a row for each scene. `turning` and `moving` have one for each candidate.
        """
        scenes = self._scenes
        name = self._group(slot)
        rows = tried.rows
        stand = draw_stand(slot, resting.period[rows], turning, moving, self._links[rows, -1, -1])
        box = stand @ resting.stand_from_box[rows]
        half = resting.half_size[rows]
        left = np.arange(len(rows))

        corners = apply(box, box_corners(np.stack([-half, half], axis=1)))
        left = left[
            tried.reject(~on_support(scenes, rows, corners), f"{name} is beyond the edge of the floor or table")
        ]

        hit = resting.solid[tried.rows]
        hit[hit] = self._hits_things(tried.rows[hit], slot.part, box[left[hit]], half[left[hit]])
        left = left[tried.reject(hit, f"{name} goes through another thing")]

        left = left[tried.keep_first(_MAX_ROBOT_TESTS)]
        hit = resting.solid[tried.rows]
        hit[hit] = self._hits_robot(tried.rows[hit], links, box[left[hit]], half[left[hit]])
        left = left[tried.reject(hit, f"the robot goes through {name}")]

        if slot.thing.place.reachable:
            before = tried.numbers
            poses.point_down(self._world, scenes, moving[left], tried, stand[left, :3, 3])
            left = left[np.isin(before, tried.numbers)]

        placed, first = np.unique(tried.rows, return_index=True)
        chosen = left[first]
        scenes.shape[placed, slot.part] = resting.shape[placed]
        scenes.scale[placed, slot.part] = resting.scale[placed]
        scenes.world_from_part[placed, :, slot.part] = (stand[chosen] @ resting.stand_from_part[placed])[:, None]
        self._box[placed, slot.part] = box[chosen]
        self._half[placed, slot.part] = half[chosen]
        self._solid[placed, slot.part] = resting.solid[placed]

    def _hits_things(self, rows: np.ndarray, own: int, box: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Whether each upright box overlaps a solid part of its row's scene, other than the part `own`."""
        parts = np.flatnonzero(self._solid.any(axis=0))
        parts = parts[parts != own]
        # The circles around and inside the footprints settle most pairs cheaply.
        apart = [self._box[:, parts, axis, 3][rows] - box[:, axis, 3, None] for axis in range(3)]
        squared = apart[0] ** 2 + apart[1] ** 2
        others = self._half[:, parts]
        level = self._solid[:, parts][rows] & (np.abs(apart[2]) < others[rows, :, 2] + half[:, 2, None])
        inner = np.minimum(others[..., 0], others[..., 1])[rows] + np.minimum(half[:, :1], half[:, 1:2])
        outer = np.hypot(others[..., 0], others[..., 1])[rows] + np.hypot(half[:, :1], half[:, 1:2])
        hit = (level & (squared < inner**2)).any(axis=1)

        candidate, which = np.nonzero(level & (squared < outer**2) & ~hit[:, None])
        other = (rows[candidate], parts[which])
        hit[candidate[overlap(box[candidate], half[candidate], self._box[other], self._half[other])]] = True
        return hit

    def _hits_robot(self, rows: np.ndarray, links: list[int], box: np.ndarray, half: np.ndarray) -> np.ndarray:
        """Whether one of the links touches each box, at any step of its row's scene."""
        hit = np.zeros(len(rows), bool)
        if len(rows):
            for world_from_link in self._links[rows].swapaxes(0, 1):
                hit |= self._world.collider.touches_box(world_from_link, links, box, half)
        return hit
