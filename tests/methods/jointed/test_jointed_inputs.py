"""The checks and conversions of a user's RGB-D image."""

import numpy as np
import pytest

from synthgen.methods.jointed.inputs import load_rgbd


def test_a_large_rgbd_image_is_scaled_down_with_its_intrinsics():
    rows, columns = np.indices((100, 16320))
    depth = 1 + columns / 1e4 + rows / 1e2
    K = np.array([[9000, 0, 8100], [0, 9000, 48], [0, 0, 1]])
    small = load_rgbd(np.zeros((100, 16320, 3), np.uint8), depth, K)
    column, row, _ = K @ np.linalg.inv(small.K) @ [1000, 7, 1]
    assert small.depth.shape[1] <= 4096
    assert small.depth[7, 1000] == pytest.approx(1 + column / 1e4 + row / 1e2, abs=1e-5)
