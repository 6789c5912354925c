"""Labels of parts that are very near the camera, far outside its image, or very thin."""

import cv2
import numpy as np
import pytest
import trimesh
from helpers import labels_of, samples_of, world_of

from synthgen.geometry.camera import make_intrinsics, project

K = [[40, 0, 31.5], [0, 40, 23.5], [0, 0, 1]]


def wrist_camera(x, z):
    pose = [[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, z], [0, 0, 0, 1]]
    return {
        "image": {"width": 64, "height": 48},
        "camera.calibrated": {"K": K, "link": "tool0", "link_from_camera": pose},
        "camera.keep": None,
        "labels.extras": ["links", "keypoints"],
    }


@pytest.mark.slow
@pytest.mark.parametrize(("x", "z"), [(0, -0.002), (0.04, 0.02)])
def test_a_wrist_camera_sees_the_parts_that_its_mask_shows(x, z):
    ids = world_of("fine", wrist_camera(x, z)).mask_ids
    shown = 0
    for made in samples_of("fine", 4, wrist_camera(x, z), passes="mask"):
        objects = made.label["objects"]
        entries = {f"robot/{name}": link for name, link in objects["robot"]["links"].items()}
        for name, entry in (entries | {"block": objects["block"]}).items():
            pixels = (made.mask == ids[name]).sum()
            if pixels > 30:
                assert entry["visible"] > 0, name
                shown += name != "block"
            elif pixels == 0:
                assert entry["visible"] < 0.02, name
    assert shown


def test_a_box_through_the_near_plane_is_as_visible_as_its_outline_says():
    # From 50 mm above it, the camera looks along the top of a long box that reaches behind the camera.
    pose = [[0, 0, 1, 1.0], [-1, 0, 0, 0], [0, -1, 0, 0.09], [0, 0, 0, 1]]
    block = {"size_mm": {"x": 600, "y": 100, "z": 40}, "place": {"radius_m": 0, "x_mm": 1100, "heading_deg": 0}}
    block["place"]["reachable"] = False
    changes = wrist_camera(0, 0) | {"camera.calibrated": {"K": K, "link_from_camera": pose}, "objects.block": block}
    (label,) = labels_of("coarse", 1, changes)
    # At z = 1 the top is the wedge |x| < y from y = 0.05 / 0.4 to 5. The inside, below it, is not drawn.
    top = 5**2 - 0.125**2
    framed = 0.6**2 - 0.125**2
    assert label["objects"]["block"]["visible"] == pytest.approx(framed / top, rel=0.1)


def test_a_thin_plate_hides_the_one_that_it_lies_on(tmp_path):
    trimesh.creation.box([100, 100, 0.35]).export(tmp_path / "shim.stl")
    shim = {"shape": tmp_path / "shim.stl", "unit": "mm", "upright": True}
    objects = {
        "block": None,
        "lower": shim | {"place": {"heading_deg": 0}},
        "upper": shim | {"place": {"heading_deg": 0, "x_mm": 25, "lift_mm": 0.36}},
    }
    from_above = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0.5], [0, 0, 0, 1]]
    changes = wrist_camera(0, 0) | {"camera.calibrated": {"K": K, "link_from_camera": from_above}, "labels.extras": []}
    (label,) = labels_of("coarse", 1, changes | {"objects": objects, "scene.robot.model": "none"})
    assert label["objects"]["upper"]["visible"] == pytest.approx(1)
    assert label["objects"]["lower"]["visible"] == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize(
    "distortion",
    [(0.15, 0.1, 0, 0, 0.02), (-0.25, -0.05, 0.002, 0.002, 0), (0, 0, 0.01, -0.02, 0), (-0.3, 0.1, 0, 0, 0)],
)
def test_a_lens_is_opencvs_in_the_image_and_stays_sensible_beyond_it(distortion):
    intrinsics = make_intrinsics(500, 500, 0, 0)
    radii = np.geomspace(0.01, 1e4, 400)
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        points = np.column_stack([radii * np.cos(angle), radii * np.sin(angle), np.ones(400)])
        pixels, _ = project(points, np.eye(4), intrinsics, np.array(distortion, float))
        opencv = cv2.projectPoints(points, np.zeros(3), np.zeros(3), intrinsics, np.array(distortion, float))[0][:, 0]
        np.testing.assert_allclose(pixels[radii < 0.9], opencv[radii < 0.9], atol=1e-6)
        distances = np.linalg.norm(pixels, axis=1) / 500
        assert (np.diff(distances) > 0).all()
        assert (np.abs(np.log(distances / radii)) < np.log(2.1)).all()
