"""Draws the robot's joints: at random, or so that the tool points down."""

from collections.abc import Callable, Iterator

import numpy as np

from synthgen.bodies import ik
from synthgen.geometry.transforms import Z, heading, invert, rigid, rotate, rotation_about, vectors
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_STARTS = 8
_RESTS = 1e-5  # metres by which rounding may put a wheel that stands on the support into it
_UNREACHED = "the tool cannot point down there within the joint limits (robot.tool_down)"


def random_joints(world: World, draws: Draws) -> np.ndarray:
    """(n, J), uniform within the limits except where the spec says otherwise."""
    lower, upper = world.limits
    joints = lower + draws.uniform("joints", len(lower)) * (upper - lower)
    for given, unit in ((world.spec.robot.joints_deg, np.pi / 180), (world.spec.robot.joints_mm, 1e-3)):
        for j, joint in enumerate(world.arm.body.joints):
            if joint.name in given:
                joints[:, j] = np.clip(draws.number(joint.name, given[joint.name]) * unit, lower[j], upper[j])
    return joints


def faults(world: World, scenes: Scene) -> Iterator[tuple[str, Callable[[np.ndarray, np.ndarray], np.ndarray]]]:
    """What can be wrong with an arm's pose: a reason, and a test on (rows, world_from_link)."""
    collider = world.collider
    yield (
        "a link goes through the floor or the table",
        lambda _, poses: collider.lowest(poses, collider.moving) < -_RESTS,
    )
    yield "a link goes through another link", lambda _, poses: collider.touches_itself(poses)
    if "mount" in scenes.names:
        mount = scenes.part("mount")
        # The first moving link turns just above the mount, well within the test's margin.
        links = [link for link in collider.moving if world.arm.body.head(world.arm.body.links[link].parent) != 0]

        def hits_mount(rows: np.ndarray, poses: np.ndarray) -> np.ndarray:
            box = scenes.world_from_part[rows, 0, mount]
            return collider.touches_box(poses, links, box, scenes.scale[rows, mount] / 2)

        yield "a link goes through the pedestal or the wall (scene.robot.mount)", hits_mount


def pose_at_random(world: World, scenes: Scene, draws: Draws, tried: Candidates) -> np.ndarray:
    """Joints for the candidates that stay."""
    return _faultless(world, scenes, random_joints(world, draws), tried)


def _faultless(world: World, scenes: Scene, joints: np.ndarray, tried: Candidates) -> np.ndarray:
    poses = world.world_from_link(joints)
    for why, test in faults(world, scenes):
        kept = tried.reject(test(tried.rows, poses), why)
        joints, poses = joints[kept], poses[kept]
    return joints


def point_beside(world: World, scenes: Scene, draws: Draws, tried: Candidates, points: np.ndarray) -> np.ndarray:
    """As `point_down`, with the (n, 3) points at a drawn offset from the tip."""
    spec = world.spec.robot.tool_down
    turn = rigid(rotation_about(Z, draws.get(spec, "heading_deg")))
    offset = vectors(*draws.get(spec, "offset_mm", 2).T, 0.0)
    return point_down(world, scenes, draws, tried, points - rotate(turn, offset[:, None])[:, 0])


def turn_tool(world: World, scenes: Scene, joints: np.ndarray, tried: Candidates) -> np.ndarray:
    """From joints that point the tool down, those that add 90 degrees to its heading, for the candidates that stay."""
    tip = world.world_from_link(joints)[:, -1]
    goals = invert(world.world_from_base) @ ik.pointing_down(tip[:, :3, 3], heading(tip) + np.pi / 2)
    turned, good = ik.solve(world.arm.body, world.arm.tip, goals, joints, world.limits, world.arm.length)
    tried.reject(~good, "the tool cannot turn by 90 degrees there")
    return _faultless(world, scenes, turned[good], tried)


def point_down(
    world: World, scenes: Scene, draws: Draws, tried: Candidates, above: np.ndarray | None = None
) -> np.ndarray:
    """Joints that point the tool down above (n, 3) points, or at a drawn place, for the candidates that stay.

    A goal is given up only after several starts, so that hard places are as common as easy ones.
    """
    spec, body = world.spec.robot.tool_down, world.arm.body
    place = draws.in_disc("tip", draws.get(spec, "reach_m")) if above is None else above * [1, 1, 0]
    goals = ik.pointing_down(place + Z * draws.get(spec, "height_mm")[:, None], draws.get(spec, "heading_deg"))
    order = np.argsort(draws.uniform("start", _STARTS), axis=1)
    starts = np.take_along_axis(world.starts.near(goals, _STARTS), order[..., None], axis=1)
    joints = random_joints(world, draws)
    in_chain = np.isin(np.arange(len(body.joints)), [body.links[i].joint for i in body.chain(world.arm.tip)])
    starts = np.where(in_chain, starts, joints[:, None])
    goals = invert(world.world_from_base) @ goals
    tests = list(faults(world, scenes))
    passed = np.zeros(len(goals), int)  # the most checks that any start has passed
    for first, last in ((0, 1), (1, 3), (3, _STARTS)):
        todo = np.flatnonzero(passed <= len(tests))
        if not len(todo):
            break
        owner = np.repeat(todo, last - first)
        begin = starts[todo, first:last].reshape(len(owner), -1)
        found, good = ik.solve(body, world.arm.tip, goals[owner], begin, world.limits, world.arm.length)
        found, owner = found[good], owner[good]
        poses = world.world_from_link(found)
        for count, (_, test) in enumerate(tests, 1):
            passed[owner] = np.maximum(passed[owner], count)
            good = ~test(tried.rows[owner], poses)
            found, owner, poses = found[good], owner[good], poses[good]
        owner, earliest = np.unique(owner, return_index=True)
        passed[owner], joints[owner] = len(tests) + 1, found[earliest]
    for count, why in enumerate([_UNREACHED, *(why for why, _ in tests)]):
        kept = tried.reject(passed == count, why)
        passed, joints = passed[kept], joints[kept]
    return joints
