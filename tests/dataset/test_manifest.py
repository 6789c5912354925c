"""What a manifest's plain data says about its dataset."""

import pytest

import synthgen
from synthgen.dataset.manifest import can_distort

CALIBRATED = {
    "K": [[60, 0, 32], [0, 60, 24], [0, 0, 1]],
    "link_from_camera": [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 1.5], [0, 0, 0, 1]],
}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, False),
        ({"camera.lens.k1": {"choice": [0, 0]}}, False),
        ({"camera.lens.p2": {"uniform": [0, 0.01]}}, True),
        ({"camera.calibrated": [CALIBRATED]}, False),
        ({"camera.calibrated": [CALIBRATED, CALIBRATED | {"distortion": [0.01, 0, 0, 0, 0]}]}, True),
    ],
)
def test_a_lens_can_distort_only_if_a_coefficient_can_differ_from_zero(overrides, expected):
    assert can_distort(synthgen.load_spec("coarse", overrides).resolved()) is expected
