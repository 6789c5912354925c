"""Boxes, keypoints and the tool's pixel, also where a lens bows edges or the tool is behind the camera."""

import itertools

import numpy as np
import pytest
import trimesh
from helpers import labels_of, samples_of, world_of
from oracles import box_outline, project

K = [[400, 0, 319.5], [0, 400, 239.5], [0, 0, 1]]
BAR = trimesh.creation.box([0.5, 0.06, 0.04])
# Its hull has long edges where the mesh has none, so that a box around the hull would be too large.
DUMBBELL = trimesh.util.concatenate(
    [trimesh.creation.box(bounds=[[x - 0.02, -0.03, 0], [x + 0.02, 0.03, 0.04]]) for x in (-0.23, 0.23)]
)


@pytest.mark.slow
def test_boxes_and_keypoints_agree_with_the_mask():
    ids = world_of("coarse").mask_ids
    for made in samples_of("coarse", 15, {"labels.extras": ["links", "boxes", "keypoints"]}, passes="mask,depth"):
        label = made.label
        block = label["objects"]["block"]
        links = label["objects"]["robot"]["links"]
        assert block["box"] == pytest.approx(box_outline(label).bounds, abs=1e-4)
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * block["size"]
        corners = trimesh.transform_points(corners, np.array(block["base_from_object"]))
        keypoints = np.array(block["keypoints"])
        np.testing.assert_allclose(keypoints[:, :2], project(label, corners), atol=1e-6)
        if block["visible"] == 1 and keypoints[:, 2].all():
            assert (keypoints[:, 2] == 2).sum() in (6, 7)
        for name, link in links.items():
            rows, columns = np.nonzero(made.mask == ids[f"robot/{name}"])
            left, top, right, bottom = link["box"]
            assert ((left - 0.01 < columns) & (columns < right + 0.01)).all()
            assert ((top - 0.01 < rows) & (rows < bottom + 0.01)).all()
            assert link["visible"] > 0 or len(rows) < 0.05 * (right - left) * (bottom - top)


@pytest.mark.slow
@pytest.mark.parametrize("mesh", [BAR, DUMBBELL], ids=["bar", "dumbbell"])
@pytest.mark.parametrize("distortion", [(-0.3, 0.1, 0, 0, 0), (0.2, 0, 0.01, -0.02, 0)])
def test_a_box_is_the_tightest_around_edges_that_a_lens_bows(mesh, distortion, tmp_path):
    mesh.export(tmp_path / "thing.ply")
    place = {"x_mm": 1200, "radius_m": 0.15, "reachable": False, "heading_deg": {"uniform": [-10, 10]}}
    from_above = [[1, 0, 0, 1.2], [0, -1, 0, 0], [0, 0, -1, 0.55], [0, 0, 0, 1]]
    changes = {
        "image": {"width": 640, "height": 480},
        "objects.block": None,
        "objects.thing": {"shape": str(tmp_path / "thing.ply"), "unit": "m", "upright": True, "place": place},
        "camera.calibrated": {"K": K, "distortion": distortion, "link_from_camera": from_above},
        "camera.keep": None,
        "labels.extras": ["boxes"],
    }
    along_edges = np.linspace(*mesh.vertices[mesh.edges_unique.T], 100).reshape(-1, 3)
    for label in labels_of("coarse", 30, changes):
        thing = label["objects"]["thing"]
        pixels = project(label, trimesh.transform_points(along_edges, np.array(thing["base_from_object"])))
        np.testing.assert_allclose(thing["box"], [*pixels.min(axis=0), *pixels.max(axis=0)], atol=0.1)


def test_a_tip_behind_the_camera_has_no_pixel_and_a_target_outside_the_image():
    cameras = [
        {"K": K, "link": "tool0", "link_from_camera": [[1, 0, 0, 0.05], [0, 1, 0, 0], [0, 0, 1, z], [0, 0, 0, 1]]}
        for z in (-0.1, 0.17)
    ]
    changes = {"image": {"width": 640, "height": 480}, "camera.calibrated": cameras, "camera.keep": None}
    changes["robot.tool_down.height_mm"] = 250
    ahead, behind = labels_of("tool", 1, changes)
    tip = np.array(behind["tool"]["base_from_tool"])[:, 3]
    assert (behind["camera"]["camera_from_base"] @ tip)[2] < 0.01
    assert behind["tool"]["pixel"] == [0, 0]
    assert behind["target"] == {"x": -1, "y": -1}
    np.testing.assert_allclose(ahead["tool"]["pixel"], project(ahead, [tip[:3]])[0], atol=1e-6)
    assert behind.keys() == ahead.keys()


@pytest.mark.slow
def test_the_tool_target_is_the_tips_place_in_a_non_square_image():
    for label in labels_of("tool", 200, {"image.width": 320, "image.height": 180}):
        (pixel,) = project(label, [np.array(label["tool"]["base_from_tool"])[:3, 3]])
        np.testing.assert_allclose(label["tool"]["pixel"], pixel, atol=1e-6)
        np.testing.assert_allclose(list(label["target"].values()), (pixel + 0.5) / [320, 180], atol=1e-8)
        assert all(0.0625 < value < 0.9375 for value in label["target"].values())
