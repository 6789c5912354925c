"""BOP's results, as programs and spreadsheets save them."""

import numpy as np
import pytest

from synthgen.formats.bop_results import read_results


@pytest.mark.parametrize("heading", ["", "Results\nscene_id;im_id;obj_id;score;R;t;time\n"])
@pytest.mark.parametrize(
    "pose", ["0,6 -0,8 0,0 0,8 0,6 0,0 0,0 0,0 1,0;1,5 2,0 900,125", "0.6 -0.8 0 0.8 0.6 0 0 0 1;1.5 2 900.125"]
)
def test_bop_results_may_have_semicolons_and_decimal_commas(tmp_path, heading, pose):
    (tmp_path / "results.csv").write_text(f"{heading}2;3;5;0,9;{pose};-1\n")
    wanted = [[0.6, -0.8, 0, 0.0015], [0.8, 0.6, 0, 0.002], [0, 0, 1, 0.900125], [0, 0, 0, 1]]
    np.testing.assert_allclose(read_results(tmp_path / "results.csv")[2, 3, 5], [wanted])
