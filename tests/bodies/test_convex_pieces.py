"""The convex pieces on which piles settle, judged by Qhull and by Manifold's exact volumes."""

import awkward_parts
import numpy as np
import pytest
import trimesh
from manifold3d import Manifold
from scipy.spatial import ConvexHull

from synthgen.bodies.convex_pieces import convex_pieces, thinned_hull
from synthgen.bodies.mesh import Mesh


def pieces_of(mesh, tolerance=0.5):
    return convex_pieces(Mesh.plain(mesh.vertices, mesh.faces), tolerance, max_pieces=24)


def height_above(pieces, points):
    """How far each point is outside the nearest piece, by that piece's planes."""
    planes = [ConvexHull(piece, qhull_options="QJ").equations for piece in pieces]
    return np.min([(points @ each[:, :3].T + each[:, 3]).max(axis=1) for each in planes], axis=0)


def test_a_convex_mesh_is_one_piece_and_an_angle_is_two():
    assert len(pieces_of(trimesh.creation.icosphere(2, 30))) == 1
    angle = (Manifold.cube((60, 40, 50)) - Manifold.cube((60, 40, 50)).translate((5, 0, 5))).to_mesh()
    assert len(pieces_of(trimesh.Trimesh(angle.vert_properties, angle.tri_verts))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hook", "cup"])
def test_the_pieces_hold_the_whole_surface_and_leave_its_hollows_open(name):
    mesh = awkward_parts.PARTS[name]()
    pieces = pieces_of(mesh)
    points, _ = trimesh.sample.sample_surface(mesh, 2000, seed=0)
    assert height_above(pieces, np.vstack([points, mesh.vertices])).max() < 0.01
    union = sum((Manifold.hull_points(piece) for piece in pieces), Manifold())
    assert union.volume() - mesh.volume < 0.1 * (mesh.convex_hull.volume - mesh.volume)


def test_a_sheet_without_thickness_gets_a_piece_with_a_volume():
    (piece,) = pieces_of(trimesh.Trimesh([[0, 0, 0], [80, 0, 0], [80, 50, 0], [0, 50, 0]], [[0, 1, 2], [0, 2, 3]]))
    assert 0 < ConvexHull(piece).volume < 80 * 50 * 0.5


@pytest.mark.parametrize("sides", [(30, 30, 30), (150, 3, 3), (40, 40, 0.05)])
def test_a_thinned_hull_has_fewer_vertices_and_stays_within_its_tolerance(sides):
    vertices = trimesh.creation.icosphere(4).vertices * sides
    thinned = thinned_hull(vertices, 0.25)
    assert len(thinned) < len(vertices) / 4
    hull = trimesh.convex.convex_hull(thinned)
    outside = vertices[height_above([thinned], vertices) > 0][::10]
    assert trimesh.proximity.closest_point_naive(hull, outside)[1].max() <= 0.3
