"""Test sets in the layout of the paper's."""

import shutil

import numpy as np
import pytest
from helpers import invoke
from lab_fixtures import block_pose, tool_pose
from PIL import Image

from synthgen.formats.unloc import read_unloc

pytest_plugins = ["lab_fixtures"]
pytestmark = pytest.mark.slow


def test_unloc_has_the_authors_columns_and_units(lab_unloc, lab_labels):
    header, *lines = (lab_unloc / "pictures_data.txt").read_text().splitlines()
    assert header.startswith("#pict_path, X_abs, Y_abs, Rot_abs, X_tool_abs")
    cells = lines[16].split(",")
    label = lab_labels[16]
    assert cells[8:] == ["1", "5", "1"]
    wanted = np.array([block_pose(label), tool_pose(label)]) * [1000, 1000, 180 / np.pi]
    assert [float(cell) for cell in cells[1:7]] == pytest.approx(wanted.ravel(), abs=1e-3)
    assert Image.open(lab_unloc / cells[0]).size == (1080, 1080)


def test_unloc_rows_may_come_in_any_order_among_unused_pictures(lab_unloc, tmp_path):
    copy = shutil.copytree(lab_unloc, tmp_path / "copy")
    lines = (copy / "pictures_data.txt").read_text().splitlines()
    lines += ["pictures/absent.png, 1, 2, 3, x, x, x, 0, 0, 2, 0", "# the end"]
    (copy / "pictures_data.txt").write_bytes("\r\n".join(lines[::-1]).encode())
    for got, wanted in zip(read_unloc(copy).cases, read_unloc(lab_unloc).cases, strict=True):
        assert got.truth == wanted.truth
        assert [(shot.view, shot.tool) for shot in got.shots] == [(shot.view, shot.tool) for shot in wanted.shots]
    (copy / "pictures/000001_3_2.jpg").unlink()
    assert "000001_3_2.jpg" in invoke("evaluate", copy, cwd=tmp_path, status=2)
