"""What one view, or several together, say about an object's place and angle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from synthgen.dataset.bins import Bins
from synthgen.fitting.subpixel import subpixel_offset
from synthgen.geometry.planar import Pose
from synthgen.geometry.transforms import centred


@dataclass(frozen=True)
class Belief:
    """Log-probabilities over bins, each up to a constant. Adding beliefs takes their views to be independent."""

    bins: Bins
    place: np.ndarray  # (x bins, y bins)
    angle: np.ndarray  # (theta bins,), or empty

    @classmethod
    def of(cls, bins: Bins, heads: Mapping[str, np.ndarray]) -> "Belief":
        """From a network's `xy`, or its `x` and `y`, and its `theta`. A head that it lacks says nothing."""
        x, y, theta = (heads.get(name, np.zeros(bins.counts.get(name, 0))) for name in ("x", "y", "theta"))
        return cls(bins, heads["xy"] if "xy" in heads else x[:, None] + y, theta)

    @staticmethod
    def fused(beliefs: Sequence["Belief"]) -> "Belief":
        places, angles = [belief.place for belief in beliefs], [belief.angle for belief in beliefs]
        return Belief(beliefs[0].bins, np.sum(places, axis=0), np.sum(angles, axis=0))

    def moved(self, old_frame: Pose, new_frame: Pose) -> "Belief":
        """The same belief over the same bins laid out in another frame. Beyond the old bins it is at its lowest."""
        if old_frame == new_frame:
            return self
        grid: Any = np.meshgrid(self.bins.middles("x"), self.bins.middles("y"), indexing="ij")
        here = Pose._make([*grid, self.bins.middles("theta")])
        there = new_frame.relative_to(old_frame).then(here)
        x, y, theta = (
            (np.asarray(value) - self.bins.axes[name][0]) / self.bins.axes[name][1] - 0.5
            for name, value in there._asdict().items()
        )
        inside = (np.abs(2 * x + 1 - len(self.place)) <= len(self.place)) & (
            np.abs(2 * y + 1 - self.place.shape[1]) <= self.place.shape[1]
        )
        place = np.where(inside, ndimage.map_coordinates(self.place, [x, y], order=1, mode="nearest"), self.place.min())
        return Belief(
            self.bins, place, np.interp(theta, np.arange(len(self.angle)), self.angle, period=len(self.angle))
        )

    def best(self) -> Pose:
        """The likeliest bin's centre, moved toward the likelier of its neighbours."""
        row, column = np.unravel_index(self.place.argmax(), self.place.shape)
        lines = {"x": self.place[:, column], "y": self.place[row], "theta": self.angle}
        return Pose(*(self._peak(name, line) for name, line in lines.items()))

    def chance_within(self, distance: float, angle: float = np.inf, of: Pose | None = None) -> float:
        """That the truth is within `distance` on each axis, and within `angle`, of a pose: by default `best()`."""
        best = of or self.best()
        if np.isnan(best[:2]).any():
            return 0.0
        place = np.exp(self.place - self.place.max())
        chance = self._share("x", best.x, distance) @ place @ self._share("y", best.y, distance) / place.sum()
        if np.isfinite(angle):
            turn = np.exp(self.angle - self.angle.max())
            chance *= np.nan_to_num(turn @ self._share("theta", best.theta, angle)) / turn.sum()
        return float(chance)

    def _share(self, name: str, middle: float, reach: float) -> np.ndarray:
        """How much of each bin lies within `reach` of `middle`."""
        away = self.bins.middles(name) - middle
        if name == "theta":
            away = centred(away, self.bins.period)
        return ((reach - np.abs(away)) / self.bins.axes[name][1] + 0.5).clip(0, 1)

    def _peak(self, name: str, line: np.ndarray) -> float:
        if not len(line) or not np.ptp(line):
            return np.nan
        top, (low, step, count) = int(line.argmax()), self.bins.axes[name]
        has_neighbours = name == "theta" or 0 < top < count - 1
        offset = subpixel_offset(line[[top - 1, top, (top + 1) % count]].astype(float)) if has_neighbours else 0
        return float(low + step * (top + 0.5 + offset))
