"""The normals and faces that the engines are given to shade."""

import numpy as np
import pytest
import shapely
import trimesh

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.surface import corner_normals, outer_faces


def test_normals_are_smooth_around_a_cylinder_and_sharp_at_its_rims():
    cylinder = trimesh.creation.cylinder(1, 2, sections=24)
    normals = corner_normals(cylinder.vertices, cylinder.faces)
    caps = np.abs(cylinder.face_normals[:, 2]) > 0.5
    np.testing.assert_allclose(normals[caps], np.repeat(cylinder.face_normals[caps, None], 3, axis=1), atol=1e-9)
    np.testing.assert_allclose(normals[~caps], cylinder.triangles[~caps] * [1, 1, 0], atol=1e-6)


def test_flipped_faces_are_turned_open_ones_doubled_and_buried_ones_dropped():
    ball = trimesh.creation.icosphere(2)
    buried = trimesh.creation.icosphere(1, 0.3)
    ball.faces[::3] = ball.faces[::3, ::-1]
    sheet = trimesh.Trimesh(*trimesh.creation.triangulate_polygon(shapely.box(3, 3, 4, 4))[:2], process=False)
    sheet = trimesh.Trimesh(np.column_stack([sheet.vertices, [0] * len(sheet.vertices)]), sheet.faces)
    whole = trimesh.util.concatenate([ball, buried, sheet])
    outer = trimesh.Trimesh(whole.vertices, outer_faces(Mesh.plain(whole.vertices, whole.faces)), process=False)
    assert outer.area == pytest.approx(ball.area + 2)
    assert outer.volume == pytest.approx(trimesh.creation.icosphere(2).volume)
