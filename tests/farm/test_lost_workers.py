"""A worker that crashes or hangs is replaced, and a scene that always fails is named.

The commands run in a subprocess, since a randomizer that crashes its process must never run in pytest's.
"""

import os

import pytest
from helpers import SMALL_JOB, invoke, refuse, succeed

from synthgen import Dataset

pytestmark = pytest.mark.slow

SABOTEUR = """
import ctypes, os, pathlib, time

def once(scene, rng):
    mark = pathlib.Path(os.environ["MARKS"], str(scene.index))
    if scene.index in (25, 70) and not mark.exists():
        mark.touch()
        if scene.index == 25:
            ctypes.string_at(0)
        time.sleep(600)

def always(scene, rng):
    if scene.index == 25:
        ctypes.string_at(0)

def raises(scene, rng):
    1 / (int(scene.index) - 25)
"""


def test_workers_that_crash_or_hang_are_replaced(reference, tmp_path):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    sabotage = ["--set", "randomizers=saboteur:once", "--timeout", 8, "--workers", 1, "--out", "out"]
    succeed(*SMALL_JOB, *sabotage, cwd=tmp_path, env=os.environ | {"MARKS": str(tmp_path)})
    assert (tmp_path / "25").exists()
    assert (tmp_path / "70").exists()
    assert [sample.label for sample in Dataset(tmp_path / "out")] == [sample.label for sample in Dataset(reference)]


def test_a_scene_that_always_fails_is_named_and_the_rest_is_rendered(tmp_path):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    message = refuse(*SMALL_JOB, "--set", "randomizers=saboteur.py:always", "--out", "out", cwd=tmp_path, status=1)
    assert "killed by SIGSEGV on scene 25" in message
    assert Dataset(tmp_path / "out", partial=True).shards == [0, 2, 3, 4, 5]
    assert "add --run-code" in invoke("verify", tmp_path / "out", "--repair", status=2)
    assert "scene 25: ZeroDivisionError" in refuse(*SMALL_JOB, "--set", "randomizers=saboteur:raises", cwd=tmp_path)
