"""Reads and checks the meshes of a user's cell, and draws their poses."""

import warnings

import numpy as np

from synthgen.bodies import primitives
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.sources import recording_sources
from synthgen.geometry.transforms import Z, rigid_transform, rotation_from_rpy, stack_components, transform_points
from synthgen.sampling.draws import Draws
from synthgen.sampling.mesh_sizes import read_object_mesh
from synthgen.sampling.world import World
from synthgen.spec.cell import CellMesh
from synthgen.spec.model import Spec
from synthgen.spec.values import Number

_MAX_SIZE = 20.0  # Metres. A larger mesh is taken for one in the wrong unit.
_MAX_UNNOTICED_DEPTH = 1e-4  # Metres below the support.


def read_cell_mesh(spec: Spec, name: str, digests: dict[str, str]) -> tuple[Mesh, ...]:
    """Return one of the cell's meshes in metres, and add the digests of its files to `digests`."""
    entry = spec.scene.cell[name]
    if entry.size_mm is not None:
        stretch = np.diag([*np.array(entry.size_mm) / 1000, 1.0])
        return (primitives.solid("box").moved(stretch @ rigid_transform(None, Z / 2)),)
    key = f"scene.cell.{name}"
    with recording_sources(key, digests):
        return read_object_mesh(spec, key, entry.shape, entry.unit, max_size=_MAX_SIZE)


def draw_cell_pose(world: World, name: str, draws: Draws) -> np.ndarray:
    """Draw the (n, 4, 4) `world_from_part` of one of the cell's meshes."""
    entry = world.spec.scene.cell[name]
    draws = draws.fork(f"cell {name}")
    position = stack_components(*(draws.get(entry, key) for key in ("x_mm", "y_mm", "z_mm")))
    angles = stack_components(*(draws.get(entry, key) for key in ("roll_deg", "pitch_deg", "yaw_deg")))
    return _world_from_part(world, entry, position, angles)


def usual_cell_pose(world: World, name: str) -> np.ndarray:
    """Return the (4, 4) `world_from_part` of one of the cell's meshes, with each number at its median."""
    entry = world.spec.scene.cell[name]

    def medians(*numbers: Number) -> np.ndarray:
        return np.array([number.quantile(np.array(0.5)) * world.size_factor(number) for number in numbers])

    position = medians(entry.x_mm, entry.y_mm, entry.z_mm) / 1000
    angles = np.radians(medians(entry.roll_deg, entry.pitch_deg, entry.yaw_deg))
    return _world_from_part(world, entry, position, angles)


def _world_from_part(world: World, entry: CellMesh, position: np.ndarray, angles: np.ndarray) -> np.ndarray:
    frame_from_part = rigid_transform(rotation_from_rpy(angles), position)
    return world.world_from_base @ frame_from_part if entry.frame == "base" else frame_from_part


def check_cell(world: World) -> None:
    """Refuse a mesh that lies wholly below the support, and warn of one that lies mostly there."""
    for name in world.spec.scene.cell:
        hull = world.shapes[world.parts[world.scenery_parts[name]].shape].hull
        heights = transform_points(usual_cell_pose(world, name), hull)[:, 2]
        depth = -heights.min()
        if depth <= max(heights.max(), _MAX_UNNOTICED_DEPTH):
            continue
        problem = (
            f"it reaches {1000 * depth:.0f} mm below the floor or table, which hides that part. Raise it with z_mm."
        )
        if world.spec.scene.has_robot:
            height = depth + world.spec.scene.robot.mount.height_m
            problem += f" If the robot stands on it, set scene.robot.mount: {{kind: cell, height_m: {height:.4g}}}."
        error = world.spec.error(f"scene.cell.{name}", problem)
        if heights.max() <= _MAX_UNNOTICED_DEPTH:
            raise error
        warnings.warn(str(error), stacklevel=2)
