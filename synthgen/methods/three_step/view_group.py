"""The evidence of several photographs together: whether they show the robot, and at which places an object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.geometry.planar import Pose
from synthgen.geometry.transforms import Z, rotation_about
from synthgen.methods.three_step.evidence import Evidence, Sighting

# Photographs from directions this close share their mistakes, so they count as one.
_SAME_DIRECTION_COSINE = np.cos(np.radians(8))
_MISS_PROBABILITY = 0.2  # That a view has no sighting of an object that is there, as when the arm hides it.
_SECOND_MISS_PROBABILITY = 0.5  # The same for a further object, which the detector has learnt to overlook.
_MATCH_STDS = 2  # A sighting's support for a place falls off as a Gaussian of this many of its standard deviations.
_MAX_MATCH_STDS = 5  # A sighting that is further from a place is of something else.


class Place(NamedTuple):
    """Where an object may be."""

    pose: Pose
    log_odds: float


class _ViewSightings(NamedTuple):
    """One view's sightings, in the base frame."""

    sightings: list[Sighting]
    line_of_sight: np.ndarray  # (3,)
    weight: float  # one over the number of views from its direction
    trust: float  # the probability that it has found the reference. If not, its sightings lie at random.


class ViewGroup:
    """Some overviews, or some close-ups. `slack` is the standard deviation of a place that they are asked about."""

    def __init__(self, views: Sequence[_ViewSightings], slack: float) -> None:
        self.views = views
        self.slack = slack

    @classmethod
    def of(cls, evidence: Sequence[Evidence], frames: Sequence[Pose], slack: float) -> "ViewGroup":
        """Return the group of some views. `frames` are the poses of their references in the base frame."""
        views = []
        for each, frame, weight in zip(evidence, frames, direction_weights(evidence), strict=True):
            sightings = [sighting.in_parent_frame(frame, each.period) for sighting in each.sightings]
            line_of_sight = rotation_about(Z, frame.theta) @ each.line_of_sight
            views.append(_ViewSightings(sightings, line_of_sight, weight, special.expit(each.reference_log_odds)))
        return cls(views, slack)

    def log_odds_at(self, pose: Pose, miss_probability: float = _MISS_PROBABILITY) -> float:
        """Return the log-likelihood ratio of an object being at a place, against there being none."""
        total = 0.0
        for view in self.views:
            ratio = miss_probability + sum(self._support(sighting, pose) for sighting in view.sightings)
            total += view.weight * np.log(1 - view.trust + view.trust * ratio)
        return float(total)

    def matches(self, pose: Pose) -> list[Sighting | None]:
        """Return each view's sighting of the object at a place, or None if it has none."""
        matches = []
        for view in self.views:
            near = [each for each in view.sightings if each.squared_distance(pose, self.slack) < _MAX_MATCH_STDS**2]
            matches.append(max(near, key=lambda each: self._support(each, pose), default=None))
        return matches

    def other_places(self, pose: Pose, min_log_odds: float) -> list[Place]:
        """Return the places of further objects than one at `pose`, the likeliest first."""
        views = []
        for view, match in zip(self.views, self.matches(pose), strict=True):
            views.append(view._replace(sightings=[each for each in view.sightings if each is not match]))
        rest = ViewGroup(views, self.slack)
        poses = [each.pose for view in views for each in view.sightings]
        places = [Place(other, rest.log_odds_at(other, _SECOND_MISS_PROBABILITY)) for other in poses]
        best = max(places, key=lambda place: place.log_odds, default=None)
        if best is None or best.log_odds < min_log_odds:
            return []
        return [best, *rest.other_places(best.pose, min_log_odds)]

    def _support(self, sighting: Sighting, pose: Pose) -> float:
        return np.exp(sighting.log_odds - sighting.squared_distance(pose, self.slack) / (2 * _MATCH_STDS**2))


def direction_weights(evidence: Sequence[Evidence]) -> list[float]:
    """Return a weight for each view, such that the views from one direction together have a weight of one."""
    lines_of_sight = np.array([each.line_of_sight for each in evidence]).reshape(-1, 3)
    return (1 / (lines_of_sight @ lines_of_sight.T > _SAME_DIRECTION_COSINE).sum(axis=1)).tolist()
