"""Several jobs may add to one dataset, even at the same time, but only if they ask for the same data."""

import shutil

import pytest
from helpers import ROOT, SMALL, SMALL_JOB, contents, invoke, start

pytestmark = pytest.mark.slow


def test_parts_may_start_together_and_run_twice(reference, tmp_path):
    parts = [start(*SMALL_JOB, "--out", tmp_path, "--part", part, "--workers", 1) for part in ("2/3", "0/3", "0/3")]
    assert [part.wait(200) for part in parts] == [0, 0, 0]
    assert invoke("status", tmp_path, status=1).startswith("4 of 6 shards, 70 of 110 images")
    assert "is complete" in invoke(*SMALL_JOB, "--out", tmp_path, "--part", "1/3")
    assert contents(tmp_path) == contents(reference)


def test_rival_jobs_that_start_together_do_not_mix(tmp_path):
    rivals = [start(*SMALL_JOB, "--out", tmp_path, "--seed", i, "--part", f"{i}/2", "--workers", 1) for i in (0, 1)]
    assert sorted(rival.wait(200) for rival in rivals) == [0, 2]
    assert len(list(tmp_path.glob("receipts/*"))) == 3


def test_other_inputs_or_engines_are_refused_but_moved_files_are_not(tmp_path):
    root = shutil.copytree(ROOT / "assets/irb120", tmp_path / "robot")
    job = ["render", *SMALL, "--n", 4, "--shard-size", 2, "--out", tmp_path / "out"]
    invoke(*job, "--robot", root / "irb120.urdf", "--part", "0/2")
    moved = root.rename(tmp_path / "moved") / "irb120.urdf"
    assert "is complete" in invoke(*job, "--robot", moved)
    moved.write_text(moved.read_text().replace("0 0 0.29", "0 0 0.2901"))
    message = invoke(*job, "--robot", moved, "--engine", "cycles", status=2)
    assert all(key in message for key in ("inputs.robot: its content differs", "engine"))
