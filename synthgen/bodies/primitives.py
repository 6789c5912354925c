"""The built-in shapes. Each fills the unit cube around the origin, and is stretched to its size."""

import numpy as np
import trimesh

from synthgen.bodies.mesh import Mesh, joined
from synthgen.geometry.transforms import Z, rigid, unit, vectors

_VARIANTS = 6


def solid(name: str) -> Mesh:
    made = {
        "box": trimesh.creation.box,
        "cylinder": lambda: trimesh.creation.cylinder(0.5, 1.0, sections=48),
        "cone": lambda: trimesh.creation.cone(0.5, 1.0, sections=48),
        "sphere": lambda: trimesh.creation.icosphere(3),
    }[name]()
    return _in_unit_cube(Mesh.plain(made.vertices, made.faces))


def litter(name: str) -> list[Mesh]:
    """Several different sheets of paper, cables or patches of gravel."""
    make = {"paper": _paper, "cable": _cable, "gravel": _gravel}[name]
    return [_in_unit_cube(make(np.random.default_rng(variant))) for variant in range(_VARIANTS)]


def floor() -> Mesh:
    """The unit square at z = 0."""
    return Mesh.plain(np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2, np.array([[0, 1, 2], [0, 2, 3]]))


def walls() -> Mesh:
    """Four walls and a ceiling, from z = 0 to z = 1."""
    box = trimesh.creation.box()
    return Mesh.plain(box.vertices + Z / 2, box.faces[box.face_normals[:, 2] > -0.5])


def table_frame() -> Mesh:
    """What lies below a table's top, from z = -1 to z = 0: the board's edges and underside, and four legs."""
    board = trimesh.creation.box(bounds=[[-0.5, -0.5, -0.05], [0.5, 0.5, 0]])
    parts = [Mesh.plain(board.vertices, board.faces[board.face_normals[:, 2] < 0.5])]
    for x in (-0.45, 0.45):
        for y in (-0.44, 0.44):
            leg = trimesh.creation.box(bounds=[[x - 0.017, y - 0.022, -1], [x + 0.017, y + 0.022, -0.05]])
            parts.append(Mesh.plain(leg.vertices, leg.faces))
    return joined(parts)


def _in_unit_cube(mesh: Mesh) -> Mesh:
    stretch = np.diag([*(1 / np.ptp(mesh.bounds, axis=0)), 1.0])
    return mesh.moved(stretch @ rigid(None, -mesh.bounds.mean(axis=0)))


def _paper(rng: np.random.Generator) -> Mesh:
    """A sheet with slightly skewed edges and one end curled."""
    x, y = np.meshgrid(np.linspace(0, 1, 5), np.linspace(0, 1, 3), indexing="ij")
    curl = 0.02 * (x * rng.uniform(0.6, 1) + y * rng.uniform(0, 0.4)) ** 3
    return Mesh.grid(vectors(x + rng.normal(0, 0.03) * y * x, y + rng.normal(0, 0.03) * x * y, curl), (245, 245, 240))


def _cable(rng: np.random.Generator) -> Mesh:
    """A meandering tube, as thick as it should be when stretched to about 100 x 30 x 1."""
    t = np.linspace(0, 1, 41)
    sway = sum(rng.normal() / k * np.sin(np.pi * k * t + rng.uniform(0, 6.3)) for k in (1, 2, 3, 5))
    path = vectors(t, 0.3 * sway / np.ptp(sway), 0.0)
    side = np.cross(Z, unit(np.gradient(path, axis=0)))
    around = np.linspace(0, 2 * np.pi, 7)[:, None]
    radius = np.where((t == 0) | (t == 1), 0.0, 0.005)[:, None, None]
    return Mesh.grid(path[:, None] + radius * (side[:, None] * np.sin(around) + Z * np.cos(around)), (30, 30, 32))


def _gravel(rng: np.random.Generator) -> Mesh:
    """Stones that thin out toward the patch's edge, round when stretched to about 50 x 50 x 1."""
    ring = np.linspace(0, 2 * np.pi, 6)[:-1]
    faces = np.array([[i, (i + 1) % 5, 5] for i in range(5)])
    stones = []
    for _ in range(70):
        angles = ring + rng.uniform(0, 6.3) + rng.normal(0, 0.2, 5)
        foot = vectors(np.cos(angles), np.sin(angles), 0.0) * rng.uniform(0.7, 1.2, (5, 1))
        stone = np.vstack([foot, [*rng.normal(0, 0.3, 2), rng.uniform(0.7, 1.1)]]) * rng.uniform(0.006, 0.02)
        shade = int(rng.uniform(90, 200))
        stones.append(Mesh.plain(stone + [*rng.triangular(-0.5, 0, 0.5, 2), 0], faces, (shade, shade - 6, shade - 14)))
    return joined(stones)
