"""The order of a box's corners and edges. The other transforms are tested through kinematics and projection."""

import numpy as np

from synthgen.geometry.transforms import BOX_EDGES, box_corners


def test_the_edges_join_corners_along_each_axis_four_times():
    corners = box_corners(np.array([[0, 0, 0], [1, 2, 4]]))
    sides = corners[BOX_EDGES[:, 0]] - corners[BOX_EDGES[:, 1]]
    assert sorted(sides.tolist()) == [[0, 0, 4]] * 4 + [[0, 2, 0]] * 4 + [[1, 0, 0]] * 4
    assert len(np.unique(BOX_EDGES, axis=0)) == 12
