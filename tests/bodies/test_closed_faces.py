"""Culling the backs of the faces that `split_faces` calls closed changes nothing that a camera outside can see."""

import numpy as np
import pytest
import trimesh
from oracles import ray_cast

from synthgen.bodies.closed_faces import split_faces
from synthgen.bodies.mesh import Mesh, weld_geometry


def ball(centre=(0, 0, 0), radius=1.0):
    return trimesh.creation.icosphere(2, radius).apply_translation(centre)


def with_flipped_faces(mesh, chosen):
    faces = mesh.faces.copy()
    faces[chosen] = faces[chosen][:, ::-1]
    return trimesh.Trimesh(mesh.vertices, faces, process=False)


def pushed_through_itself():
    """The ball's top is pushed out through its bottom, where it shows its inner side."""
    mesh = ball()
    vertices = mesh.vertices.copy()
    vertices[vertices[:, 2] > 0.6, 2] *= -1.8
    return trimesh.Trimesh(vertices, mesh.faces, process=False)


BOX = trimesh.creation.box()
ALL = slice(None)
# The pieces of each mesh, and how many of its faces are closed.
MESHES = {
    "plain": ([ball()], 320),
    "inside out": ([with_flipped_faces(ball(), ALL)], 320),
    "every third face flipped": ([with_flipped_faces(ball(), slice(0, None, 3))], 320),
    "a hole": ([ball().submesh([np.arange(20, 320)], append=True)], 0),
    "a cavity": ([ball(), with_flipped_faces(ball(radius=0.5), ALL)], 640),
    "a bowl beside a ball": ([ball(), ball((2, 0, 0), 0.5).submesh([np.arange(160)], append=True)], 320),
    "an inverted box at a corner": ([BOX, with_flipped_faces(BOX.copy().apply_translation([1, 1, 1]), ALL)], 24),
    "pushed through itself": ([pushed_through_itself()], 0),
    "a sheet with two sides": ([trimesh.Trimesh(np.eye(3), [[0, 1, 2], [2, 1, 0]], process=False)], 0),
}


@pytest.mark.parametrize("name", MESHES)
def test_culling_closed_faces_changes_no_depth(name):
    pieces, closed_count = MESHES[name]
    mesh = weld_geometry([Mesh.plain(piece.vertices, piece.faces) for piece in pieces])
    closed, others = split_faces(mesh)
    assert len(closed) == closed_count
    assert sorted(map(sorted, [*closed.tolist(), *others.tolist()])) == sorted(map(sorted, mesh.faces.tolist()))

    rng = np.random.default_rng(0)
    whole = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    for eye in 5 * trimesh.unitize(rng.normal(size=(8, 3))):
        directions = rng.uniform(*mesh.bounds, (100, 3)) - eye
        a, b, c = np.moveaxis(mesh.vertices[closed], 1, 0)
        faces_eye = (np.cross(b - a, c - a) * (eye - a)).sum(axis=1) > 0
        culled = trimesh.Trimesh(mesh.vertices, np.vstack([closed[faces_eye], others]), process=False)
        expected, _, _ = ray_cast({name: whole}, eye, directions)
        np.testing.assert_allclose(ray_cast({name: culled}, eye, directions)[0], expected)
