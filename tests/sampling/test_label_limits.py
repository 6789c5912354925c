"""Labels where a lens bows edges or the tool is behind the camera, and the report of what a scene lacks."""

import re

import numpy as np
import pytest
import trimesh
from helpers import SMALL, invoke, labels_of
from oracles import project
from release import FIXTURES

from synthgen.viewing.report import report

K = [[400, 0, 319.5], [0, 400, 239.5], [0, 0, 1]]
BAR = trimesh.creation.box([0.5, 0.06, 0.04])
# Its hull has long edges where the mesh has none, so that a box around the hull would be too large.
DUMBBELL = trimesh.util.concatenate(
    [trimesh.creation.box(bounds=[[x - 0.02, -0.03, 0], [x + 0.02, 0.03, 0.04]]) for x in (-0.23, 0.23)]
)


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


@pytest.mark.filterwarnings("ignore:distractors.cube falls short")
def test_the_report_counts_the_distractors_that_fell_short(tmp_path):
    # Three cubes have one and the same place, so that two are left out of each scene.
    cubes = "distractors.cube={shape: box, count: 3, size_mm: 50, place: {x_mm: 900, radius_m: 0}}"
    invoke("render", *SMALL, "--set", cubes, "--n", 6, "--shard-size", 4, "--workers", 1, "--out", tmp_path / "data")
    text = re.sub(r"<[^>]*>", " ", report(tmp_path / "data"))
    assert re.search(r"fell short.*cube +18 +12 +66.7%", text, re.DOTALL)
    assert "fell short" not in report(FIXTURES / "every_pass")
