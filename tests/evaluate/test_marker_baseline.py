"""The ArUco baseline."""

import pytest
from helpers import invoke

from synthgen.dataset.cases import read_cases
from synthgen.evaluate.block.marker import MarkerBaseline
from synthgen.evaluate.block.run import run_contestant

pytest_plugins = ["lab_fixtures"]
pytestmark = pytest.mark.slow


def test_the_marker_baseline_is_exact_with_fixed_cameras_and_refuses_others(lab, tmp_path):
    invoke("render", "--task", "lab-marker", "--n", 24, "--out", tmp_path / "marked")
    summary = run_contestant(MarkerBaseline(read_cases(tmp_path / "marked"))).summary()
    assert summary["grasp"]["poses"] == 4
    assert summary["grasp"]["success"] >= 0.75
    assert summary["grasp"]["median_error"] < 0.002
    assert "more than 20 poses" in invoke("evaluate", lab, "--method", "marker", cwd=tmp_path, status=2)
