"""When the paper's method answers, and how sure it is, with made-up evidence in the networks' place."""

from dataclasses import replace

import numpy as np
import pytest
from beliefs import BLANK_IMAGE_AND_WINDOW, COARSE, FINE, close_up_view, gaussian_belief, pose_in_tool_frame

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.evidence import Evidence, Sighting
from synthgen.methods.three_step.steps import View, fuse

BLOCK = (0.3, 0.1, 1.0)
OTHER_BLOCK = (-0.2, 0.3, 0.5)
TOOL = (0.32, 0.09, 0.4)
AZIMUTHS = (0.0, 1.0, 2.0)
ELEVATION = 0.5


def with_evidence(belief, azimuth, places, std, log_odds=5.0, reference=5.0):
    direction = np.cos(ELEVATION) * np.exp(1j * azimuth)
    line_of_sight = np.array([direction.real, direction.imag, -np.sin(ELEVATION)])
    sightings = tuple(Sighting(Pose(*place), std**2 * np.eye(2), log_odds) for place in places)
    return replace(belief, evidence=Evidence(reference, line_of_sight, sightings, np.pi, angle_exponent=1.0))


def overviews(places=(BLOCK,), **odds):
    belief = gaussian_belief(COARSE, *places[0])
    return [View(*BLANK_IMAGE_AND_WINDOW, with_evidence(belief, each, places, 0.006, **odds)) for each in AZIMUTHS]


def close_ups(places=(BLOCK,), reported_tool=TOOL, **odds):
    seen = [pose_in_tool_frame(TOOL, place) for place in places]
    belief = gaussian_belief(FINE, *seen[0])
    return [close_up_view(with_evidence(belief, each, seen, 0.002, **odds), reported_tool) for each in AZIMUTHS]


@pytest.mark.parametrize(
    ("views", "reason"),
    [
        (lambda: overviews(log_odds=-3), "no block was found"),
        (lambda: overviews(reference=-3), "robot that the networks were trained on is not in 3 of the 3"),
        (lambda: overviews([BLOCK, OTHER_BLOCK]), "ambiguous"),
        (lambda: close_ups(log_odds=-3), "no block was found below the tool"),
        (lambda: close_ups(reference=-3), "tool that the networks were trained on"),
        (lambda: overviews(reference=-3) + close_ups(), "robot that the networks were trained on"),
        (lambda: close_ups([BLOCK, (0.35, 0.06, 0.2)]), "ambiguous"),
        (lambda: overviews() + close_ups(reported_tool=(0.1, -0.3, 0.4)), "Check the tool's pose"),
    ],
)
def test_views_that_break_an_assumption_give_no_answer_unless_the_block_is_present(views, reason):
    estimate = fuse(views())
    assert reason in estimate.why_not
    assert np.isnan(estimate.pose).all()
    assert estimate.confidence == 0

    guess = fuse(views(), present=True)
    assert guess.found
    assert np.isfinite(guess.pose).all()
    assert guess.confidence == 0
    assert reason in guess.warnings[0]


def test_the_tool_chooses_between_two_blocks_and_the_other_is_still_reported():
    both = overviews([OTHER_BLOCK, BLOCK])
    assert np.array(fuse(both).candidates) == pytest.approx(np.array([OTHER_BLOCK, BLOCK]), abs=1e-3)
    estimate = fuse(both + close_ups())
    assert np.array(estimate.candidates) == pytest.approx(np.array([BLOCK, OTHER_BLOCK]), abs=1e-3)
    assert estimate.confidence > 0.8
    assert "another block" in estimate.warnings[0]


def test_repeating_a_photograph_adds_no_confidence():
    view = close_ups(log_odds=0.5)[0]
    assert fuse([view] * 10).confidence == pytest.approx(fuse([view]).confidence)
    assert fuse(close_ups(log_odds=0.5)).confidence > fuse([view]).confidence + 0.2


def test_a_tool_that_is_not_where_the_controller_says_lowers_the_confidence():
    assert fuse(overviews() + close_ups()).confidence > 0.85
    estimate = fuse(overviews() + close_ups(reported_tool=np.add(TOOL, (0.018, 0.008, 0))))
    assert estimate.found
    assert estimate.confidence < 0.4


def test_networks_without_a_verifier_say_so_and_distrust_views_that_disagree():
    places = [BLOCK, OTHER_BLOCK, (0.1, -0.4, 0.0)]
    estimate = fuse([View(*BLANK_IMAGE_AND_WINDOW, gaussian_belief(COARSE, *place)) for place in places])
    assert "no verifier" in estimate.warnings[0]
    assert estimate.confidence < 0.01
