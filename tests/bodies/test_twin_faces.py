"""Of two faces that lie back to back, a viewer sees the one that faces them."""

import numpy as np
import pytest
from helpers import ROOT

from synthgen.bodies.mesh import Mesh, concatenate_meshes
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.models import load_model
from synthgen.bodies.shape import build_shape
from synthgen.bodies.twin_faces import separate_twin_faces


@pytest.mark.parametrize("name", ["obj-twin-textured", "obj-twin-tri-tex-b"])
def test_a_box_with_a_blue_inside_shows_only_its_texture(name):
    shape = build_shape(read_in_metres(ROOT / f"tests/fixtures/meshes/{name}/m.obj", 1), own_looks=True)
    (piece,) = shape.own
    assert piece.image is not None
    assert len(piece.levels[0].faces) == 12


def test_each_side_of_a_sheet_has_its_own_colour():
    corners = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    top = Mesh.plain(corners, [[0, 1, 2], [0, 2, 3]], (255, 0, 0))
    bottom = Mesh.plain(corners, [[3, 2, 1], [3, 1, 0]], (0, 0, 255))
    (sheet,) = separate_twin_faces([concatenate_meshes([bottom, top])])
    points = np.random.default_rng(0).uniform(0.01, 0.99, (20, 2))
    for side, color in ((1, (255, 0, 0)), (-1, (0, 0, 255))):
        distances, faces = sheet.cast(np.insert(points, 2, side, axis=1), np.tile([0, 0, -side], (20, 1)))
        assert (sheet.colors[sheet.faces[faces]] == color).all()
        np.testing.assert_allclose(distances, 1, atol=1e-3)


@pytest.mark.parametrize("model", ["irb120", "clamp", "cabinet", "cupboard", "laptop", "train"])
def test_solids_that_only_touch_are_left_as_they_are(model):
    for link in load_model(ROOT / f"assets/{model}/{model}.urdf").links:
        pieces = [mesh.welded() for mesh in link.meshes]
        assert not pieces or separate_twin_faces(pieces) == pieces
