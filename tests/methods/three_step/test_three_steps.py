"""The way from photographs to crops, and from per-view beliefs to a pose in the base frame."""

import numpy as np
import pytest
from beliefs import BLANK_IMAGE_AND_WINDOW, COARSE, FINE, TOOL, close_up_view, gaussian_belief, pose_in_tool_frame
from hypothesis import given
from hypothesis import strategies as st

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step import steps
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import View

offsets = st.floats(-0.05, 0.05)
angles = st.floats(-7, 7)


@given(offsets, offsets, angles, angles, angles, st.floats(-0.005, 0.005))
def test_true_beliefs_from_two_clamp_poses_give_the_true_pose(along, across, theta, heading, turn, shift):
    place = (0.3 - 0.1j) + complex(along, across) * np.exp(1j * heading) * 0.7
    block = (place.real, place.imag, theta)
    tools = [(0.3, -0.1, heading), (0.3 + shift, -0.1, heading + turn)]
    estimate = steps.fuse(
        [close_up_view(gaussian_belief(FINE, *pose_in_tool_frame(tool, block)), tool) for tool in tools]
    )
    assert (estimate.x, estimate.y) == pytest.approx(block[:2], abs=2e-4)
    assert abs(np.sin(estimate.theta - theta)) < np.radians(0.2)
    assert 0 <= estimate.theta < np.pi
    assert estimate.confidence > 0.7


def test_a_second_view_decides_between_two_peaks():
    here = gaussian_belief(FINE, 0.03, 0.01, 1)
    there = gaussian_belief(FINE, -0.03, -0.01, 1)
    two_peaks = Belief(FINE, np.logaddexp(here.place, there.place + 0.1), here.angle)
    alone = steps.fuse([close_up_view(two_peaks, (0, 0, 0))])
    assert alone.x == pytest.approx(-0.03, abs=1e-3)
    assert alone.confidence < 0.5
    vague = Belief(FINE, here.place / 10, here.angle)
    assert steps.fuse([close_up_view(two_peaks, (0, 0, 0)), close_up_view(vague, (0, 0, 0))]).x == pytest.approx(
        0.03, abs=1e-3
    )


def test_a_fine_pose_far_from_the_coarse_one_has_no_confidence():
    fine = close_up_view(gaussian_belief(FINE, 0, 0, 1), (0.3, 0, 0))
    agreeing = View(*BLANK_IMAGE_AND_WINDOW, gaussian_belief(COARSE, 0.32, 0, 1))
    disagreeing = View(*BLANK_IMAGE_AND_WINDOW, gaussian_belief(COARSE, -0.2, 0, 1))
    assert steps.fuse([agreeing, fine]).confidence > 0.5
    assert steps.fuse([disagreeing, fine]).confidence < 0.01


class FindsWhite:
    """Stands for a tool network that is exact, and unsure of an image without the white dot."""

    size = 256, 256

    def __call__(self, images):
        return [self._belief(image) for image in images]

    def _belief(self, image):
        weights = image[..., 0].astype(float)
        if not weights.any():
            return Belief.of(TOOL, {})
        shares = (np.arange(256) + 0.5) / 256
        x = weights.sum(axis=0) @ shares / weights.sum()
        y = weights.sum(axis=1) @ shares / weights.sum()
        return gaussian_belief(TOOL, x, y)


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
    network = FindsWhite()
    image = np.zeros((height, width, 3), np.uint8)
    image[v - 20 : v + 21, u - 20 : u + 21] = 255
    tip_view = steps.find_tip(network, image)
    assert tip_view.tip == pytest.approx((u, v), abs=0.3)
    view = steps.predict_close_up(network, tip_view, 2.5, Pose(0, 0, 0))
    assert view.window.width == view.window.height == 0.4 * min(width, height)
    assert view.belief.best()[:2] == pytest.approx((0.5, 0.43), abs=0.005)
