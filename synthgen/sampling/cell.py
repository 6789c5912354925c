"""Reads the meshes of a user's cell, and draws their poses."""

import numpy as np

from synthgen.bodies import primitives
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.sources import recording_sources
from synthgen.geometry.transforms import Z, rigid_transform, rotation_from_rpy, stack_components
from synthgen.sampling.draws import Draws
from synthgen.sampling.mesh_sizes import read_object_mesh
from synthgen.sampling.world import World
from synthgen.spec.model import Spec


def read_cell_mesh(spec: Spec, name: str, digests: dict[str, str]) -> tuple[Mesh, ...]:
    """Return one of the cell's meshes in metres, and add the digests of its files to `digests`."""
    entry = spec.scene.cell[name]
    if entry.size_mm is not None:
        stretch = np.diag([*np.array(entry.size_mm) / 1000, 1.0])
        return (primitives.solid("box").moved(stretch @ rigid_transform(None, Z / 2)),)
    key = f"scene.cell.{name}"
    with recording_sources(key, digests):
        return read_object_mesh(spec, key, entry.shape, entry.unit)


def draw_cell_pose(world: World, name: str, draws: Draws) -> np.ndarray:
    """Draw the (n, 4, 4) `world_from_part` of one of the cell's meshes."""
    entry = world.spec.scene.cell[name]
    draws = draws.fork(f"cell {name}")
    position = stack_components(*(draws.get(entry, key) for key in ("x_mm", "y_mm", "z_mm")))
    angles = stack_components(*(draws.get(entry, key) for key in ("roll_deg", "pitch_deg", "yaw_deg")))
    frame_from_part = rigid_transform(rotation_from_rpy(angles), position)
    return world.world_from_base @ frame_from_part if entry.frame == "base" else frame_from_part
