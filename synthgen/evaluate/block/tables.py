"""The block's scores as tables and sentences."""

from typing import Any

import numpy as np

from synthgen.evaluate.block.run import Results, ScoreKey
from synthgen.evaluate.table import TextTable, about_models

_TITLES = {
    "coarse": "Coarse: within 60 mm and 10°",
    "tool": "Tool: within 2% of the image",
    "single_step": "Single step, the coarse network with the clamp above the block: within 5 mm and 2°",
    "fine": "Fine: within 5 mm and 2°",
    "three_step": "Three steps, where a coarse error over 60 mm is a miss: within 5 mm and 2°",
    "marker": "Marker: within 5 mm and 2°",
}
_CLAMPS = {"": "", "first": ", clamp 1", "second": ", clamp 2", "both": ", both"}


def units(stage: str) -> dict[str, tuple[str, float]]:
    """The unit that each error is shown in, and how many of them one stored unit is."""
    length = ("%", 100.0) if stage == "tool" else ("mm", 1000.0)
    return {"x": length, "y": length, "position": length, "theta": ("°", 180 / np.pi)}


def name_of(row: ScoreKey) -> str:
    return {"one": "one camera", "all": "all cameras"}.get(row.cameras, f"camera {row.cameras}") + _CLAMPS[row.clamp]


def tables(results: Results) -> list[TextTable]:
    found: dict[str, TextTable] = {}
    for row in results.rows:
        scored, shown = results.score(row), units(row.stage)
        last = [*scored["success"]][-1]
        cells = {"": name_of(row)}
        cells |= {{"position": "x, y"}.get(key, key): f"{rate:.1%}" for key, rate in scored["success"].items()}
        cells["95% interval"] = "{:.0%} to {:.0%}".format(*scored["interval"][last])
        for key in (key for key in scored["mean"] if key != "position"):
            unit, factor = shown[key]
            mean, deviation = (factor * scored[kind][key] for kind in ("mean", "deviation"))
            cells[f"{key} error ({unit})"] = "-" if np.isnan(mean) else f"{mean:.1f} ± {deviation:.1f}"
        unit, factor = shown["position"]
        cells |= {f"median ({unit})": f"{factor * scored['median']['position']:.1f}", "misses": str(scored["misses"])}
        found.setdefault(row.stage, TextTable(_TITLES[row.stage], [*cells], [])).rows.append([*cells.values()])
    return [*found.values()]


def sentences(summary: dict[str, Any]) -> list[str]:
    lines = about_models(summary["models"])
    if clamp := summary.get("clamp"):
        lines.append(
            "Clamp found in {success:.1%} of {views:,} views ({interval[0]:.0%} to {interval[1]:.0%}).".format(**clamp)
        )
    if grasp := summary.get("grasp"):
        lines.append(
            "Grasped {success:.1%} of {poses:,} poses ({interval[0]:.0%} to {interval[1]:.0%})".format(**grasp)
            + f", with a median error of {1000 * grasp['median_error']:.1f} mm."
        )
    return lines
