"""`synthgen score` by BOP's measures."""

import json

import numpy as np
import pytest
import trimesh
from helpers import invoke
from scipy.spatial.transform import Rotation

import synthgen
from synthgen.errors import InputError
from synthgen.evaluate.bop import recall


def test_bops_published_recalls_are_reproduced(data, tmp_path):
    (results,) = data.glob("bop/results/cnos-*.csv")
    invoke("score", results, data / "bop/lmo", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [round(scores[key], 6) for key in ("ar_mssd", "ar_mspd")] == [0.494118, 0.606713]
    assert (scores["targets"], scores["missing"]) == (1445, 240)


@pytest.fixture
def cylinders(tmp_path):
    """A BOP dataset of two cylinders, 100 mm across, in an image 1280 wide."""
    root = tmp_path / "bop"
    (root / "test/000001").mkdir(parents=True)
    (root / "models").mkdir()
    trimesh.creation.cylinder(30, 80, sections=64).export(root / "models/obj_000001.ply")
    info = {"diameter": 100, "symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}]}
    truths = [{"obj_id": 1, "cam_R_m2c": np.eye(3).ravel().tolist(), "cam_t_m2c": [x, 0, 1040]} for x in (-200, 200)]
    files = {
        "models/models_info.json": {"1": info},
        "camera.json": {"width": 1280},
        "test/000001/scene_gt.json": {"0": truths},
        "test/000001/scene_camera.json": {"0": {"cam_K": [1000, 0, 640, 0, 1000, 480, 0, 0, 1]}},
    }
    for name, content in files.items():
        (root / name).write_text(json.dumps(content))
    return root


def write_results(path, estimates):
    """Each estimate is its score, its turn about the cylinder's axis in degrees, and its x in millimetres."""
    lines = []
    for score, degrees, x_mm in estimates:
        rotation = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
        lines.append(f"1,0,1,{score},{' '.join(map(str, rotation.ravel()))},{x_mm} 0 1040,-1")
    path.write_text("\n".join(lines))
    return path


def test_bop_matches_instances_by_score_and_forgives_symmetries(cylinders, tmp_path):
    def recalls(*estimates):
        summary = recall.score_results(write_results(tmp_path / "results.csv", estimates), cylinders)
        return [summary[measure] for measure in recall.MEASURES]

    assert recalls((0.9, 0, 200), (0.8, 70, -200)) == [0.5, 1, 1, 1]
    assert recalls((0.1, 0, -200), (0.9, 0, 200), (0.8, 0, 200)) == [0.5] * 4
    assert recalls((0.9, 0, 222), (0.8, 0, -200))[2:] == [0.8, 0.9]  # 22 mm, and 11 px of an image 640 wide.
    with pytest.raises(InputError, match="results.csv:1.*finite"):
        recalls((0.9, 0, "nan"))


def test_results_for_a_bop_dataset_may_have_any_name(cylinders, tmp_path):
    results = write_results(tmp_path / "results.txt", [(0.9, 0, 200), (0.8, 0, -200)])
    assert synthgen.score_poses(results, cylinders).data["add"] == 1


def test_score_poses_gives_what_the_command_writes(cylinders, tmp_path):
    results = write_results(tmp_path / "results.csv", [(0.9, 0, 222), (0.8, 0, -200)])
    printed = invoke("score", results, cylinders, "--json", tmp_path / "scores.json")
    scores = synthgen.score_poses(results, cylinders)
    assert scores.data == json.loads((tmp_path / "scores.json").read_text())
    assert scores.text in printed
    assert "0.800000" in scores.text
