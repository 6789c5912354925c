"""The scores of jointed objects as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from synthgen.evaluate.articulated.criteria import CRITERIA
from synthgen.evaluate.table import TextTable

_MAX_SHOWN_ERROR = 1e6  # Metres or radians. A median is larger only because of missing values, which are infinite.


def criteria_table(summary: Mapping[str, Any], title: str) -> TextTable:
    """Return the success rates of `summarize_verdicts`: over all images, then by object, sequence and part."""
    rows = [_format_rates("all", summary)]
    if len(summary["objects"]) > 1:
        for name, rates in summary["objects"].items():
            rows.append(_format_rates(name, rates))
    for name, sequence in summary["sequences"].items():
        rows.append(_format_rates(name, sequence))
        for part, rates in sequence["parts"].items():
            rows.append(_format_rates(f"  part {part}", rates))
    if summary["hidden"]:
        title += f" ({summary['hidden']:,} of {summary['images']:,} have a part that hardly shows)"
    return TextTable(title, ["", *CRITERIA.values(), "images", "no estimate"], rows)


def evaluation_tables(summary: dict[str, Any], titles: dict[str, str]) -> list[TextTable]:
    """Return a table for each estimator, and one that compares their joint values if the true ones are known."""
    by_estimator = summary["methods"]
    tables = []
    for name, scores in by_estimator.items():
        tables.append(criteria_table(scores, f"{titles[name]}, {scores['seconds']:.2f} s an image"))

    joint_rows = []
    for joint in next(iter(by_estimator.values()))["joints"]:
        errors = [_format_joint_error(scores["joints"][joint]) for scores in by_estimator.values()]
        joint_rows.append([joint, *errors])
    if joint_rows:
        tables.append(TextTable("Median error of the joint values", ["", *by_estimator], joint_rows))
    return tables


def _format_rates(label: str, rates: Mapping[str, Any]) -> list[str]:
    percentages = [f"{rates[criterion]:.2%}" for criterion in CRITERIA]
    return [label, *percentages, f"{rates['images']:,}", f"{rates['missing']:,}"]


def _format_joint_error(joint: dict[str, Any]) -> str:
    error = joint["median_error"]
    if error > _MAX_SHOWN_ERROR:
        return "-"
    if joint["slides"]:
        return f"{1000 * error:.1f} mm"
    return f"{np.degrees(error):.2f}°"
