"""Draws the room, the table and the robot's mount."""

import numpy as np

from synthgen.geometry.transforms import X, Z, apply, box_corners, invert, rigid, rotation_about, vectors
from synthgen.sampling.draws import Draws
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_WALL_THICKNESS = 0.08


def draw_fixtures(world: World, scenes: Scene, draws: Draws, tried: Candidates) -> None:
    rows, draws = tried.rows, draws[tried.rows].under(tried.attempt)
    stage, base = world.spec.scene, world.spec.robot.base

    def put(part: int, pose: np.ndarray, scale: np.ndarray) -> None:
        scenes.world_from_part[rows, :, part] = pose[..., None, :, :]
        scenes.scale[rows, part] = scale

    raised = draws.get(stage.table, "height_m") if stage.table else np.zeros(len(rows))
    position = vectors(draws.get(base, "x_m"), draws.get(base, "y_m"), raised)
    world_from_room = invert(rigid(rotation_about(Z, draws.get(base, "heading_deg")), position))
    side, height = draws.get(stage.room, "size_m"), draws.get(stage.room, "height_m")
    put(scenes.part("floor"), world_from_room, vectors(side, side, 1.0))
    put(scenes.part("walls"), world_from_room, vectors(side, side, height))
    if stage.robot.mount.kind != "floor":
        put(scenes.part("mount"), *_mount(world))
    if table := stage.table:
        middle = vectors(draws.get(table, "x_m"), draws.get(table, "y_m"), 0.0)
        world_from_table = rigid(rotation_about(Z, draws.get(table, "heading_deg")), middle)
        size = vectors(draws.get(table, "length_m"), draws.get(table, "width_m"), raised)
        put(scenes.part("table"), world_from_table, size)
        put(-1, world_from_table, size)
    reach = world.arm.length
    cramped = (np.abs(position[:, :2]).max(axis=1) + reach > side / 2) | (
        raised + stage.robot.mount.height_m + reach > height
    )
    tried.reject(cramped, "the arm could reach a wall or the ceiling (robot.base, scene.room)")
    if stage.table and stage.robot.mount.kind != "wall":
        foot = np.broadcast_to(box_corners(_base_bounds(world)), (len(tried.rows), 8, 3))
        tried.reject(~on_support(scenes, tried.rows, foot), "the robot's base is off the table (scene.table)")


def on_support(scenes: Scene, rows: np.ndarray, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Whether all of each row's (k, 3) points lie above the floor or the table, `margin` metres from its edges."""
    local = apply(invert(scenes.world_from_part[rows, 0, -1]), points)
    return (np.abs(local[..., :2]) + margin <= scenes.scale[rows, -1][:, None, :2] / 2).all(axis=(1, 2))


def in_room(scenes: Scene, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether (n, 3) points lie within the walls and above the support's plane."""
    walls = scenes.part("walls")
    local = apply(invert(scenes.world_from_part[rows, 0, walls]), points[:, None])[:, 0] / scenes.scale[rows, walls]
    return (np.abs(local - Z / 2) < 0.5).all(axis=1) & (points[:, 2] > 0)


def _base_bounds(world: World) -> np.ndarray:
    """(2, 3), in the world, of the links that never move."""
    poses = world.world_from_link(world.limits.mean(axis=0))
    fixed = [apply(poses[p.link], world.shapes[p.shape].hull) for p in world.parts if p.link in world.collider.fixed]
    foot = poses[world.arm.foot, :3, 3] * (world.spec.scene.robot.kind == "arm")  # an object's origin may be anywhere
    points = np.vstack([*fixed, foot + [[-0.02, -0.02, 0], [0.02, 0.02, 0]]])
    return np.array([points.min(axis=0), points.max(axis=0)])


def _mount(world: World) -> tuple[np.ndarray, np.ndarray]:
    """The pose and size of the box that the robot is fixed to."""
    mount = world.spec.scene.robot.mount
    if mount.kind == "wall":
        size = np.array([_WALL_THICKNESS, 1.2 * world.arm.length, mount.height_m + 0.5 * world.arm.length])
        return rigid(None, (Z - X) * size / 2), size
    low, high = _base_bounds(world)
    size = np.append((high - low)[:2] + 0.02, mount.height_m)
    return rigid(None, np.append((low + high)[:2], mount.height_m) / 2), size
