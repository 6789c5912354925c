"""Parts whose symmetries follow from how they are built, each at an arbitrary pose."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh, Surface
from synthgen.bodies.symmetry_search import find_symmetries


def rod(radius, height, sides=48, at=(0, 0, 0), spin=0.0, along=(0, 0, 1)):
    mesh = trimesh.creation.cylinder(radius, height, sections=sides)
    mesh.apply_transform(trimesh.transformations.rotation_matrix(spin, [0, 0, 1]))
    mesh.apply_transform(trimesh.geometry.align_vectors([0, 0, 1], along))
    return mesh.apply_translation(at)


def box(size, at=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(at)


def cut(solid, *tools):
    for tool in tools:
        solid = solid.difference(tool)
    return solid


def flange(holes, hub=True):
    """No two of its circles are tessellated alike."""
    disc = rod(40, 8, 37).union(rod(15, 20, 25, at=(0, 0, 10))) if hub else rod(40, 8, 37)
    angles = 2 * np.pi * np.arange(holes) / holes
    places = 30 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return cut(disc, *(rod(3, 50, 13 + 3 * index, at, spin=index) for index, at in enumerate(places)))


def gear(teeth, depth):
    angles = 2 * np.pi * np.arange(4 * teeth) / (4 * teeth)
    radii = 30 + depth * np.tile([0, 0, 1, 1], teeth)
    outline = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    fan = [[len(angles), index, (index + 1) % len(angles)] for index in range(len(angles))]
    return trimesh.creation.extrude_triangulation(np.vstack([outline, [0, 0]]), fan, 8)


def half_fine_cylinder():
    angles = np.concatenate([np.linspace(0, np.pi, 12, endpoint=False), np.linspace(np.pi, 2 * np.pi, 50)[:-1]])
    return trimesh.convex.convex_hull([[20 * np.cos(a), 20 * np.sin(a), z] for a in angles for z in (0, 30)])


def badly_wound(mesh):
    faces = mesh.faces.copy()
    faces[::3] = faces[::3, ::-1]
    return trimesh.Trimesh(mesh.vertices, faces, process=False)


def crumpled_ring():
    """Its vertices lie on a torus, and are staggered so that the long triangles between them slant."""
    around, across = np.meshgrid(np.arange(40), np.arange(48), indexing="ij")
    spin = 2 * np.pi * (around + across % 2 / 2) / 40
    tube = 2 * np.pi * across / 48
    radii = 30 + 4 * np.cos(tube)
    vertices = np.dstack([radii * np.cos(spin), radii * np.sin(spin), 4 * np.sin(tube)])
    closed = Mesh.grid(np.pad(vertices, [(0, 1), (0, 1), (0, 0)], mode="wrap"))
    return trimesh.Trimesh(closed.vertices, closed.faces)


def bolt():
    return rod(9, 6, 6).union(rod(5, 40, 25, at=(0, 0, 20)))


PARTS = {
    "coarse cylinder": (lambda: rod(20, 30, 24), "continuous, with a flip"),
    "coarse disc": (lambda: rod(40, 3, 16), "continuous, with a flip"),
    "subdivided cylinder": (lambda: rod(20, 50, 24).subdivide().subdivide(), "continuous, with a flip"),
    "half fine cylinder": (half_fine_cylinder, "continuous, with a flip"),
    "cylinder with equal moments": (lambda: rod(20, 34.64, 25), "continuous, with a flip"),
    "badly wound cylinder": (lambda: badly_wound(rod(20, 50, 24)), "continuous, with a flip"),
    "torus": (lambda: trimesh.creation.torus(30, 8, 24, 17), "continuous, with a flip"),
    "cone": (lambda: trimesh.creation.cone(20, 50, 24), "continuous"),
    "slight taper": (
        lambda: trimesh.creation.revolve([[0, 0], [10, 0], [10.4, 40], [0, 40]], sections=24),
        "continuous",
    ),
    "blind hole in one end": (lambda: cut(rod(20, 50), rod(1, 4, at=(0, 0, 25))), "continuous"),
    "oval": (lambda: rod(20, 30, 24).apply_scale([1.04, 1, 1]), "2-fold, with a flip"),
    "sphere": (lambda: trimesh.creation.icosphere(2, 20), "spherical"),
    "crumpled ring": (crumpled_ring, "continuous, with a flip"),
    "bead": (lambda: cut(trimesh.creation.icosphere(3, 20), rod(3, 50, 24)), "continuous, with a flip"),
    "bolt": (bolt, "6-fold"),
    "nut": (lambda: cut(rod(9, 6, 6), rod(5, 10, 23)), "6-fold, with a flip"),
    "long hexagon bar": (lambda: rod(2, 400, 6), "6-fold, with a flip"),
    "octagon": (lambda: rod(20, 30, 8), "8-fold, with a flip"),
    "flange": (lambda: flange(4), "4-fold"),
    "flat flange": (lambda: flange(5, hub=False), "5-fold, with a flip"),
    "flange with a pin hole": (lambda: cut(flange(4), rod(0.4, 3, 12, at=(20, 9, 4))), "none"),
    "engraved flange": (lambda: cut(flange(4), box((3, 1, 0.2), at=(20, 9, 4))), "none"),
    "keyway at one end": (lambda: cut(rod(10, 100, 24), box((2, 2, 10), at=(10, 0, 48))), "none"),
    "keyway all along": (lambda: cut(rod(10, 100, 24), box((2, 2, 200), at=(10, 0, 0))), "2-fold"),
    "flat on a shaft": (lambda: cut(rod(10, 60, 64), box((2, 20, 200), at=(10.5, 0, 0))), "2-fold"),
    "flat on a long shaft": (lambda: cut(rod(5, 400, 32), box((2, 20, 900), at=(5.5, 0, 0))), "2-fold"),
    "cross hole": (lambda: cut(rod(10, 80, 25), rod(1.5, 40, 17, (0, 0, 25), along=(1, 0.3, 0))), "2-fold"),
    "gear": (lambda: gear(24, 3), "24-fold, with a flip"),
    "knurl": (lambda: gear(90, 0.4), "90-fold, with a flip"),
    "brick": (lambda: box((30, 20, 10)), "2-fold, with a flip"),
    "nearly square": (lambda: box((30, 30.3, 10)), "2-fold, with a flip"),
    "square bar": (lambda: box((20, 20, 50)), "4-fold, with a flip"),
    "cube": (lambda: box((20, 20, 20)), "24 rotations"),
    "cube with a pip": (lambda: cut(box((20, 20, 20)), rod(0.5, 1, 15, at=(0, 0, 10))), "4-fold"),
    "icosahedron": (lambda: trimesh.creation.icosahedron().apply_scale(20), "60 rotations"),
    "equal angle": (lambda: cut(box((30, 30, 20)), box((30, 30, 40), at=(4, 4, 0))), "2-fold"),
    "mirror image only": (lambda: cut(box((40, 30, 20)), box((40, 30, 40), at=(4, 4, 0))), "none"),
}


def pose_for(seed):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    pose[:3, 3] = np.random.default_rng(seed).uniform(-0.3, 0.3, 3)
    return pose


def posed(part, seed=0, color=(180, 180, 180)):
    """In metres, and rounded as an STL file has it."""
    mesh = Mesh.plain(part.vertices / 1000, part.faces, color).moved(pose_for(seed))
    return replace(mesh, vertices=mesh.vertices.astype(np.float32).astype(float))


@pytest.mark.parametrize("name", PARTS)
def test_a_part_has_the_symmetries_that_it_was_built_with(name):
    build, expected = PARTS[name]
    part = build()
    for seed in range(2):
        assert find_symmetries([posed(part, seed)]).in_words() == expected


def test_the_motions_put_the_part_onto_itself_wherever_it_lies():
    mesh = posed(cut(rod(9, 6, 6), rod(5, 10, 96)))
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces)
    symmetries = find_symmetries([mesh])
    assert len(symmetries.discrete) == 11
    for motion in symmetries.discrete:
        _, distances, _ = trimesh.proximity.closest_point(surface, trimesh.transform_points(mesh.vertices[::9], motion))
        assert distances.max() < 2e-5

    cone = find_symmetries([posed(trimesh.creation.cone(20, 50, 24), seed=3)])
    axis, origin = pose_for(3)[:3, 2:].T
    assert np.linalg.norm(np.cross(cone.axes[0], axis)) < 2e-3
    assert np.linalg.norm(np.cross(cone.points[0] - origin, axis)) < 5e-5


def test_colours_and_finishes_count():
    red = (200, 30, 30)
    halves = [posed(rod(10, 20, 24, at=(0, 0, 10))), posed(rod(10, 20, 31, at=(0, 0, -10)), color=red)]
    assert find_symmetries(halves).in_words() == "continuous"

    finishes = [replace(halves[0], surface=Surface(metallic=1.0)), posed(rod(10, 20, 31, at=(0, 0, -10)))]
    assert find_symmetries(finishes).in_words() == "continuous"

    cube = box((20, 20, 20))
    is_top = cube.face_normals[:, 2] > 0.5
    sides, top = cube.submesh([np.flatnonzero(~is_top), np.flatnonzero(is_top)], repair=False)
    assert find_symmetries([posed(sides), posed(top, color=red)]).in_words() == "4-fold"


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([], "continuous, with a flip"),
        ([np.s_[20:40, :]], "continuous"),
        ([np.s_[20:24, 100:104]], "none"),
        ([np.s_[20:40, 30:50], np.s_[20:40, 158:178]], "2-fold"),
    ],
)
def test_what_is_printed_on_a_can_counts(marks, expected):
    image = np.random.default_rng(0).integers(197, 204, (128, 256, 3), dtype=np.uint8)
    for mark in marks:
        image[mark] = (20, 40, 160)
    uv = np.stack(np.meshgrid(np.linspace(0, 1, 26), [0, 1.0]), axis=-1)
    angles = 2 * np.pi * uv[..., 0]
    side = Mesh.grid(np.dstack([0.03 * np.cos(angles), 0.03 * np.sin(angles), 0.1 * uv[..., 1]]), (255, 255, 255))
    can = replace(side, uv=uv.reshape(-1, 2), image=image).moved(pose_for(1))
    assert find_symmetries([can]).in_words() == expected
