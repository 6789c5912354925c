"""Targets as classes. Bins are derived when loading, so another size needs no new render."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.spec_values import scene_scale
from synthgen.errors import InputError

# The paper's steps for each kind of target: of x and y in metres (or fractions of the image), and of theta in radians.
_PAPER_STEPS = {
    "object_in_base": (0.005, np.radians(5)),
    "object_from_tool": (0.002, np.radians(2)),
    "tool_in_image": (0.02, np.nan),
}
_ROUNDING = 1e-9  # Of a bin's width. A value this far beyond an edge counts as on it.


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
        """Return bins that cover a dataset's targets. Without steps, they are the paper's, at the scale of the scene.

        `step` is in metres, or for the tool in fractions of the image, and `angle_step` is in radians.
        `x=(low, high)` and the like replace the ranges that follow from the spec, which a randomizer may leave.
        """
        target = manifest["spec"]["labels"]["target"]
        if target not in _PAPER_STEPS:
            raise InputError("This dataset has no target, so it has no bins.")
        paper_step, paper_angle_step = _PAPER_STEPS[target]
        if target != "tool_in_image":
            paper_step *= scene_scale(manifest)
        widths = {"x": step or paper_step, "y": step or paper_step, "theta": angle_step or paper_angle_step}
        axes = {}
        for name, (low, high) in (manifest["target_ranges"] | ranges).items():
            width = widths[name]
            count = max(int(np.ceil((high - low) / width - _ROUNDING)), 1)
            if name == "theta":  # Angles wrap around, so their bins narrow until they fit the period exactly.
                width = (high - low) / count
            axes[name] = (low, width, count)
        return cls(axes)

    @property
    def counts(self) -> dict[str, int]:
        """The number of bins on each axis."""
        return {name: count for name, (_, _, count) in self.axes.items()}

    def middles(self, name: str) -> np.ndarray:
        """Return the (count,) centres of all bins on one axis."""
        low, step, count = self.axes[name]
        return low + (np.arange(count) + 0.5) * step

    @property
    def period(self) -> float:
        """The angle in radians after which the object looks the same again."""
        _, step, count = self.axes["theta"]
        return step * count

    def classes(self, target: Mapping[str, float]) -> dict[str, int]:
        """Return the bin of each value of a label's `target`. A value outside the bins is an error, never clipped."""
        classes = {}
        for name, (low, step, count) in self.axes.items():
            position = (target[name] - low) / step
            if not -_ROUNDING <= position <= count + _ROUNDING:
                high = low + count * step
                raise InputError(f"The target's {name}, {target[name]:g}, is outside [{low:g}, {high:g}].")
            classes[name] = min(int(position), count - 1)
        return classes

    def centres(self, classes: Mapping[str, int]) -> dict[str, float]:
        """Return the target that lies at the centre of one bin on each axis."""
        return {name: low + (classes[name] + 0.5) * step for name, (low, step, _) in self.axes.items()}
