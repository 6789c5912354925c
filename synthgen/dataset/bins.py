"""Targets as classes. Bins are derived when loading, so another size needs no new render."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from synthgen.dataset.manifest import Manifest
from synthgen.errors import InputError

# The paper's steps: metres (or fractions of the image) and radians.
_STEPS = {
    "object_in_base": (0.005, np.radians(5)),
    "object_from_tool": (0.002, np.radians(2)),
    "tool_in_image": (0.02, np.nan),
}


@dataclass(frozen=True)
class Bins:
    """For each of a target's values: the lower edge of the first bin, the width of a bin, and their number."""

    axes: dict[str, tuple[float, float, int]]

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        step: float | None = None,
        angle_step: float | None = None,
        **ranges: tuple[float, float],
    ) -> "Bins":
        """Bins that cover a dataset's targets. Without steps, they are the paper's.

        `x=(low, high)` and the like replace the ranges that follow from the spec, which a randomizer may leave.
        """
        kind = manifest["spec"]["labels"]["target"]
        if kind not in _STEPS:
            raise InputError("This dataset has no target, so it has no bins.")
        steps = dict.fromkeys("xy", step or _STEPS[kind][0]) | {"theta": angle_step or _STEPS[kind][1]}
        axes = {}
        for name, (low, high) in (manifest["target_ranges"] | ranges).items():
            count = max(int(np.ceil((high - low) / steps[name] - 1e-9)), 1)
            # Angles wrap around, so their bins narrow until they fit the period exactly.
            axes[name] = low, (high - low) / count if name == "theta" else steps[name], count
        return cls(axes)

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name, (_, _, count) in self.axes.items()}

    def middles(self, name: str) -> np.ndarray:
        """The centre of each of an axis' bins."""
        low, step, count = self.axes[name]
        return low + (np.arange(count) + 0.5) * step

    @property
    def period(self) -> float:
        """The angle after which the object looks the same again."""
        _, step, count = self.axes["theta"]
        return step * count

    def classes(self, target: Mapping[str, float]) -> dict[str, int]:
        """The bin of each value of a label's `target`. A value outside the bins is an error, never clipped."""
        found = {}
        for name, (low, step, count) in self.axes.items():
            place = (target[name] - low) / step
            if not -1e-9 <= place <= count + 1e-9:
                raise InputError(
                    f"The target's {name}, {target[name]:g}, is outside [{low:g}, {low + count * step:g}]."
                )
            found[name] = min(int(place), count - 1)
        return found

    def centres(self, classes: Mapping[str, int]) -> dict[str, float]:
        return {name: low + (classes[name] + 0.5) * step for name, (low, step, _) in self.axes.items()}
