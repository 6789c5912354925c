"""What the visuals of URDFs and MJCFs share: simple solids, their texture coordinates, and their place in a body."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from synthgen.bodies.body import Body
from synthgen.bodies.mesh import Mesh, area_vectors, merge_by_texture
from synthgen.bodies.mesh_files import check_triangle_count
from synthgen.errors import InputError
from synthgen.geometry.transforms import X, Y, Z, dot

MAX_MESH_LENGTH = 15.0  # Metres. A longer mesh is surely in millimetres.
MIN_EXTENT = 1e-6  # Metres. A visual that is thinner along two axes is a point or a line, and is left out.

_CYLINDER_SECTIONS = 64  # They keep a cylinder or a capsule within about 0.1% of its radius.
_SPHERE_SUBDIVISIONS = 4  # Of an icosahedron, which gives 5,120 triangles.

# Which way is right and which up in the picture on each side of a cube map: +x, -x, +y, -y, +z, -z, as in OpenGL.
_SIDE_RIGHT = np.array([-Z, Z, X, X, X, -X])
_SIDE_UP = np.array([Y, Y, -Z, Z, Y, Y])


def box(size: np.ndarray) -> Mesh:
    """Return a box around the origin."""
    return _create("box", size)


def cylinder(radius: float, length: float) -> Mesh:
    """Return a cylinder around the origin, along z."""
    return _create("cylinder", radius, length, sections=_CYLINDER_SECTIONS)


def sphere(radius: float) -> Mesh:
    """Return a sphere around the origin."""
    return _create("icosphere", _SPHERE_SUBDIVISIONS, radius)


def ellipsoid(radii: np.ndarray) -> Mesh:
    """Return an ellipsoid around the origin, with these radii along x, y and z."""
    return sphere(1.0).moved(np.diag([*radii, 1.0]))


def capsule(radius: float, length: float) -> Mesh:
    """Return a capsule around the origin, along z. `length` is that of its cylinder, without the caps."""
    latitudes = np.linspace(0, np.pi / 2, _CYLINDER_SECTIONS // 4 + 1)
    top = np.column_stack([radius * np.cos(latitudes), length / 2 + radius * np.sin(latitudes)])
    profile = np.vstack([top[::-1] * [1, -1], top])
    longitudes = np.linspace(0, 2 * np.pi, _CYLINDER_SECTIONS + 1)
    outward = np.column_stack([np.cos(longitudes), np.sin(longitudes), np.zeros_like(longitudes)])
    return Mesh.grid(outward[:, None] * profile[:, :1] + Z * profile[:, 1:]).welded()


def _create(name: str, *arguments: object, **options: object) -> Mesh:
    """Return what the function of this name in `trimesh.creation` makes."""
    from trimesh import creation  # It is slow to import, and reading a robot's joints does not need it.

    solid = getattr(creation, name)(*arguments, **options)
    return Mesh.plain(solid.vertices, solid.faces)


def check_in_metres(size: float, where: str) -> None:
    """Raise an error that begins with `where` if a mesh of this size must be in millimetres."""
    if size > MAX_MESH_LENGTH:
        raise InputError(
            f'{where} is {size:.0f} m long. If it is in millimetres, add scale="0.001 0.001 0.001" to its <mesh>.'
        )


def color_bytes(rgba: Sequence[float] | np.ndarray) -> tuple[int, ...]:
    """Return the red, green and blue, from 0 to 255, of a model file's colour from 0 to 1."""
    return tuple(np.round(np.clip(rgba[:3], 0, 1) * 255).astype(int))


def split_corners(mesh: Mesh) -> Mesh:
    """Return the mesh with three vertices of its own for each face."""
    corners = mesh.faces.ravel()
    faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    return Mesh(mesh.vertices[corners], faces, mesh.colors[corners], mesh.uv[corners], mesh.image)


def box_mapped(mesh: Mesh, stacked: bool = False) -> Mesh:
    """Return the mesh with uv that project a picture onto it from each side of its bounds.

    If `stacked`, the picture holds one for each side, from top to bottom.
    """
    normals = area_vectors(mesh.triangles)
    axes = np.abs(normals).argmax(axis=1)
    faces_backward = normals[np.arange(len(axes)), axes] < 0
    sides = np.repeat(2 * axes + faces_backward, 3)
    mesh = split_corners(mesh)
    points = (mesh.vertices - mesh.bounds.mean(axis=0)) / np.maximum(np.ptp(mesh.bounds, axis=0), MIN_EXTENT)
    u = 0.5 + dot(points, _SIDE_RIGHT[sides])
    v = 0.5 + dot(points, _SIDE_UP[sides])
    if stacked:
        v = (len(_SIDE_UP) - 1 - sides + v) / len(_SIDE_UP)
    return replace(mesh, uv=np.column_stack([u, v]))


def attach_meshes(skeleton: Body, meshes: Iterable[tuple[str, Mesh]]) -> Body:
    """Return the body with these meshes, each of which comes with its link's name and is in that link's frame."""
    meshes_by_link = defaultdict(list)
    for name, mesh in meshes:
        if np.count_nonzero(np.ptp(mesh.bounds, axis=0) > MIN_EXTENT) >= 2:
            meshes_by_link[name].append(mesh)
    if not meshes_by_link:
        raise InputError("all that it draws is transparent, empty or missing, so there is nothing to draw.")
    links = []
    for link in skeleton.links:
        own = meshes_by_link[link.name]
        check_triangle_count(sum(len(mesh.faces) for mesh in own), f"link '{link.name}'")
        links.append(replace(link, meshes=merge_by_texture(own)))
    return replace(skeleton, links=tuple(links))
