"""The outlines and captions that show where rigid objects were found."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from box_model import FakePipeline, K, in_camera, pose_of

import synthgen
from synthgen.bodies.mesh import Mesh
from synthgen.methods.rigid import picture
from synthgen.methods.rigid.captions import Caption, draw_captions
from synthgen.methods.rigid.outlines import MeshLines

BLACK = np.zeros((240, 320, 3), np.uint8)
WHOLE_IMAGE = (0, 0, 320, 240)
EDGE_MIDDLES = np.array([np.roll([0, a, b], axis) for axis in range(3) for a in (-1, 1) for b in (-1, 1)])


@pytest.fixture
def locator(tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "draw_captions", lambda image, captions: image)  # They might cover a line.
    return synthgen.RigidLocator(FakePipeline(tmp_path, monkeypatch).weights)


def is_drawn(image, points, distortion=(0, 0, 0, 0, 0)):
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, np.array(distortion, float))[0][:, 0]
    return [image[v - 1 : v + 2, u - 1 : u + 2].max() > 100 for u, v in np.rint(pixels).astype(int)]


@pytest.mark.parametrize("distortion", [(0, 0, 0, 0, 0), (-0.4, 0.1, 0, 0, 0)])
def test_a_cube_shows_the_edges_of_its_near_faces_through_the_lens(locator, distortion):
    cube = pose_of("cube", (0.12, 0.06, 0.45), (40, 55, 10))
    image = locator.draw([cube], BLACK, K, distortion)
    eye = np.linalg.inv(cube.camera_from_object)[:3, 3]
    is_on_near_face = (EDGE_MIDDLES * eye > 0.05).any(axis=1)
    assert is_on_near_face.sum() == 9
    assert is_drawn(image, in_camera(cube, EDGE_MIDDLES), distortion) == is_on_near_face.tolist()
    # The diagonal between a face's two triangles passes through its middle.
    assert not any(is_drawn(image, in_camera(cube, np.diag(np.sign(eye))), distortion))
    assert not BLACK.any()


@pytest.mark.parametrize(("confidence", "shows_through"), [(0.9, False), (0.2, True)])
def test_only_a_sure_copy_hides_what_is_behind_it(locator, confidence, shows_through):
    cube = replace(pose_of("cube", (0, 0, 0.8)), box=WHOLE_IMAGE)
    plate = replace(pose_of("plate", (0.1, 0, 0.5), confidence=confidence), box=WHOLE_IMAGE)
    image = locator.draw([cube, plate], BLACK, K)
    assert is_drawn(image, in_camera(cube, [(-1, 0, -1), (1, 0, -1)])) == [True, shows_through]


def test_an_unsure_outline_is_dotted(locator):
    sure = pose_of("cube", (0, 0, 0.4))
    lines = [locator.draw([each], BLACK, K).max(axis=2) > 100 for each in (sure, replace(sure, confidence=0.3))]
    solid_pieces, dotted_pieces = (cv2.connectedComponents(line.astype(np.uint8))[0] - 1 for line in lines)
    assert solid_pieces == 1
    assert dotted_pieces > 30


@pytest.mark.parametrize("position", [(0, 0, -1), (0, 0, 0), (0, 0, 0.055), (5, 0, 1)])
def test_a_pose_that_is_not_in_view_draws_nothing(locator, position):
    assert not locator.draw([pose_of("cube", position)], BLACK, K).any()


def test_a_spike_on_a_scan_is_no_crease_whatever_the_winding():
    ball = trimesh.creation.icosphere(subdivisions=5)
    vertices = ball.vertices.copy()
    vertices[vertices[:, 2].argmax()] *= 1.03
    faces = ball.faces.copy()
    faces[::2] = faces[::2, ::-1]
    ends = MeshLines(Mesh.plain(vertices, faces)).seen_from(np.array([0, 0, 100.0]))
    assert np.abs(ends[..., 2]).max() < 0.1
    assert np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).sum() == pytest.approx(2 * np.pi, rel=0.3)


def test_captions_of_one_place_do_not_cover_each_other():
    square = np.array([(100, 120), (160, 60), (220, 120), (160, 180)], float)
    captions = [Caption("99%", color, square, is_filled=True) for color in [(255, 0, 0), (0, 255, 0), (0, 0, 255)]]
    together = np.asarray(draw_captions(BLACK, captions))
    alone = np.asarray(draw_captions(BLACK, captions[:1]))
    assert (together == 255).sum(axis=(0, 1)).tolist() == [(alone == 255).sum()] * 3
