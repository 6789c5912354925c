"""The ArUco baseline."""

import pytest
from helpers import invoke

import synthgen
from synthgen.dataset.cases import read_cases
from synthgen.evaluate.block.marker import MarkerBaseline
from synthgen.evaluate.block.run import run_evaluation

pytest_plugins = ["lab_fixtures"]
pytestmark = pytest.mark.slow


def test_the_marker_baseline_is_exact_with_fixed_cameras_and_refuses_others(lab, tmp_path):
    # The middle of each camera's image, at the same resolution, shows the block with a quarter of the pixels.
    K = [[2250, 0, 319.5], [0, 2250, 239.5], [0, 0, 1]]
    overrides = {f"camera.calibrated.{camera}.K": K for camera in range(3)} | {"image.width": 640, "image.height": 480}
    synthgen.render_dataset(synthgen.load_spec("lab-marker", overrides), tmp_path / "marked", n=24)
    summary = run_evaluation(MarkerBaseline(read_cases(tmp_path / "marked"))).summary()
    assert summary["grasp"]["poses"] == 4
    assert summary["grasp"]["success"] >= 0.75
    assert summary["grasp"]["median_error"] < 0.002
    assert "more than 20 poses" in invoke("evaluate", lab, "--method", "marker", cwd=tmp_path, status=2)
