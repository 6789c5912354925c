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
from synthgen.bodies.gripper import Gripper
from synthgen.sampling import poses
from synthgen.sampling.choices import Choices
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import draw_fixtures
from synthgen.sampling.grasps import draw_grasps
from synthgen.sampling.obstacles import Obstacles
from synthgen.sampling.order import placement_order
from synthgen.sampling.piles import settle_piles
from synthgen.sampling.placing import Placer
from synthgen.sampling.posed_arm import PosedArm
from synthgen.sampling.rejection import MAX_TRIES, Candidates, Tally, draw_until_accepted
from synthgen.sampling.scene import ABSENT, Scene
from synthgen.sampling.scenery import find_base_in_part
from synthgen.sampling.things import RestingThing, draw_resting_thing, draw_shape_and_scale
from synthgen.sampling.world import Slot, World
from synthgen.spec.values import uniform

_MAX_TRIES_AMONG_DISTRACTORS = 40  # After these, the distractors make way for the arm or an object.
_MAX_GRASP_TRIES = 20  # Each has another resting pose and offset, but the same shape and size.


class Arrangement:
    """Fills in the shapes, sizes and poses of a batch of scenes."""

    def __init__(self, world: World, scenes: Scene, draws: Draws, choices: Choices, tally: Tally) -> None:
        self._world = world
        self._scenes = scenes
        self._draws = draws
        self._choices = choices
        self._tally = tally
        self._order = placement_order(world)
        resting = [slot for slot in world.slots if not slot.thing.place.is_dropped and not slot.thing.place.is_held]
        self._distractors = [slot for slot in resting if not slot.labelled]

        count, part_count = scenes.shape.shape
        self._obstacles = Obstacles(count, part_count)
        self._arm = PosedArm(world, scenes)
        self._placer = Placer(world, scenes, draws, self._obstacles, self._arm, tally)
        self._is_displaced = np.zeros((count, part_count), bool)  # The distractors that had to make way.

    def place_everything(self) -> np.ndarray:
        """Return the rows in which every constraint could be met. Distractors may be missing from them."""
        world = self._world
        rows = self._place_fixtures()
        rows = settle_piles(world, self._scenes, self._draws, self._choices, self._obstacles, rows, self._tally)
        if world.collider.fixed and (world.spec.scene.bin or world.dropped_slots):
            rows = draw_until_accepted(rows, 1, "bin or heap", self._tally, self._reject_piles_in_base)
        for slot in self._order.before_arm:
            rows = self._place_thing(slot, rows, world.collider.fixed)

        if world.gripper:
            rows = self._set_gripper(world.gripper, rows)
        if world.recording and self._tally.is_pilot:
            poses.warn_of_blocked_recording(world, self._scenes, self._draws, rows)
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
            name = self._world.name_of(slot)
            wanted = self._rows_that_want(slot, rows)
            self._tally.asked[name] += len(wanted)
            self._tally.missing[name] += int((self._scenes.shape[wanted, slot.part] == ABSENT).sum())

    def _rows_that_want(self, slot: Slot, rows: np.ndarray) -> np.ndarray:
        """Return those of the rows whose drawn count includes this copy."""
        return rows[self._choices.is_wanted[rows, slot.part]]

    def _draw_resting(self, slot: Slot) -> RestingThing:
        return draw_resting_thing(self._world, slot, self._choices.model[:, slot.part], self._placer.draws_of(slot))

    def _place_fixtures(self) -> np.ndarray:
        scenes = self._scenes
        all_rows = np.arange(len(scenes))

        def draw(candidates: Candidates) -> None:
            draw_fixtures(self._world, scenes, self._draws.fork("room"), candidates)
            for name in self._world.spec.scene.cell:
                self._reject_base_in(name, f"scene.cell.{name}", candidates)

        rows = draw_until_accepted(all_rows, MAX_TRIES, "room", self._tally, draw)
        if "mount" in scenes.names:
            mount = scenes.part("mount")
            half_size = scenes.scale[:, mount] / 2
            self._obstacles.put(all_rows, mount, scenes.world_from_part[:, 0, mount], half_size, is_solid=True)
        return rows

    def _reject_base_in(self, name: str, key: str, candidates: Candidates) -> None:
        """Reject the scenes in which the robot stands in a part of the scenery."""
        world = self._world
        if world.collider.fixed and len(candidates):
            links = find_base_in_part(world, self._scenes, world.scenery_parts[name], candidates.rows)
            reason = f"the robot stands in {name}. Move that with x_mm and y_mm ({key})"
            candidates.reject(links != NO_CONTACT, reason)

    def _reject_piles_in_base(self, candidates: Candidates) -> None:
        if self._world.spec.scene.bin:
            self._reject_base_in("bin", "scene.bin", candidates)
        self._reject_links_hitting(self._world.collider.fixed, self._world.dropped_slots, candidates)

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

    def _set_gripper(self, gripper: Gripper, rows: np.ndarray) -> np.ndarray:
        """Draw the fingers' joints, which all poses of the arm then keep. Returns the rows that can go on."""
        robot = self._world.spec.robot
        grasps = self._arm.grasps
        grasps.opening[:] = self._draws.number("gripper opening", robot.gripper_opening or uniform(0, 1)).clip(0, 1)
        slot = self._world.held_slot
        if slot:
            wanted = self._rows_that_want(slot, rows)
            rows = np.setdiff1d(rows, np.setdiff1d(wanted, self._grasp(slot, wanted)))
        self._scenes.joints[..., gripper.fingers.joints] = gripper.fingers.at(grasps.opening)[:, None]
        return rows

    def _grasp(self, slot: Slot, rows: np.ndarray) -> np.ndarray:
        """Put a thing in the hand, and return the rows in which it can be held."""
        draws = self._placer.draws_of(slot)
        shape, scale = draw_shape_and_scale(slot, self._choices.model[:, slot.part], draws)

        def draw(candidates: Candidates) -> None:
            tried = candidates.rows
            attempt_draws = draws[tried].fork(candidates.attempt)
            grasps = draw_grasps(self._world, slot, shape[tried], scale[tried], attempt_draws, candidates)
            self._arm.grasps[candidates.rows] = grasps

        held = draw_until_accepted(rows, _MAX_GRASP_TRIES, "grasp", self._tally, draw)
        self._scenes.shape[held, slot.part] = shape[held]
        self._scenes.scale[held, slot.part] = scale[held]
        return held

    def _try_arm_pose(self, resting_target: RestingThing | None, candidates: Candidates) -> None:
        """Draw the arm's first pose, and with it the target if that is placed around the tool."""
        world = self._world
        draws = self._draws[candidates.rows].fork(f"arm {candidates.attempt}")
        if world.spec.robot.pose == "tool_down":
            joints = poses.draw_tool_down_pose(world, self._scenes, draws, candidates)
        elif world.recording:
            joints = poses.draw_recorded_pose(world, self._scenes, draws, candidates)
        else:
            joints = poses.draw_random_pose(world, self._scenes, draws, candidates)
        self._arm.set_joints(candidates.rows, joints, first_step=0)
        self._arm.reject_held_thing_hitting(candidates, range(1))
        self._reject_arm_hitting_things(candidates)

        target = self._order.with_arm
        if target and resting_target is not None:
            # The target keeps its place relative to the tool from one attempt to the next.
            target_draws = self._placer.draws_of(target)[candidates.rows]
            self._placer.try_places(target, resting_target, world.links, target_draws, target_draws.fork(0), candidates)

    def _try_later_steps(self, candidates: Candidates) -> None:
        """Draw the second and the third of three steps: the tool down above the first object, and then turned."""
        world = self._world
        draws = self._draws[candidates.rows].fork(f"approach {candidates.attempt}")
        slot = world.slots[0]
        below_object = self._obstacles.world_from_box[candidates.rows, slot.part, :3, 3]
        below_object[:, 2] -= self._obstacles.half_size[candidates.rows, slot.part, 2]
        if not slot.thing.place.on and not slot.thing.place.is_dropped:
            below_object[:, 2] = 0
        joints = poses.draw_tool_down_near(world, self._scenes, draws, candidates, below_object)
        self._arm.set_joints(candidates.rows, joints, first_step=1)
        joints = poses.turn_tool(world, self._scenes, joints, candidates)
        self._arm.set_joints(candidates.rows, joints, first_step=2)
        self._arm.reject_held_thing_hitting(candidates, range(1, 3))
        self._reject_arm_hitting_things(candidates)

    def _reject_arm_hitting_things(self, candidates: Candidates) -> None:
        """Reject the poses in which the arm hits a thing that was placed before it."""
        world = self._world
        self._reject_links_hitting(world.collider.moving, world.dropped_slots + self._order.before_arm, candidates)

    def _reject_links_hitting(self, links: list[int], slots: list[Slot], candidates: Candidates) -> None:
        obstacles = self._obstacles
        for name in dict.fromkeys(map(self._world.name_of, slots)):
            copies = np.array([slot.part for slot in slots if self._world.name_of(slot) == name])
            # Test every pair of a candidate and a copy that is in its scene.
            pair_candidates, pair_copies = np.nonzero(obstacles.is_solid[np.ix_(candidates.rows, copies)])
            rows = candidates.rows[pair_candidates]
            world_from_box = obstacles.world_from_box[rows, copies[pair_copies]]
            half_size = obstacles.half_size[rows, copies[pair_copies]]
            pair_collides = self._arm.hits(rows, links, world_from_box, half_size)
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
            self._placer.place_distractor(slot, resting, wanted, links)
            return rows

        def draw(candidates: Candidates) -> None:
            draws = self._placer.draws_of(slot)[candidates.rows]
            self._placer.try_places(slot, resting, links, draws, draws.fork(candidates.attempt), candidates)

        placed_rows = self._draw_essential(wanted, self._world.name_of(slot), draw)
        failed = np.setdiff1d(wanted, placed_rows)
        return np.setdiff1d(rows, failed)
