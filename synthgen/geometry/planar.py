"""Planar poses (x, y and heading) on the support, which is the floor or the table's top."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import heading, wrap, wrap_around_zero


class Pose(NamedTuple):
    """A position on the support and a heading, in metres and radians. A component that is not known is NaN."""

    x: float
    y: float
    theta: float

    @classmethod
    def of(cls, support_from_frame: np.ndarray) -> "Pose":
        """Return the planar part of a 4x4 pose: what is seen of it from above."""
        x, y = support_from_frame[:2, 3]
        return cls(float(x), float(y), float(heading(support_from_frame)))

    def compose(self, inner: "Pose") -> "Pose":
        """Compose two poses: take `inner`, which is given in this pose's frame, to this pose's parent frame."""
        cosine = np.cos(self.theta)
        sine = np.sin(self.theta)
        x = self.x + cosine * inner.x - sine * inner.y
        y = self.y + sine * inner.x + cosine * inner.y
        return Pose(x, y, self.theta + inner.theta)

    def relative_to(self, frame: "Pose") -> "Pose":
        """Return this pose as seen from `frame`. Both are given in the same parent frame."""
        if frame == ORIGIN:  # The rotation below would turn a known x into NaN when y is not known.
            return self
        offset = Pose(self.x - frame.x, self.y - frame.y, self.theta)
        return Pose(0.0, 0.0, -frame.theta).compose(offset)

    def wrapped(self, period: float) -> "Pose":
        """Return this pose with its heading in [0, period)."""
        return Pose(float(self.x), float(self.y), float(wrap(np.asarray(self.theta), period)))


UNKNOWN = Pose(np.nan, np.nan, np.nan)
ORIGIN = Pose(0.0, 0.0, 0.0)


def median(values: np.ndarray, period: float) -> Pose:
    """Return the median of (n, 3) poses, leaving out what is not known. The headings repeat after `period` radians."""
    values = values[np.isfinite(values[:, :2]).all(axis=1)]
    if not len(values):
        return UNKNOWN
    x, y = np.median(values[:, :2], axis=0)
    angles = values[np.isfinite(values[:, 2]), 2]
    if not len(angles):
        return Pose(x, y, np.nan)
    # Angles have no order, so their median is taken around the one that is nearest to all the others.
    differences = wrap_around_zero(angles - angles[:, None], period)
    medoid = np.abs(differences).sum(axis=1).argmin()
    return Pose(x, y, angles[medoid] + np.median(differences[medoid]))
