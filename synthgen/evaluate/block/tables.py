"""The block's scores as tables and sentences."""

from typing import Any, NamedTuple

import numpy as np

from synthgen.evaluate.block.results import BlockResults, ScoreKey
from synthgen.evaluate.table import TextTable, describe_models

_TITLES = {
    "coarse": "Coarse: within 60 mm and 10°",
    "tool": "Tool: within 2% of the image",
    "single_step": "Single step, the coarse network with the clamp above the block: within 5 mm and 2°",
    "fine": "Fine: within 5 mm and 2°",
    "three_step": "Three steps, where a coarse error over 60 mm is a miss: within 5 mm and 2°",
    "marker": "Marker: within 5 mm and 2°",
}
_CAMERA_LABELS = {"one": "one camera", "all": "all cameras"}
_CLAMP_LABELS = {"": "", "first": ", clamp 1", "second": ", clamp 2", "both": ", both"}


class DisplayUnit(NamedTuple):
    """A unit that errors are shown in."""

    symbol: str
    scale: float  # How many of it make one stored unit: a metre, a radian or the image's side.


def display_unit(stage: str, quantity: str) -> DisplayUnit:
    """Return the unit for a stage's errors of `x`, `y`, `position` or `theta`."""
    if quantity == "theta":
        return DisplayUnit("°", 180 / np.pi)
    if stage == "tool":
        return DisplayUnit("%", 100.0)
    return DisplayUnit("mm", 1000.0)


def row_label(row: ScoreKey) -> str:
    """Return what a row is called within its table, such as `camera 2, clamp 1`."""
    cameras = _CAMERA_LABELS.get(row.cameras, f"camera {row.cameras}")
    return cameras + _CLAMP_LABELS[row.clamp]


def score_tables(results: BlockResults) -> list[TextTable]:
    """Return one table for each stage."""
    tables: dict[str, TextTable] = {}
    for row in results.rows:
        cells = _format_cells(row, results.score(row))
        if row.stage not in tables:
            tables[row.stage] = TextTable(_TITLES[row.stage], header=list(cells), rows=[])
        tables[row.stage].rows.append(list(cells.values()))
    return list(tables.values())


def summary_sentences(summary: dict[str, Any]) -> list[str]:
    """Return the lines that say what was evaluated, and how often it found the clamp and grasped the block."""
    lines = describe_models(summary["models"])
    if "clamp" in summary:
        clamp = summary["clamp"]
        interval = _format_interval(clamp["interval"])
        lines.append(f"Clamp found in {clamp['success']:.1%} of {clamp['views']:,} views ({interval}).")
    if "grasp" in summary:
        grasp = summary["grasp"]
        interval = _format_interval(grasp["interval"])
        lines.append(
            f"Grasped {grasp['success']:.1%} of {grasp['poses']:,} poses ({interval}), "
            f"with a median error of {1000 * grasp['median_error']:.1f} mm."
        )
    end_to_end = summary.get("three_step", {}).get("all", {}).get("both")
    if end_to_end:
        rate = end_to_end["success"]["all"]
        interval = _format_interval(end_to_end["interval"]["all"])
        lines.append(f"That is the fine step alone. End to end, the three steps succeed in {rate:.1%} ({interval}).")
    return lines


def _format_cells(row: ScoreKey, score: dict[str, Any]) -> dict[str, str]:
    """Return the text of a row's cells, by the heading of their column."""
    cells = {"": row_label(row)}
    for criterion, rate in score["success"].items():
        heading = "x, y" if criterion == "position" else criterion
        cells[heading] = f"{rate:.1%}"
    strictest_criterion = list(score["success"])[-1]
    cells["95% interval"] = _format_interval(score["interval"][strictest_criterion])

    for quantity in score["mean"]:
        if quantity == "position":
            continue
        unit = display_unit(row.stage, quantity)
        mean = unit.scale * score["mean"][quantity]
        deviation = unit.scale * score["deviation"][quantity]
        cells[f"{quantity} error ({unit.symbol})"] = "-" if np.isnan(mean) else f"{mean:.1f} ± {deviation:.1f}"

    unit = display_unit(row.stage, "position")
    cells[f"median ({unit.symbol})"] = f"{unit.scale * score['median']['position']:.1f}"
    cells["misses"] = str(score["misses"])
    return cells


def _format_interval(interval: list[float]) -> str:
    low, high = interval
    return f"{low:.0%} to {high:.0%}"
