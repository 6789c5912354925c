"""The scenes of the benchmarks on which the paper tests its three steps."""

import numpy as np
import pytest
from beliefs import pose_in_tool_frame
from helpers import labels_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("preset", ["lab", "field", "adv"])
def test_benchmarks_follow_the_papers_appendix(preset):
    labels = labels_of(preset, 12)
    for first in range(0, len(labels), 9):
        views = labels[first : first + 9]
        check_three_fixed_cameras_see_three_steps(views)
        check_the_clamp_points_down_over_the_block_and_turns(views)


def check_three_fixed_cameras_see_three_steps(views):
    steps_and_cameras = [(view["step"], view["camera"]["id"]) for view in views]
    assert steps_and_cameras == [(step, camera) for step in range(3) for camera in range(3)]
    assert views[0]["objects"]["block"]["size"] == pytest.approx([0.08, 0.05, 0.04])
    for view in views:
        assert view["target"] == views[0]["target"]
        assert view["camera"]["width"] == 1080
        assert view["camera"] == views[view["camera"]["id"]]["camera"]

    base_from_cameras = np.linalg.inv([view["camera"]["camera_from_base"] for view in views[:3]])
    positions = base_from_cameras[:, 0, 3] + 1j * base_from_cameras[:, 1, 3]
    angles_between = np.angle(positions[:, None] / positions, deg=True)
    assert np.abs(angles_between).max() <= 135


def check_the_clamp_points_down_over_the_block_and_turns(views):
    down = np.array(views[3]["tool"]["base_from_tool"])
    turned = np.array(views[6]["tool"]["base_from_tool"])
    x, y = down[:2, 3]
    for tool in (down, turned):
        assert tool[:3, 2] == pytest.approx([0, 0, -1], abs=1e-3)
        assert tool[:3, 3] == pytest.approx([x, y, 0.15], abs=1e-3)
    assert np.cross(down[:3, 0], turned[:3, 0]) == pytest.approx([0, 0, 1], abs=1e-3)

    block = [views[0]["target"][key] for key in ("x", "y", "theta")]
    heading = np.arctan2(down[1, 0], down[0, 0])
    block_from_tool = pose_in_tool_frame([x, y, heading], block)
    assert np.abs(block_from_tool[:2]).max() <= 0.0605
