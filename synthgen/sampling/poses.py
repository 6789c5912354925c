"""Draws the robot's joints: at random, from a recording, or so that the tool points down.

Each public function rejects the candidates that have no valid pose, and returns (n, J) joints for the n that stay.
"""

import warnings
from dataclasses import replace

import numpy as np

from synthgen.bodies import ik
from synthgen.bodies.link_points import joints_above
from synthgen.geometry.transforms import Z, heading, invert, rigid_transform, rotate, rotation_about, stack_components
from synthgen.sampling.arm_checks import (
    SELF_CONTACT,
    CollisionCheck,
    checks_on_bare_support,
    collision_checks,
    reject_collisions,
)
from synthgen.sampling.draws import Draws
from synthgen.sampling.on_scenery import draw_tip_place
from synthgen.sampling.rejection import Candidates, Tally
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import Pointing, World
from synthgen.spec.layout import ToolDown
from synthgen.spec.values import constant

_IK_STARTS = 8  # Initial guesses for each goal. A goal is given up only after all, so hard places are not left out.
_IK_ROUNDS = (slice(0, 1), slice(1, 3), slice(3, _IK_STARTS))  # A goal that one round solves skips the later guesses.
_TRIAL_GOALS = 100
_MIN_REACHED_SHARE = 0.04  # Of those goals. With fewer, the tries of a scene would often be spent in vain.
_USUAL_REACH = 0.5  # Arm lengths, as in the shipped presets.
_USUAL_HEIGHT = 0.15
_TRIES_AT_OWN_ROW = 10  # With a recording in order. A scene whose row fails these takes another, at random.
_UNREACHABLE = "the tool cannot point down there within the joint limits (robot.tool_down)"


def find_pointing(world: World) -> Pointing:
    """Try pointing the tool down over the support, and return how the arm can.

    The usual place for an arm of its length is tried as well as the spec's, so that a mistake in the spec is not taken
    for a limit of the arm.
    """
    own = world.spec.robot.tool_down
    length = world.arm.length
    usual = ToolDown(reach_m=constant(_USUAL_REACH * length), height_mm=constant(1000 * _USUAL_HEIGHT * length))
    rows = np.arange(_TRIAL_GOALS)
    draws = Draws.of(0, rows, world.robot_size)
    ways: tuple[Pointing, ...] = ("any_heading", "own_heading")
    for pointing in ways:
        trial_world = replace(world, pointing=pointing)
        for tool_down in (own, usual):
            candidates = Candidates(rows, 0, "arm", Tally())
            _point_down(trial_world, tool_down, checks_on_bare_support(world), draws, candidates)
            if len(candidates) >= _MIN_REACHED_SHARE * _TRIAL_GOALS:
                return pointing
    return "never"


def draw_random_pose(world: World, scenes: Scene, draws: Draws, candidates: Candidates) -> np.ndarray:
    """Draw every joint independently."""
    joints = _with_fingers(world, _draw_joints(world, draws), scenes.joints[candidates.rows, 0])
    return reject_collisions(world, collision_checks(world, scenes), joints, candidates)


def draw_recorded_pose(world: World, scenes: Scene, draws: Draws, candidates: Candidates) -> np.ndarray:
    """Take a row of the recording, and draw the joints that it lacks."""
    spec = world.spec.robot.recording
    recording = world.recording
    assert spec
    assert recording
    row_count = len(recording.values)
    chosen = draws.integer("recorded row", row_count)
    if spec.order == "sequential" and candidates.attempt < _TRIES_AT_OWN_ROW:
        chosen = scenes.index[candidates.rows] % row_count
    count = len(recording.joints)
    slides = np.array([world.arm.body.joints[joint].slides for joint in recording.joints])
    noise = np.where(slides, draws.get(spec, "noise_mm", count), draws.get(spec, "noise_deg", count))
    return _try_recorded_values(world, scenes, draws, candidates, recording.values[chosen] + noise)


def warn_of_blocked_recording(world: World, scenes: Scene, draws: Draws, rows: np.ndarray) -> None:
    """Try poses from all over the recording in these scenes, and warn if some cannot be used."""
    assert world.recording
    values = world.recording.values
    tally = Tally(is_pilot=True)
    tally.drawn["recording"] = len(rows)
    candidates = Candidates(rows, 0, "recording", tally)
    tried = np.linspace(0, len(values) - 1, len(rows)).round().astype(int)
    _try_recorded_values(world, scenes, draws[rows], candidates, values[tried])
    if 0 < len(candidates) < len(rows):
        message = "Some rows of robot.recording do not fit the scene, and other rows take their place."
        warnings.warn(f"{message} {tally.explain('recording')}", stacklevel=2)


def _try_recorded_values(
    world: World, scenes: Scene, draws: Draws, candidates: Candidates, values: np.ndarray
) -> np.ndarray:
    spec = world.spec.robot.recording
    assert spec
    assert world.recording
    recorded = world.recording.joints
    joints = _draw_joints(world, draws)
    joints[:, recorded] = np.clip(values, *world.arm.body.limits[:, recorded])
    joints = _with_fingers(world, joints, scenes.joints[candidates.rows, 0])
    # The real arm was in this pose, so its links are clear of one another, however near they come.
    has_noise = any(spec.noise_deg.support + spec.noise_mm.support)
    is_real = not has_noise and joints_above(world.arm.body, world.arm.tip) <= set(recorded)
    checks = [check for check in collision_checks(world, scenes) if not (is_real and check.reason == SELF_CONTACT)]
    return reject_collisions(world, checks, joints, candidates)


def _with_fingers(world: World, joints: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Overwrite the fingers among (..., J) joints with those of `source`, if the spec moves them together."""
    if world.gripper:
        joints[..., world.gripper.fingers.joints] = source[..., world.gripper.fingers.joints]
    return joints


def draw_tool_down_pose(
    world: World, scenes: Scene, draws: Draws, candidates: Candidates, above: np.ndarray | None = None
) -> np.ndarray:
    """Point the tool straight down, at a drawn height and heading, `above` (n, 3) points or else at a drawn place."""
    if above is None:
        above = draw_tip_place(world, scenes, candidates.rows, draws)
    checks = collision_checks(world, scenes)
    fingers = scenes.joints[candidates.rows, 0]
    return _point_down(world, world.spec.robot.tool_down, checks, draws, candidates, above, fingers)


def _point_down(
    world: World,
    spec: ToolDown,
    checks: list[CollisionCheck],
    draws: Draws,
    candidates: Candidates,
    above: np.ndarray | None = None,
    fingers: np.ndarray | None = None,
) -> np.ndarray:
    on_surface = draws.in_disc("tip", draws.get(spec, "reach_m")) if above is None else above
    tip_position = on_surface + Z * draws.get(spec, "height_mm")[:, None]
    world_from_goal = ik.pointing_down(tip_position, draws.get(spec, "heading_deg"))
    starts = _draw_ik_starts(world, draws, world_from_goal)
    if fingers is not None:
        starts = _with_fingers(world, starts, fingers[:, None])

    base_from_goal = invert(world.world_from_base) @ world_from_goal
    joints, progress = _solve_without_collisions(world, candidates, base_from_goal, starts, checks)
    reasons = [_explain_unreachable(world)] + [check.reason for check in checks]
    for hurdle, reason in enumerate(reasons):
        kept = candidates.reject(progress == hurdle, reason)
        progress = progress[kept]
        joints = joints[kept]
    return joints


def draw_tool_down_near(
    world: World, scenes: Scene, draws: Draws, candidates: Candidates, points: np.ndarray
) -> np.ndarray:
    """Point the tool down so that (n, 3) points on a surface lie at a drawn horizontal offset from the tip."""
    spec = world.spec.robot.tool_down
    world_from_heading = rigid_transform(rotation_about(Z, draws.get(spec, "heading_deg")))
    along, across = draws.get(spec, "offset_mm", 2).T
    offset = rotate(world_from_heading, stack_components(along, across, 0.0)[:, None])[:, 0]
    return draw_tool_down_pose(world, scenes, draws, candidates, above=points - offset)


def turn_tool(world: World, scenes: Scene, joints: np.ndarray, candidates: Candidates) -> np.ndarray:
    """From joints that point the tool down, find those that add 90 degrees to its heading."""
    world_from_tip = world.world_from_link(joints)[:, -1]
    world_from_goal = ik.pointing_down(world_from_tip[:, :3, 3], heading(world_from_tip) + np.pi / 2)
    turned, converged = _solve_ik(world, invert(world.world_from_base) @ world_from_goal, joints)
    converged &= world.pointing != "own_heading"
    candidates.reject(~converged, "the tool cannot turn by 90 degrees there")
    return reject_collisions(world, collision_checks(world, scenes), turned[converged], candidates)


def _explain_unreachable(world: World) -> str:
    if world.pointing != "never":
        return _UNREACHABLE
    joint_count = len(joints_above(world.arm.body, world.arm.tip))
    return (
        f"{_UNREACHABLE}. With its {joint_count} joint(s), this arm can do so hardly anywhere near the support, so it "
        "suits only presets with random poses, such as coarse"
    )


def _draw_joints(world: World, draws: Draws) -> np.ndarray:
    """Draw (n, J) joints, uniformly within their limits except where the spec gives a distribution."""
    lower, upper = world.limits
    joints = lower + draws.uniform("joints", len(lower)) * (upper - lower)
    for distributions, unit in ((world.spec.robot.joints_deg, np.pi / 180), (world.spec.robot.joints_mm, 1e-3)):
        for column, joint in enumerate(world.arm.body.joints):
            if joint.name in distributions:
                values = draws.number(joint.name, distributions[joint.name]) * unit
                joints[:, column] = np.clip(values, lower[column], upper[column])
    return joints


def _draw_ik_starts(world: World, draws: Draws, world_from_goal: np.ndarray) -> np.ndarray:
    """Return (n, _IK_STARTS, J) initial guesses whose tips are near the goals, in random order.

    The joints that do not move the tip, such as a gripper's, are drawn at random.
    """
    body = world.arm.body
    order = np.argsort(draws.uniform("start", _IK_STARTS), axis=1)
    starts = np.take_along_axis(world.starts.near(world_from_goal, _IK_STARTS), order[..., None], axis=1)
    chain_joints = [body.links[link].joint for link in body.chain(world.arm.tip)]
    is_in_tip_chain = np.isin(np.arange(len(body.joints)), chain_joints)
    return np.where(is_in_tip_chain, starts, _draw_joints(world, draws)[:, None])


def _solve_ik(world: World, base_from_goal: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    arm = world.arm
    free_heading = world.pointing == "own_heading"
    return ik.solve(arm.body, arm.tip, base_from_goal, starts, world.limits, arm.length, free_heading)


def _solve_without_collisions(
    world: World, candidates: Candidates, base_from_goal: np.ndarray, starts: np.ndarray, checks: list[CollisionCheck]
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for each goal from one start after another, until a solution passes all the checks.

    Returns the (n, J) joints, and the (n,) number of hurdles that each goal's best start cleared. The first hurdle is
    to converge, and the others are the checks. The joints are valid only where all were cleared.
    """
    all_cleared = 1 + len(checks)
    progress = np.zeros(len(base_from_goal), int)
    joints = np.zeros_like(starts[:, 0])
    for guesses in _IK_ROUNDS:
        unsolved = np.flatnonzero(progress < all_cleared)
        if not len(unsolved):
            break
        goals = np.repeat(unsolved, guesses.stop - guesses.start)  # The goal that each solution belongs to.
        round_starts = starts[unsolved, guesses].reshape(len(goals), -1)
        solutions, converged = _solve_ik(world, base_from_goal[goals], round_starts)
        solutions = solutions[converged]
        goals = goals[converged]
        world_from_link = world.world_from_link(solutions)
        for cleared, check in enumerate(checks, 1):
            progress[goals] = np.maximum(progress[goals], cleared)
            is_free = ~check.collides(candidates.rows[goals], world_from_link, candidates)
            solutions = solutions[is_free]
            goals = goals[is_free]
            world_from_link = world_from_link[is_free]
        solved, first_solution = np.unique(goals, return_index=True)
        progress[solved] = all_cleared
        joints[solved] = solutions[first_solution]
    return joints, progress
