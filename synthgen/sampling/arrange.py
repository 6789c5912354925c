"""Puts the robot and the things in a scene so that nothing goes through anything else.

The target keeps the distribution that the spec states: when the arm hits it, the arm is drawn again.
"""

import functools

import numpy as np

from synthgen.geometry.transforms import apply, box_corners
from synthgen.sampling import poses
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import draw_fixtures, on_support
from synthgen.sampling.rejection import Candidates, Tally, redraw
from synthgen.sampling.scene import Scene
from synthgen.sampling.things import Resting, draw_resting, draw_stand, overlap
from synthgen.sampling.world import Slot, World

TRIES = 100
_DISTRACTOR_TRIES = 4


class Arrangement:
    """Fills in the shapes, sizes and poses of a batch of scenes."""

    def __init__(self, world: World, scenes: Scene, draws: Draws, tally: Tally) -> None:
        self._world, self._scenes, self._draws, self._tally = world, scenes, draws, tally
        n, parts = scenes.shape.shape
        self._links = np.tile(world.world_from_link(world.limits.mean(axis=0)), (n, world.spec.robot.steps, 1, 1, 1))
        self._box = np.tile(np.eye(4), (n, parts, 1, 1))
        self._half = np.zeros((n, parts, 3))
        self._solid = np.zeros((n, parts), bool)

    def run(self) -> np.ndarray:
        """Returns the rows for which every constraint could be met."""
        world, scenes, tally = self._world, self._scenes, self._tally
        fixtures = functools.partial(draw_fixtures, world, scenes, self._draws.under("room"))
        rows = redraw(np.arange(len(scenes)), TRIES, "room", tally, fixtures)
        if "mount" in scenes.names:
            mount = scenes.part("mount")
            self._box[:, mount], self._half[:, mount] = (
                scenes.world_from_part[:, 0, mount],
                scenes.scale[:, mount] / 2,
            )
            self._solid[:, mount] = True
        slots = list(world.slots)
        target = slots.pop(0) if world.spec.labels.target.startswith("object") else None
        follows_tool = target is not None and target.thing.place.around == "tool"
        if target and not follows_tool:
            rows = self._place(target, rows, world.collider.fixed)
        carried = (target, draw_resting(world, target, self._own(target))) if target and follows_tool else None
        rows = redraw(rows, TRIES, "arm", tally, functools.partial(self._pose_arm, target, carried))
        if target and world.spec.robot.pose == "three_steps":
            rows = redraw(rows, TRIES, "arm above the object", tally, functools.partial(self._approach, target))
        for slot in slots:
            rows = self._place(slot, rows, world.links)
        return rows

    def _own(self, slot: Slot) -> Draws:
        return self._draws.under(f"thing {self._world.parts[slot.part].name}")

    def _pose_arm(self, target: Slot | None, carried: tuple[Slot, Resting] | None, tried: Candidates) -> None:
        world, scenes = self._world, self._scenes
        pose = poses.point_down if world.spec.robot.pose == "tool_down" else poses.pose_at_random
        joints = pose(world, scenes, self._draws[tried.rows].under(f"arm {tried.attempt}"), tried)
        self._hold(tried.rows, joints)
        if carried:
            self._try_place(*carried, world.links, False, tried)
        elif target:
            self._clear_of_robot(target, world.collider.moving, tried)

    def _approach(self, target: Slot, tried: Candidates) -> None:
        """The second and the third step: the tool down above the target, and then turned."""
        world, scenes = self._world, self._scenes
        draws, centre = self._draws[tried.rows].under(f"approach {tried.attempt}"), self._box[tried.rows, target.part]
        joints = poses.point_beside(world, scenes, draws, tried, centre[:, :3, 3])
        self._hold(tried.rows, joints, 1)
        joints = poses.turn_tool(world, scenes, joints, tried)
        self._hold(tried.rows, joints, 2)
        self._clear_of_robot(target, world.collider.moving, tried)

    def _hold(self, rows: np.ndarray, joints: np.ndarray, step: int = 0) -> None:
        """Put the arm in a pose, from `step` on."""
        world, scenes = self._world, self._scenes
        view, links = step * world.spec.camera.count, world.world_from_link(joints)
        scenes.joints[rows, view:], self._links[rows, step:] = joints[:, None], links[:, None]
        scenes.world_from_part[rows, view:, : len(world.links)] = links[:, None, world.links]

    def _place(self, slot: Slot, rows: np.ndarray, links: list[int]) -> np.ndarray:
        """Returns the rows that can go on, which for a distractor is all of them."""
        world, part = self._world, self._world.parts[slot.part]
        counts = np.round(self._draws[rows].under(f"count {part.group}").get(slot.thing, "count"))
        wanted = rows[counts > slot.copy]
        draw = functools.partial(self._try_place, slot, draw_resting(world, slot, self._own(slot)), links, True)
        tries = TRIES if slot.labelled else _DISTRACTOR_TRIES
        failed = np.setdiff1d(wanted, redraw(wanted, tries, part.group, self._tally, draw, needed=slot.labelled))
        self._scenes.shape[failed, slot.part], self._solid[failed, slot.part] = -1, False
        return np.setdiff1d(rows, failed) if slot.labelled else rows

    def _try_place(self, slot: Slot, resting: Resting, links: list[int], moves: bool, tried: Candidates) -> None:
        """Unless it `moves`, the thing keeps its place relative to the tool from one attempt to the next."""
        world, scenes, part, rows = self._world, self._scenes, slot.part, tried.rows
        own, resting = self._own(slot), resting[rows]
        varied = own.under(tried.attempt if moves else 0)
        stand = draw_stand(slot, resting, own[rows], varied[rows], self._links[rows, -1, -1])
        scenes.shape[rows, part], scenes.scale[rows, part] = resting.shape, resting.scale
        scenes.world_from_part[rows, :, part] = (stand @ resting.stand_from_part)[:, None]
        box, half = stand @ resting.stand_from_box, resting.half_size
        self._box[rows, part], self._half[rows, part], self._solid[rows, part] = box, half, resting.solid

        name = world.parts[part].group
        corners = apply(box, box_corners(np.stack([-half, half], axis=1)))
        tried.reject(~on_support(scenes, rows, corners), f"{name} is beyond the edge of the floor or table")
        self._clear_of_things(slot, tried)
        self._clear_of_robot(slot, links, tried)
        if slot.thing.place.reachable:
            above = stand[np.isin(rows, tried.rows), :3, 3]
            poses.point_down(world, scenes, varied[tried.rows], tried, above)

    def _clear_of_things(self, slot: Slot, tried: Candidates) -> None:
        solid = self._solid[tried.rows]
        solid = solid & solid[:, slot.part, None]
        solid[:, slot.part] = False
        row, part = np.nonzero(solid)
        own, other = (tried.rows[row], slot.part), (tried.rows[row], part)
        hit = overlap(self._box[own], self._half[own], self._box[other], self._half[other])
        name = self._world.parts[slot.part].group
        tried.reject(np.isin(np.arange(len(solid)), row[hit]), f"{name} goes through another thing")

    def _clear_of_robot(self, slot: Slot, links: list[int], tried: Candidates) -> None:
        hit = self._solid[tried.rows, slot.part]
        if len(rows := tried.rows[hit]):
            box, half = self._box[rows, slot.part], self._half[rows, slot.part]
            steps = self._links[rows].swapaxes(0, 1)
            hit[hit] = np.any([self._world.collider.touches_box(step, links, box, half) for step in steps], axis=0)
        tried.reject(hit, f"the robot goes through {self._world.parts[slot.part].group}")
