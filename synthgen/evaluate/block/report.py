"""One self-contained HTML page of an evaluation: the tables, plots of the errors, and the worst cases."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from synthgen.evaluate.block.run import TOLERANCES, Results, shots_of
from synthgen.evaluate.block.scores import distances
from synthgen.evaluate.block.tables import name_of, sentences, tables, units
from synthgen.fitting.tolerances import successes
from synthgen.viewing.page import embedded, page, without_folders
from synthgen.viewing.sheet import tiled

_WORST = 6


def report(results: Results) -> str:
    return page(
        Path(__file__).parent.with_name("report.html"),
        name=without_folders(results.method.tests.name),
        sentences=sentences(without_folders(results.summary())),
        note="A miss is a failure. Errors are the mean and standard deviation of their sizes, without the misses. "
        "The interval is that of the column before it.",
        tables=tables(results),
        shown=f"{results.headline.stage}, {name_of(results.headline)}",
        plots=embedded(_plots(results), "PNG"),
        worst=_worst(results),
    )


def _plots(results: Results) -> Image.Image:
    head = results.headline
    tolerance, shown, apart = TOLERANCES[head.stage], units(head.stage), results.errors(head)
    (unit, factor), confidence = shown["x"], np.array(results.confidence[head])
    turns, sure = head.stage != "tool", np.isfinite(confidence).all()
    figure = Figure((3.6 * (2 + turns + sure), 3.6), layout="constrained")
    scatter, *curves = figure.subplots(1, 2 + turns + sure)

    edge = factor * tolerance.distance
    scatter.plot(*(factor * apart[:, :2]).clip(-3 * edge, 3 * edge).T, ".", alpha=0.5, markersize=4)
    scatter.add_patch(Rectangle((-edge, -edge), 2 * edge, 2 * edge, fill=False))
    limits = -3.1 * edge, 3.1 * edge
    scatter.set(xlabel=f"x error ({unit})", ylabel=f"y error ({unit})", xlim=limits, ylim=limits, aspect=1)

    rows = [row for row in results.rows if row.stage == head.stage and row.cameras in ("one", "all")]
    for axes, key, limit in zip(curves, ("position", "theta")[: 1 + turns], tolerance, strict=False):
        for row in (row for row in rows if row.clamp != "second"):
            sizes = distances(results.errors(row)) if key == "position" else np.abs(results.errors(row)[:, 2])
            steps = np.linspace(0, 4 * limit, 200)
            axes.plot(shown[key][1] * steps, (sizes[:, None] <= steps).mean(axis=0), label=name_of(row))
        axes.set(xlabel=f"{key} error ({shown[key][0]})", ylabel="share within it", xlim=(0, None), ylim=(0, 1))
        axes.grid(alpha=0.3)
    curves[0].legend(fontsize="small")

    if sure:
        success = successes(apart, tolerance)["all" if head.stage == "fine" else "position"]
        groups = np.array_split(np.argsort(confidence), min(5, len(confidence)))
        curves[-1].plot([0, 1], [0, 1], ":", color="grey")
        curves[-1].plot([confidence[g].mean() for g in groups], [success[g].mean() for g in groups], "o-")
        curves[-1].set(xlabel="confidence", ylabel="success")
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=90)
    return Image.open(file)


def _worst(results: Results) -> list[dict[str, Any]]:
    row, found = results.headline, []
    apart, tolerance, shown = results.errors(row), TOLERANCES[row.stage], units(row.stage)
    badness = np.fmax(distances(apart) / tolerance.distance, np.abs(apart[:, 2]) / tolerance.angle)
    for i in np.argsort(-badness, kind="stable")[:_WORST]:
        case = results.cases[row][i]
        shots = shots_of(case, row)
        image = results.method.picture(row.stage, case, shots) or tiled(shot.image() for shot in shots)
        parts = zip(("x", "y", "theta"), apart[i], strict=True)
        errors = ", ".join(f"{key} {e * shown[key][1]:+.1f} {shown[key][0]}" for key, e in parts if np.isfinite(e))
        found.append({"caption": f"Scene {case.scene}: {errors or 'no answer'}", "picture": embedded(image)})
    return found
