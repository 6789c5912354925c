from dataclasses import replace

import numpy as np
import pytest
import trimesh

from synthgen.bodies.mesh import Mesh
from synthgen.methods.rigid.stored_mesh import StoredMesh

RED = (200, 30, 30)
BLUE = (30, 30, 200)


def textured_square(image):
    """Return two triangles, whose x and y are a tenth of their texture coordinates."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    mesh = Mesh.plain(np.column_stack([corners / 10, np.zeros(4)]), [[0, 1, 2], [0, 2, 3]], (255, 255, 255))
    return replace(mesh, uv=corners, image=image)


def test_a_texture_on_two_triangles_keeps_its_look():
    image = np.full((64, 64, 3), BLUE, np.uint8)
    image[8:24, 16:48] = RED
    mesh = StoredMesh.of(textured_square(image)).to_mesh()
    x, y, _ = mesh.vertices.T * 640
    outside_by = np.maximum(np.abs(x - 32) - 16, np.abs(64 - y - 16) - 8)
    assert (outside_by < -2).sum() > 20
    assert (mesh.colors[outside_by < -2] == RED).all()
    assert (mesh.colors[outside_by > 2] == BLUE).all()


def test_a_texture_that_is_finer_than_the_mesh_is_averaged():
    noise = np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8)
    colors = StoredMesh.of(textured_square(noise)).to_mesh().colors
    assert colors.mean() == pytest.approx(noise.mean(), abs=2)
    assert colors.std() < 0.4 * noise.std()


@pytest.mark.slow
def test_the_sides_of_a_thin_wall_keep_their_own_colours_and_it_stays_closed():
    plate = trimesh.creation.box([0.1, 0.1, 0.0005])
    colors = np.where(plate.vertices[:, 2:] > 0, RED, BLUE).astype(np.uint8)
    mesh = StoredMesh.of(replace(Mesh.plain(plate.vertices, plate.faces), colors=colors)).to_mesh()
    is_inner = (np.abs(mesh.vertices[:, :2]) < 0.045).all(axis=1)
    assert is_inner.sum() > 100
    assert (mesh.colors == np.where(mesh.vertices[:, 2:] > 0, RED, BLUE))[is_inner].all()
    stored = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert stored.is_watertight
    assert stored.volume == pytest.approx(plate.volume, rel=1e-5)


@pytest.mark.slow
def test_a_heavy_mesh_is_simplified_without_changing_its_size():
    ball = trimesh.creation.icosphere(5, radius=0.05)
    mesh = StoredMesh.of(Mesh.plain(ball.vertices, ball.faces)).to_mesh()
    assert len(mesh.faces) <= 8000 < len(ball.faces)
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume == pytest.approx(ball.volume, rel=0.003)
