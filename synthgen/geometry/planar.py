"""Poses in the plane of the support."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import centred, heading, wrap


class Pose(NamedTuple):
    """A place on the support and a heading, in metres and radians. NaN where it is not known."""

    x: float
    y: float
    theta: float

    @classmethod
    def of(cls, support_from_frame: np.ndarray) -> "Pose":
        """A 4x4 pose, seen from above."""
        return cls(float(support_from_frame[0, 3]), float(support_from_frame[1, 3]), float(heading(support_from_frame)))

    def then(self, inner: "Pose") -> "Pose":
        """`inner`, which is given in this pose's frame, in the frame that this pose is given in."""
        cosine, sine = np.cos(self.theta), np.sin(self.theta)
        x, y = self.x + cosine * inner.x - sine * inner.y, self.y + sine * inner.x + cosine * inner.y
        return Pose(x, y, self.theta + inner.theta)

    def relative_to(self, frame: "Pose") -> "Pose":
        if frame == ORIGIN:  # which keeps a known x when y is not
            return self
        return Pose(0.0, 0.0, -frame.theta).then(Pose(self.x - frame.x, self.y - frame.y, self.theta))

    def wrapped(self, period: float) -> "Pose":
        return Pose(float(self.x), float(self.y), float(wrap(np.asarray(self.theta), period)))


UNKNOWN = Pose(np.nan, np.nan, np.nan)
ORIGIN = Pose(0.0, 0.0, 0.0)


def median(values: np.ndarray, period: float) -> Pose:
    """Of (n, 3) poses, leaving out what is unknown. The angles repeat after `period`."""
    values = values[np.isfinite(values[:, :2]).all(axis=1)]
    if not len(values):
        return UNKNOWN
    angles = values[np.isfinite(values[:, 2]), 2]
    apart = centred(angles - angles[:, None], period)
    x, y = np.median(values[:, :2], axis=0)
    if not len(angles):
        return Pose(x, y, np.nan)
    middle = np.abs(apart).sum(axis=1).argmin()
    return Pose(x, y, angles[middle] + np.median(apart[middle]))
