"""Parts that are hard to pile up, in millimetres. The benchmark of piles uses them too."""

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold


def _mesh(solid):
    made = solid.to_mesh()
    return trimesh.Trimesh(made.vert_properties[:, :3], made.tri_verts)


def screw():
    """10 mm long, with a socket in its head."""
    head = Manifold.cylinder(2, 2.75, 2.75, 24).translate((0, 0, 8))
    socket = Manifold.cylinder(2, 1.3, 1.3, 6).translate((0, 0, 8.7))
    return _mesh(Manifold.cylinder(8, 1.5, 1.5, 16) + head - socket)


def washer():
    return _mesh(Manifold.cylinder(1.6, 10, 10, 48) - Manifold.cylinder(2, 5.2, 5.2, 48))


def rod():
    return _mesh(Manifold.cylinder(300, 3, 3, 24))


def casting():
    """300 mm long, with a bored boss and a rib."""
    boss = Manifold.cylinder(110, 60, 50, 48).translate((150, 80, 0))
    rib = Manifold.cube((280, 12, 60)).translate((10, 74, 0))
    bore = Manifold.cylinder(200, 35, 35, 48).translate((150, 80, -1))
    return _mesh(Manifold.cube((300, 160, 20)) + boss + rib - bore)


def hook():
    """An S of 5 mm wire."""
    arc = CrossSection.circle(2.5, 12).translate((15, 0)).revolve(32, 250)
    return _mesh(arc + arc.rotate((0, 0, 180)).translate((30, 0, 0)))


def cup():
    """90 mm high, with its floor's inside at 3 mm, and 76.6 mm wide inside its rim."""
    return _mesh(Manifold.cylinder(90, 28, 40, 48) - Manifold.cylinder(90, 26, 38.3, 48).translate((0, 0, 3)))


def scan():
    """A bumpy shell whose underside is missing."""
    sphere = trimesh.creation.icosphere(4, 50)
    x, y, _ = sphere.vertices.T
    sphere.vertices = sphere.vertices * (1 + 0.2 * np.sin(x / 12) * np.cos(y / 15))[:, None] * [1, 0.7, 0.6]
    sphere.update_faces(sphere.triangles_center[:, 2] > -12)
    return sphere


def leaky():
    """A channel with holes in its surface and flipped faces, which lies askew and 3 m from its origin."""
    channel = (
        _mesh(Manifold.cube((70, 30, 24)) - Manifold.cube((70, 22, 24)).translate((0, 4, 4))).subdivide().subdivide()
    )
    rng = np.random.default_rng(0)
    faces = channel.faces[rng.random(len(channel.faces)) > 0.03]
    faces = np.where(rng.random((len(faces), 1)) < 0.3, faces[:, ::-1], faces)
    askew = trimesh.transformations.euler_matrix(0.4, 1.0, 2.0)
    return trimesh.Trimesh(channel.vertices, faces).apply_transform(askew).apply_translation((2500, -1200, 800))


PARTS = {part.__name__: part for part in (screw, washer, rod, casting, hook, cup, scan, leaky)}


def write_part(folder, name):
    path = folder / f"{name}.stl"
    PARTS[name]().export(path)
    return str(path)
