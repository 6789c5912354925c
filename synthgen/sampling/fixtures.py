"""Draws the fixtures: the room, the table, the mount and the cell. Also tests whether points lie on or within them."""

import numpy as np

from synthgen.geometry.transforms import (
    X,
    Z,
    box_corners,
    invert,
    rigid_transform,
    rotation_about,
    stack_components,
    transform_points,
)
from synthgen.sampling.cell import draw_cell_pose
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import SUPPORT, Scene
from synthgen.sampling.world import World

# The slab that a wall-mounted robot hangs from. Its size follows the arm's length, so that it looks like a wall.
_WALL_THICKNESS = 0.08  # Metres.
_WALL_WIDTH = 1.2  # Arm lengths.
_WALL_ABOVE_BASE = 0.5  # Arm lengths.
_PEDESTAL_MARGIN = 0.02  # Metres by which a pedestal is wider than the base, so that a rim shows.
_MIN_BASE_HALF_WIDTH = 0.02  # Metres. A robot without a fixed mesh still needs something to stand on.


def draw_fixtures(world: World, scenes: Scene, draws: Draws, candidates: Candidates) -> None:
    """Write the fixtures' poses and sizes into the candidates' scenes, and reject any that the robot does not fit."""
    rows = candidates.rows
    draws = draws[rows].fork(candidates.attempt)
    base = world.spec.robot.base
    room = world.spec.scene.room
    table = world.spec.scene.table
    mount = world.spec.scene.robot.mount

    def put(part: int, world_from_part: np.ndarray, scale: np.ndarray) -> None:
        scenes.world_from_part[rows, :, part] = world_from_part[..., None, :, :]
        scenes.scale[rows, part] = scale

    # The world frame stays with the robot, so it is the room that moves.
    support_height = draws.get(table, "height_m") if table else np.zeros(len(rows))
    base_in_room = stack_components(draws.get(base, "x_m"), draws.get(base, "y_m"), support_height)
    world_from_room = invert(rigid_transform(rotation_about(Z, draws.get(base, "heading_deg")), base_in_room))
    room_side = draws.get(room, "size_m")
    room_height = draws.get(room, "height_m")
    put(scenes.part("floor"), world_from_room, stack_components(room_side, room_side, 1.0))
    put(scenes.part("walls"), world_from_room, stack_components(room_side, room_side, room_height))
    if mount.is_drawn:
        put(scenes.part("mount"), *_mount_box(world))
    for name in world.spec.scene.cell:
        put(scenes.part(name), draw_cell_pose(world, name, draws), np.ones(3))
    if table:
        table_centre = stack_components(draws.get(table, "x_m"), draws.get(table, "y_m"), 0.0)
        world_from_table = rigid_transform(rotation_about(Z, draws.get(table, "heading_deg")), table_centre)
        table_size = stack_components(draws.get(table, "length_m"), draws.get(table, "width_m"), support_height)
        put(scenes.part("table"), world_from_table, table_size)
        put(SUPPORT, world_from_table, table_size)

    reaches_wall = np.abs(base_in_room[:, :2]).max(axis=1) + world.arm.length > room_side / 2
    reaches_ceiling = support_height + mount.height_m + world.arm.length > room_height
    candidates.reject(
        reaches_wall | reaches_ceiling, "the arm could reach a wall or the ceiling (robot.base, scene.room)"
    )
    if table and world.spec.scene.has_robot and mount.kind in ("floor", "pedestal"):
        base_corners = np.broadcast_to(box_corners(_base_bounds(world)), (len(candidates), 8, 3))
        is_on_table = is_over_support(scenes, candidates.rows, base_corners)
        candidates.reject(~is_on_table, "the robot's base is off the table (scene.table)")


def is_over_support(scenes: Scene, rows: np.ndarray, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Return (n,): whether all of a row's (n, k, 3) points lie over the support, `margin` metres from its edges."""
    support_from_world = invert(scenes.world_from_part[rows, 0, SUPPORT])
    offsets = np.abs(transform_points(support_from_world, points)[..., :2])
    half_size = scenes.scale[rows, SUPPORT][:, None, :2] / 2
    return (offsets + margin <= half_size).all(axis=(1, 2))


def is_in_room(scenes: Scene, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return (n,): whether (n, 3) points lie within the walls and above the support's plane."""
    walls = scenes.part("walls")
    room_from_world = invert(scenes.world_from_part[rows, 0, walls])
    # Before it is scaled, the room is a unit cube that stands on its origin.
    in_unit_cube = transform_points(room_from_world, points[:, None])[:, 0] / scenes.scale[rows, walls]
    return (np.abs(in_unit_cube - Z / 2) < 0.5).all(axis=1) & (points[:, 2] > 0)


def _base_bounds(world: World) -> np.ndarray:
    """Return the (2, 3) bounds, in the world, of the links that never move."""
    world_from_link = world.world_from_link(world.limits.mean(axis=0))
    point_sets = []
    for part in world.parts:
        if part.link in world.collider.fixed:
            point_sets.append(transform_points(world_from_link[part.link], world.shapes[part.shape].hull))
    is_arm = world.spec.scene.robot.kind == "arm"
    # The foot is the origin of an arm's first fixed link that has a mesh. An object's origin may be anywhere.
    foot = world_from_link[world.arm.foot, :3, 3] if is_arm else np.zeros(3)
    half_diagonal = np.array([_MIN_BASE_HALF_WIDTH, _MIN_BASE_HALF_WIDTH, 0])
    points = np.vstack([*point_sets, foot - half_diagonal, foot + half_diagonal])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _mount_box(world: World) -> tuple[np.ndarray, np.ndarray]:
    """Return the (4, 4) pose and the (3,) size of the wall or the pedestal that the robot is fixed to."""
    mount = world.spec.scene.robot.mount
    if mount.kind == "wall":
        width = _WALL_WIDTH * world.arm.length
        height = mount.height_m + _WALL_ABOVE_BASE * world.arm.length
        size = np.array([_WALL_THICKNESS, width, height])
        centre = (Z - X) * size / 2  # It stands on the support, behind the base.
    else:
        low, high = _base_bounds(world)
        size = np.append((high - low)[:2] + _PEDESTAL_MARGIN, mount.height_m)
        centre = np.append((low + high)[:2], mount.height_m) / 2
    return rigid_transform(None, centre), size
