"""The flat faces that the raster engine shades once a pixel."""

import numpy as np
import trimesh

from synthgen.bodies.levels import levels_of_detail
from synthgen.bodies.mesh import Mesh
from synthgen.render.raster.panels import find_panels


def finest_level(mesh):
    return levels_of_detail(Mesh.plain(mesh.vertices, mesh.faces).welded(), quick=True)[0]


def test_of_a_thin_board_only_the_two_broad_sides_are_panels():
    level = finest_level(trimesh.creation.box())
    panels = find_panels(level)
    assert sorted(panels.faces.ravel()) == list(range(12))
    selected = panels.select(np.array([0.4, 0.01, 0.3]), pixel_size=0.001)
    assert np.abs(level.normals[panels.corners[list(selected), 0]]).round().tolist() == [[0, 1, 0]] * 2
    assert panels.select(np.array([0.4, 0.01, 0.3]), pixel_size=0.01) == ()


def test_panels_are_flat_and_convex_and_cover_just_their_own_faces():
    rng = np.random.default_rng(0)
    for _ in range(10):
        outline = rng.normal(size=(7, 2))
        prism = np.column_stack([np.tile(outline, (2, 1)), np.repeat([0, 1], 7)])
        level = finest_level(trimesh.convex.convex_hull(np.vstack([prism, rng.normal(size=(2, 3))])))
        panels = find_panels(level)
        face_areas = trimesh.triangles.area(level.vertices[level.faces])
        faces = [set(pair) for pair in panels.faces.tolist()]
        assert sum(map(len, faces)) == len(set().union(*faces)) > 0
        for own_faces, corners in zip(faces, level.vertices[panels.corners].astype(float), strict=True):
            # Cutting along the other diagonal gives the same area only if that is so.
            other_cut = trimesh.triangles.area(corners[[[0, 1, 3], [1, 2, 3]]]).sum()
            np.testing.assert_allclose(other_cut, face_areas[list(own_faces)].sum(), rtol=1e-4)
