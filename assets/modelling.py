"""Solids in millimetres, and the URDF elements that hold them."""

from pathlib import Path

import numpy as np
import trimesh
from manifold3d import Manifold

Span = tuple[float, float]


def box(x: Span, y: Span, z: Span, bevel: float = 0.0) -> Manifold:
    """A box; with a `bevel`, its edges are rounded."""
    corners = np.array([[a, b, c] for a in x for b in y for c in z], float)
    if not bevel:
        return Manifold.hull_points(corners)
    return rounded(corners - bevel * np.sign(corners - corners.mean(axis=0)), bevel)


def rounded(points: np.ndarray, radius: float) -> Manifold:
    """The convex hull of spheres at the points."""
    return Manifold.batch_hull([Manifold.sphere(radius, 12).translate(point) for point in points])


def turned(axis: str, centre: Span, *profile: Span, sides: int = 40) -> Manifold:
    """A convex body of revolution through (position, radius) pairs. `centre` is in the other two axes."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    rings = [
        np.column_stack([centre[0] + r * np.cos(angles), centre[1] + r * np.sin(angles), np.full(sides, at)])
        for at, r in profile
    ]
    return Manifold.hull_points(np.vstack(rings)[:, {"x": [2, 0, 1], "y": [0, 2, 1], "z": [0, 1, 2]}[axis]])


def rod(axis: str, centre: Span, span: Span, radius: float, sides: int = 40) -> Manifold:
    return turned(axis, centre, (span[0], radius), (span[1], radius), sides=sides)


def hull(*solids: Manifold) -> Manifold:
    return Manifold.batch_hull(list(solids))


def both_sides(solid: Manifold) -> Manifold:
    return solid + solid.mirror((0, 1, 0))


def visual(folder: Path, name: str, solid: Manifold, color: str) -> str:
    """Writes the solid's mesh, and returns the element that names it."""
    mesh = solid.simplify(0.01).to_mesh()
    trimesh.Trimesh(mesh.vert_properties[:, :3] / 1000, mesh.tri_verts).export(folder / f"{name}.stl")
    return (
        f'    <visual>\n      <geometry><mesh filename="{name}.stl"/></geometry>\n'
        f'      <material name="{name}"><color rgba="{color}"/></material>\n    </visual>\n'
    )


def link(name: str, *visuals: str) -> str:
    return f'  <link name="{name}">\n{"".join(visuals)}  </link>\n' if visuals else f'  <link name="{name}"/>\n'


def joint(
    name: str, parent: str, child: str, xyz: str, rpy: str = "0 0 0", motion: str = "", kind: str = "revolute"
) -> str:
    return (
        f'  <joint name="{name}" type="{kind if motion else "fixed"}">\n'
        f'    <parent link="{parent}"/>\n    <child link="{child}"/>\n'
        f'    <origin xyz="{xyz}" rpy="{rpy}"/>\n{motion}  </joint>\n'
    )


def write(folder: Path, elements: list[str]) -> None:
    head = f'<?xml version="1.0"?>\n<!-- Written by assets/build.py. -->\n<robot name="{folder.name}">\n'
    (folder / f"{folder.name}.urdf").write_text(head + "".join(elements) + "</robot>\n")
