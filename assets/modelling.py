"""Solids in millimetres, and the URDF elements that hold them."""

from pathlib import Path

import numpy as np
import trimesh
from manifold3d import Manifold

Span = tuple[float, float]
_MAX_SIMPLIFY_ERROR_MM = 0.01  # Far too little to see, and enough to merge coplanar triangles.
# For each axis of revolution, the columns of (first other axis, second other axis, that axis) that give x, y and z.
_COLUMN_ORDER = {"x": [2, 0, 1], "y": [0, 2, 1], "z": [0, 1, 2]}


def box(x: Span, y: Span, z: Span, bevel: float = 0.0) -> Manifold:
    """Return a box; with a `bevel`, its edges are rounded."""
    corners = np.array([[a, b, c] for a in x for b in y for c in z], float)
    if not bevel:
        return Manifold.hull_points(corners)
    return rounded(corners - bevel * np.sign(corners - corners.mean(axis=0)), bevel)


def rounded(points: np.ndarray, radius: float) -> Manifold:
    """Return the convex hull of spheres at the points."""
    return Manifold.batch_hull([Manifold.sphere(radius, 12).translate(point) for point in points])


def turned(axis: str, centre: Span, *profile: Span, sides: int = 40) -> Manifold:
    """Return a convex body of revolution through (position, radius) pairs. `centre` is in the other two axes."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    rings = []
    for position, radius in profile:
        u = centre[0] + radius * np.cos(angles)
        v = centre[1] + radius * np.sin(angles)
        rings.append(np.column_stack([u, v, np.full(sides, position)]))
    return Manifold.hull_points(np.vstack(rings)[:, _COLUMN_ORDER[axis]])


def rod(axis: str, centre: Span, span: Span, radius: float, sides: int = 40) -> Manifold:
    """Return a cylinder that covers `span` along the axis. `centre` is in the other two axes."""
    return turned(axis, centre, (span[0], radius), (span[1], radius), sides=sides)


def hull(*solids: Manifold) -> Manifold:
    """Return the convex hull of the solids."""
    return Manifold.batch_hull(list(solids))


def both_sides(solid: Manifold) -> Manifold:
    """Return the solid together with its mirror image in the plane y = 0."""
    return solid + solid.mirror((0, 1, 0))


def save(solid: Manifold, file: Path) -> None:
    """Write the solid's mesh in metres."""
    mesh = solid.simplify(_MAX_SIMPLIFY_ERROR_MM).to_mesh()
    trimesh.Trimesh(mesh.vert_properties[:, :3] / 1000, mesh.tri_verts).export(file)


def visual(folder: Path, name: str, solid: Manifold, color: str) -> str:
    """Write the solid's mesh in metres, and return the element that names it."""
    save(solid, folder / f"{name}.stl")
    return visual_of_file(f"{name}.stl", name, color)


def visual_of_file(file: str, name: str, color: str) -> str:
    """Return the element that names a mesh file."""
    return (
        f'    <visual>\n      <geometry><mesh filename="{file}"/></geometry>\n'
        f'      <material name="{name}"><color rgba="{color}"/></material>\n    </visual>\n'
    )


def link(name: str, *visuals: str) -> str:
    """Return a <link> element that holds these <visual> elements."""
    if not visuals:
        return f'  <link name="{name}"/>\n'
    return f'  <link name="{name}">\n{"".join(visuals)}  </link>\n'


def joint(
    name: str, parent: str, child: str, xyz: str, rpy: str = "0 0 0", motion: str = "", kind: str = "revolute"
) -> str:
    """Return a <joint> element. `motion` has its <axis> and <limit>; without them the joint is fixed."""
    return (
        f'  <joint name="{name}" type="{kind if motion else "fixed"}">\n'
        f'    <parent link="{parent}"/>\n    <child link="{child}"/>\n'
        f'    <origin xyz="{xyz}" rpy="{rpy}"/>\n{motion}  </joint>\n'
    )


def write(folder: Path, elements: list[str]) -> None:
    """Write the elements as a URDF that is named after its folder."""
    head = f'<?xml version="1.0"?>\n<!-- Written by assets/build.py. -->\n<robot name="{folder.name}">\n'
    (folder / f"{folder.name}.urdf").write_text(head + "".join(elements) + "</robot>\n")
