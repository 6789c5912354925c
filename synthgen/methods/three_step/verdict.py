"""Decides whether a fused pose is an answer, and how probable it is that it is right.

The beliefs assume one robot and one object. The views' evidence tests those assumptions, and the confidence is the
product of the probabilities that they hold and that the pose is then within the step's tolerance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.fitting.tolerances import COARSE, GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.text import pose_text
from synthgen.methods.three_step.arm_errors import Measurement, chance_despite_arm
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.evidence import Evidence
from synthgen.methods.three_step.view_group import Place, ViewGroup, direction_weights

# Metres. The views' errors in the reference's heading and scale move all their sightings by about this much.
_OVERVIEW_SLACK = 0.02
_CLOSE_UP_SLACK = 0.004

# These are in log-odds. Below zero, the robot or the object is taken to be absent.
_POSSIBLE_OBJECT = 0.7  # A further object that reaches this is reported.
_CERTAIN_OBJECT = 3.5  # One that reaches this rules out a single answer.
_CERTAIN_ABSENCE = -2  # A photograph in which the robot is less likely than this gets a warning.
# The verifier's weight decay shrinks its log-odds, and the robot and the object are more often there than not.
_LOG_ODDS_GAIN = 2
_PRIOR_LOG_ODDS = 2


class EvidenceView(NamedTuple):
    """What a verdict needs of one view."""

    belief: Belief  # resampled in the frame in which the views are fused
    evidence: Evidence
    frame: Pose  # of the view's own reference, in the base frame


class Verdict(NamedTuple):
    """`why_not` is empty if the pose is an answer. `candidates` are all the objects that were seen."""

    confidence: float
    why_not: str = ""
    candidates: tuple[Pose, ...] = ()
    warnings: tuple[str, ...] = ()


def judge_coarse(pose: Pose, overviews: Sequence[EvidenceView]) -> Verdict:
    """Return the verdict on the pose that the overviews give together."""
    robot_log_odds = _median_reference_log_odds(overviews)
    if robot_log_odds < 0:
        return _unknown_reference("robot", overviews)
    group = _group(overviews, _OVERVIEW_SLACK)
    log_odds = group.log_odds_at(pose)
    others = group.other_places(pose, _POSSIBLE_OBJECT)
    if log_odds < 0:
        return _no_object(others)

    candidates = (pose, *(place.pose for place in others))
    if others and others[0].log_odds >= _CERTAIN_OBJECT:
        return _ambiguous(candidates)
    confidence = _fuse_independent(overviews).chance_within(COARSE.distance, of=pose)
    confidence *= _probability(robot_log_odds) * _probability(log_odds)
    return Verdict(confidence, "", candidates, _warnings(others, overviews))


def judge_fine(
    pose: Pose, frame: Pose, close_ups: Sequence[EvidenceView], overviews: Sequence[EvidenceView]
) -> Verdict:
    """Return the verdict on the pose that the close-ups give, fused in the tool's `frame`. Overviews are optional."""
    if overviews and _median_reference_log_odds(overviews) < 0:
        return _unknown_reference("robot", overviews)
    tool_log_odds = _median_reference_log_odds(close_ups)
    if tool_log_odds < 0:
        return _unknown_reference("tool", close_ups)

    near = _group(close_ups, _CLOSE_UP_SLACK)
    far = _group(overviews, _OVERVIEW_SLACK)
    near_log_odds = near.log_odds_at(pose)
    far_log_odds = far.log_odds_at(pose)
    far_others = far.other_places(pose, _POSSIBLE_OBJECT)
    if near_log_odds < 0 or near_log_odds + far_log_odds < 0:
        return _no_object(far_others, " below the tool")
    if far_log_odds < 0 and far_others and far_others[0].log_odds >= _CERTAIN_OBJECT:
        why_not = (
            f"the close-ups put it at {pose_text(*pose)}, and the whole views at {pose_text(*far_others[0].pose)}. "
            "Check the tool's pose, and that nothing has moved"
        )
        return Verdict(0.0, why_not, (pose, far_others[0].pose))

    near_others = near.other_places(pose, _POSSIBLE_OBJECT)
    others = near_others + [place for place in far_others if not _is_among(place, near_others)]
    candidates = (pose, *(place.pose for place in others))
    belief = _fuse_independent(close_ups)
    # Putting the tool above one object chooses it, so only a second one below the tool leaves a doubt.
    if any(place.log_odds >= _CERTAIN_OBJECT and belief.covers(place.pose.relative_to(frame)) for place in near_others):
        return _ambiguous(candidates)

    confidence = belief.chance_within(GRASP.distance, GRASP.angle, of=pose.relative_to(frame))
    confidence *= _probability(tool_log_odds) * _probability(near_log_odds + far_log_odds)
    measurements = _measurements(pose, near, follow_tool=True) + _measurements(pose, far, follow_tool=False)
    confidence *= chance_despite_arm(measurements)
    return Verdict(confidence, "", candidates, _warnings(others, overviews))


def _group(views: Sequence[EvidenceView], slack: float) -> ViewGroup:
    return ViewGroup.of([view.evidence for view in views], [view.frame for view in views], slack)


def _median_reference_log_odds(views: Sequence[EvidenceView]) -> float:
    """Of an even number of views, it takes the better of the two middle ones."""
    return sorted(view.evidence.reference_log_odds for view in views)[len(views) // 2]


def _probability(log_odds: float) -> float:
    return float(special.expit(_LOG_ODDS_GAIN * log_odds + _PRIOR_LOG_ODDS))


def _fuse_independent(views: Sequence[EvidenceView]) -> Belief:
    """Return the views' product, in which more photographs from one direction add no certainty."""
    weights = direction_weights([view.evidence for view in views])
    beliefs = []
    for view, weight in zip(views, weights, strict=True):
        beliefs.append(view.belief.raised_to(weight, weight * view.evidence.angle_exponent))
    return Belief.fuse(beliefs)


def _measurements(pose: Pose, group: ViewGroup, follow_tool: bool) -> list[Measurement]:
    """Return the group's sightings of the object at `pose`."""
    measurements = []
    for sighting, view in zip(group.matches(pose), group.views, strict=True):
        if sighting is not None and sighting.log_odds >= 0:
            measurements.append(Measurement(sighting, view.weight, view.line_of_sight, follow_tool))
    return measurements


def _is_among(place: Place, others: list[Place]) -> bool:
    distances = [np.hypot(place.pose.x - other.pose.x, place.pose.y - other.pose.y) for other in others]
    return any(distance < COARSE.distance for distance in distances)


def _unknown_reference(name: str, views: Sequence[EvidenceView]) -> Verdict:
    if views[0].evidence.is_of_cell:
        name = "cell"
    count = sum(view.evidence.reference_log_odds < 0 for view in views)
    where = f"{count} of the {len(views)} photographs" if len(views) > 1 else "the photograph"
    why_not = (
        f"the {name} that the networks were trained on is not in {where}. It may be another {name}, hidden or blurred"
    )
    return Verdict(0.0, why_not)


def _no_object(others: list[Place], where: str = "") -> Verdict:
    if not others:
        return Verdict(0.0, f"no block was found{where}")
    why_not = (
        f"no block was found{where or ' at the likeliest place'}, though one may be at {pose_text(*others[0].pose)}"
    )
    return Verdict(0.0, why_not, tuple(place.pose for place in others))


def _ambiguous(candidates: tuple[Pose, ...]) -> Verdict:
    places = "; ".join(pose_text(*pose) for pose in candidates)
    return Verdict(0.0, f"it is ambiguous, since there are {len(candidates)} blocks: at {places}", candidates)


def _warnings(others: list[Place], overviews: Sequence[EvidenceView]) -> tuple[str, ...]:
    warnings = [f"There may be another block, at {pose_text(*place.pose)}." for place in others]
    for number, view in enumerate(overviews, start=1):
        if view.evidence.reference_log_odds < _CERTAIN_ABSENCE:
            name = "cell" if view.evidence.is_of_cell else "robot"
            warnings.append(f"The {name} was not recognized in photograph {number} of {len(overviews)}.")
    return tuple(warnings)
