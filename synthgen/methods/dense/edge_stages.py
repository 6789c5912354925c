"""What the alignments of the robot and of the block to an image's edges have in common."""

from typing import NamedTuple

EDGE_POINT_WEIGHT = 0.5  # Of an independent measurement, since neighbouring points on a line share their errors.
_MIN_STEP_PX = 0.5  # Closer samples would only interpolate between the same pixels.


class EdgeStage(NamedTuple):
    """One round of searching for edges and fitting to them. Rounds go from coarse to fine."""

    step: float  # between the samples across a line, as a share of the model's size
    start_count: int  # starts of the fit, of which the best is kept

    def step_px(self, model_size: float, pixels_per_metre: float) -> float:
        """Return the step in pixels, for a model that is `model_size` metres long."""
        return max(self.step * model_size * pixels_per_metre, _MIN_STEP_PX)
