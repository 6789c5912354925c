"""The benchmarks' scenes, and the way from per-view answers to a pose in the base frame."""

import numpy as np
import pytest
from beliefs import COARSE, FINE, NOTHING, TOOL, around, close, seen_from
from helpers import labels_of
from hypothesis import given
from hypothesis import strategies as st

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step import steps
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import View


@pytest.mark.parametrize("preset", ["lab", "field", "adv"])
def test_benchmarks_follow_the_papers_appendix(preset):
    labels = labels_of(preset, 12)
    for first in range(0, len(labels), 9):
        views = labels[first : first + 9]
        assert [(v["step"], v["camera"]["id"]) for v in views] == [(s, c) for s in range(3) for c in range(3)]
        assert all(v["target"] == views[0]["target"] and v["camera"]["width"] == 1080 for v in views)
        assert all(v["camera"] == views[v["camera"]["id"]]["camera"] for v in views)
        assert views[0]["objects"]["block"]["size"] == pytest.approx([0.08, 0.05, 0.04])
        down, turned = (np.array(views[i]["tool"]["base_from_tool"]) for i in (3, 6))
        for tool in (down, turned):
            assert tool[:3, 2] == pytest.approx([0, 0, -1], abs=1e-3)
            assert tool[:3, 3] == pytest.approx([*down[:2, 3], 0.15], abs=1e-3)
        assert np.cross(down[:3, 0], turned[:3, 0]) == pytest.approx([0, 0, 1], abs=1e-3)
        block = [views[0]["target"][key] for key in ("x", "y", "theta")]
        assert np.abs(seen_from([*down[:2, 3], np.arctan2(down[1, 0], down[0, 0])], block)[:2]).max() <= 0.0605
        eyes = np.array([np.linalg.inv(v["camera"]["camera_from_base"])[:2, 3] for v in views[:3]]) @ [1, 1j]
        assert np.abs(np.angle(eyes[:, None] / eyes, deg=True)).max() <= 135


offsets, angles = st.floats(-0.05, 0.05), st.floats(-7, 7)


@given(offsets, offsets, angles, angles, angles, st.floats(-0.005, 0.005))
def test_true_beliefs_from_two_clamp_poses_give_the_true_pose(along, across, theta, heading, turn, step):
    place = (0.3 - 0.1j) + complex(along, across) * np.exp(1j * heading) * 0.7
    block, tools = (place.real, place.imag, theta), [(0.3, -0.1, heading), (0.3 + step, -0.1, heading + turn)]
    found = steps.fuse([close(around(FINE, *seen_from(tool, block)), tool) for tool in tools])
    assert (found.x, found.y) == pytest.approx(block[:2], abs=2e-4)
    assert abs(np.sin(found.theta - theta)) < np.radians(0.2)
    assert 0 <= found.theta < np.pi
    assert found.confidence > 0.7


def test_a_second_view_decides_between_two_peaks():
    here, there = around(FINE, 0.03, 0.01, 1), around(FINE, -0.03, -0.01, 1)
    torn = Belief(FINE, np.logaddexp(here.place, there.place + 0.1), here.angle)
    alone = steps.fuse([close(torn, (0, 0, 0))])
    assert alone.x == pytest.approx(-0.03, abs=1e-3)
    assert alone.confidence < 0.5
    vague = Belief(FINE, here.place / 10, here.angle)
    assert steps.fuse([close(torn, (0, 0, 0)), close(vague, (0, 0, 0))]).x == pytest.approx(0.03, abs=1e-3)


def test_a_fine_pose_far_from_the_coarse_one_has_no_confidence():
    fine = close(around(FINE, 0, 0, 1), (0.3, 0, 0))
    agreeing, other = (View(*NOTHING, around(COARSE, x, 0, 1)) for x in (0.32, -0.2))
    assert steps.fuse([agreeing, fine]).confidence > 0.5
    assert steps.fuse([other, fine]).confidence < 0.01


class FindsWhite:
    """Stands for a tool network that is exact, and unsure of an image without the white dot."""

    size = 256, 256

    def __call__(self, images):
        self.shown, beliefs = images, []
        for image in images:
            weights, shares = image[..., 0].astype(float), (np.arange(256) + 0.5) / 256
            if weights.any():
                beliefs.append(around(TOOL, *(weights.sum(axis=a) @ shares / weights.sum() for a in (0, 1))))
            else:
                beliefs.append(Belief.of(TOOL, {}))
        return beliefs


@pytest.mark.parametrize(
    ("width", "height", "u", "v"),
    [
        (1080, 1080, 400, 500),
        (1080, 1080, 50, 1010),
        (1920, 1080, 1700, 300),
        (1920, 1080, 250, 600),
        (3000, 4000, 1500, 3200),
    ],
)
def test_the_close_up_is_cut_around_the_tip_of_any_photograph(width, height, u, v):
    image, network = np.zeros((height, width, 3), np.uint8), FindsWhite()
    image[v - 20 : v + 21, u - 20 : u + 21] = 255
    found = steps.find_tip(network, image)
    assert found.tip == pytest.approx((u, v), abs=0.3)
    view = steps.close_up(network, found, 2.5, Pose(0, 0, 0))
    assert view.window[2:] == (0.4 * min(width, height),) * 2
    assert view.belief.best()[:2] == pytest.approx((0.5, 0.43), abs=0.005)
