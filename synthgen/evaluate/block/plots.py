"""The report's plots: a scatter of the errors, their cumulative distributions, and success against confidence."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from synthgen.evaluate.block.results import TOLERANCE_BY_STAGE, BlockResults, ScoreKey
from synthgen.evaluate.block.scores import position_errors
from synthgen.evaluate.block.tables import display_unit, row_label
from synthgen.fitting.tolerances import successes

_PANEL_INCHES = 3.6  # At `_DPI`, four panels are about as wide as the page.
_DPI = 90
# In tolerances. Larger errors are drawn at this distance, so that one outlier does not shrink the rest to a dot.
_SCATTER_RANGE = 3
_SCATTER_AXIS_RANGE = 3.1  # In tolerances. It is a little wider, so that the dots at the edge are whole.
_CURVE_RANGE = 4  # In tolerances: far enough to show whether the failures are near misses.
_CURVE_POINTS = 200
_CONFIDENCE_GROUPS = 5  # More groups would show more detail, and each group's rate would be noisier.


def plot_errors(results: BlockResults) -> Image.Image:
    """Return the plots of the headline's stage, side by side."""
    row = results.headline
    quantities = ["position"] if row.stage == "tool" else ["position", "theta"]
    has_confidence = np.isfinite(results.confidences(row)).all()
    panel_count = 1 + len(quantities)
    if has_confidence:
        panel_count += 1
    figure = Figure((_PANEL_INCHES * panel_count, _PANEL_INCHES), layout="constrained")
    panels = figure.subplots(1, panel_count)

    _plot_scatter(panels[0], results, row)
    for index, quantity in enumerate(quantities, start=1):
        _plot_cumulative(panels[index], results, row.stage, quantity)
    panels[1].legend(fontsize="small")
    if has_confidence:
        _plot_reliability(panels[-1], results, row)

    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DPI)
    return Image.open(file)


def _plot_scatter(axes: Axes, results: BlockResults, row: ScoreKey) -> None:
    """Plot each estimate's errors of x and y, with the tolerance as a square."""
    unit = display_unit(row.stage, "position")
    tolerance = unit.scale * TOLERANCE_BY_STAGE[row.stage].distance
    errors = unit.scale * results.errors(row)[:, :2]
    x, y = errors.clip(-_SCATTER_RANGE * tolerance, _SCATTER_RANGE * tolerance).T
    axes.plot(x, y, ".", alpha=0.5, markersize=4)
    axes.add_patch(Rectangle((-tolerance, -tolerance), 2 * tolerance, 2 * tolerance, fill=False))
    limits = (-_SCATTER_AXIS_RANGE * tolerance, _SCATTER_AXIS_RANGE * tolerance)
    axes.set(xlabel=f"x error ({unit.symbol})", ylabel=f"y error ({unit.symbol})", xlim=limits, ylim=limits, aspect=1)


def _plot_cumulative(axes: Axes, results: BlockResults, stage: str, quantity: str) -> None:
    """Plot the share of the estimates that are within each error of `position` or `theta`."""
    unit = display_unit(stage, quantity)
    tolerance = TOLERANCE_BY_STAGE[stage]
    limit = tolerance.distance if quantity == "position" else tolerance.angle
    thresholds = np.linspace(0, _CURVE_RANGE * limit, _CURVE_POINTS)
    for row in results.rows:
        if row.stage != stage or row.cameras not in ("one", "all") or row.clamp == "second":
            continue
        errors = results.errors(row)
        magnitudes = position_errors(errors) if quantity == "position" else np.abs(errors[:, 2])
        shares = (magnitudes[:, None] <= thresholds).mean(axis=0)
        axes.plot(unit.scale * thresholds, shares, label=row_label(row))
    axes.set(xlabel=f"{quantity} error ({unit.symbol})", ylabel="share within it", xlim=(0, None), ylim=(0, 1))
    axes.grid(alpha=0.3)


def _plot_reliability(axes: Axes, results: BlockResults, row: ScoreKey) -> None:
    """Plot the success rate of groups of estimates against their mean confidence. The diagonal is ideal."""
    criterion = "all" if row.stage == "fine" else "position"
    succeeded = successes(results.errors(row), TOLERANCE_BY_STAGE[row.stage])[criterion]
    confidences = results.confidences(row)
    groups = np.array_split(np.argsort(confidences), min(_CONFIDENCE_GROUPS, len(confidences)))
    mean_confidences = [confidences[group].mean() for group in groups]
    success_rates = [succeeded[group].mean() for group in groups]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(mean_confidences, success_rates, "o-")
    axes.set(xlabel="confidence", ylabel="success")
