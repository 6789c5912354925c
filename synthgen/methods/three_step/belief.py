"""A distribution over an object's position and angle, from one view or from several together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from synthgen.dataset.bins import Bins
from synthgen.fitting.subpixel import subpixel_offset
from synthgen.geometry.planar import Pose
from synthgen.geometry.transforms import wrap_around_zero
from synthgen.methods.three_step.evidence import Evidence


@dataclass(frozen=True)
class Belief:
    """Log-probabilities over bins, each array up to a constant. The position and the angle are independent.

    Lengths are in metres, or for the tool's network in shares of the image's side. Angles are in radians.
    """

    bins: Bins
    place: np.ndarray  # (x bins, y bins)
    angle: np.ndarray  # (theta bins,), or empty if the bins have no angle
    evidence: Evidence | None = None  # of a single image, if its network has a verifier

    @classmethod
    def of(cls, bins: Bins, heads: Mapping[str, np.ndarray], evidence: Evidence | None = None) -> "Belief":
        """Return the belief in a network's `xy`, or its `x` and `y`, and its `theta`. A missing head is uniform."""

        def head_or_uniform(name: str) -> np.ndarray:
            return heads.get(name, np.zeros(bins.counts.get(name, 0)))

        place = heads["xy"] if "xy" in heads else head_or_uniform("x")[:, None] + head_or_uniform("y")
        return cls(bins, place, head_or_uniform("theta"), evidence)

    @staticmethod
    def fuse(beliefs: Sequence["Belief"]) -> "Belief":
        """Return the product of beliefs over the same bins, which takes their views to be independent."""
        place = np.sum([belief.place for belief in beliefs], axis=0)
        angle = np.sum([belief.angle for belief in beliefs], axis=0)
        return Belief(beliefs[0].bins, place, angle)

    def change_frame(self, old_frame: Pose, new_frame: Pose) -> "Belief":
        """Return this belief, which is in `old_frame`, resampled on the same bins laid out in `new_frame`.

        Beyond the old bins, it takes its lowest value.
        """
        if old_frame == new_frame:
            return self
        # This pose holds arrays: the centres of all bins.
        grid: Any = np.meshgrid(self.bins.middles("x"), self.bins.middles("y"), indexing="ij")
        in_new_frame = Pose._make([*grid, self.bins.middles("theta")])
        in_old_frame = new_frame.relative_to(old_frame).compose(in_new_frame)
        x_indices = self._fractional_indices("x", in_old_frame.x)
        y_indices = self._fractional_indices("y", in_old_frame.y)
        theta_indices = self._fractional_indices("theta", in_old_frame.theta)

        x_count, y_count = self.place.shape
        inside = _is_within_bins(x_indices, x_count) & _is_within_bins(y_indices, y_count)
        interpolated = ndimage.map_coordinates(self.place, [x_indices, y_indices], order=1, mode="nearest")
        place = np.where(inside, interpolated, self.place.min())

        theta_count = len(self.angle)
        angle = np.interp(theta_indices, np.arange(theta_count), self.angle, period=theta_count)
        return Belief(self.bins, place, angle)

    def best(self) -> Pose:
        """Return the most probable pose, interpolated between bins. It is NaN on an axis that is uniform."""
        x_index, y_index = np.unravel_index(self.place.argmax(), self.place.shape)
        return Pose(
            x=self._find_peak("x", self.place[:, y_index]),
            y=self._find_peak("y", self.place[x_index]),
            theta=self._find_peak("theta", self.angle),
        )

    def chance_within(self, distance: float, angle: float = np.inf, of: Pose | None = None) -> float:
        """Return the probability that the truth is within `distance` on each axis, and within `angle`, of a pose.

        The pose is `best()` unless `of` gives one.
        """
        centre = of or self.best()
        if np.isnan([centre.x, centre.y]).any():
            return 0.0
        place_weights = np.exp(self.place - self.place.max())
        x_overlaps = self._overlaps("x", centre.x, distance)
        y_overlaps = self._overlaps("y", centre.y, distance)
        probability = x_overlaps @ place_weights @ y_overlaps / place_weights.sum()
        if np.isfinite(angle):
            probability *= self.chance_of_heading(centre.theta, angle)
        return float(probability)

    def chance_of_heading(self, theta: float, angle: float) -> float:
        """Return the probability that the true heading is within `angle` of `theta`."""
        weights = np.exp(self.angle - self.angle.max())
        return float(np.nan_to_num(weights @ self._overlaps("theta", theta, angle)) / weights.sum())

    def covers(self, pose: Pose) -> bool:
        """Return whether a position lies within the bins."""
        x_count, y_count = self.place.shape
        x_is_within = _is_within_bins(self._fractional_indices("x", pose.x), x_count)
        return bool(x_is_within and _is_within_bins(self._fractional_indices("y", pose.y), y_count))

    def raised_to(self, place_exponent: float, angle_exponent: float) -> "Belief":
        """Return this belief made sharper by exponents above one, or vaguer by those below."""
        return Belief(self.bins, place_exponent * self.place, angle_exponent * self.angle)

    def _fractional_indices(self, axis: str, values: float | np.ndarray) -> np.ndarray:
        """Return where values lie among an axis' bins. A bin's centre has a whole index."""
        low, step, _ = self.bins.axes[axis]
        return (np.asarray(values) - low) / step - 0.5

    def _overlaps(self, axis: str, centre: float, radius: float) -> np.ndarray:
        """Return the share of each of an axis' bins that lies within `radius` of `centre`."""
        _, step, _ = self.bins.axes[axis]
        offsets = self.bins.middles(axis) - centre
        if axis == "theta":
            offsets = wrap_around_zero(offsets, self.bins.period)
        return ((radius - np.abs(offsets)) / step + 0.5).clip(0, 1)

    def _find_peak(self, axis: str, log_probabilities: np.ndarray) -> float:
        """Return the value on an axis at which its log-probabilities peak, or NaN if they have no peak."""
        if not len(log_probabilities) or not np.ptp(log_probabilities):
            return np.nan
        low, step, count = self.bins.axes[axis]
        peak = int(log_probabilities.argmax())
        offset = 0.0
        if axis == "theta" or 0 < peak < count - 1:  # Only angles have neighbours beyond their ends.
            neighbourhood = log_probabilities[[peak - 1, peak, (peak + 1) % count]]
            offset = float(subpixel_offset(neighbourhood.astype(float)))
        return float(low + step * (peak + 0.5 + offset))


def _is_within_bins(indices: np.ndarray, count: int) -> np.ndarray:
    """Return whether each fractional index lies between -0.5 and `count` - 0.5, which are the bins' outer edges."""
    return np.abs(2 * indices + 1 - count) <= count
