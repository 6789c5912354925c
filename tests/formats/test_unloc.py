"""pictures_data.txt, as spreadsheets save it."""

import math

import pytest

from synthgen.formats.unloc import read_unloc


def test_pictures_data_may_have_semicolons_and_decimal_commas(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "pictures_data.txt").write_text("pict_path;X;Y;Rot\na.png;312,5;-40,125;90,0;none;none;none;0;0;1;4\n")
    (case,) = read_unloc(tmp_path).cases
    assert case.truth == pytest.approx((0.3125, -0.040125, math.pi / 2))
