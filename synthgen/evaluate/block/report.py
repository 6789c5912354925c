"""One self-contained HTML page of an evaluation: the tables, plots of the errors, and the worst cases."""

import numpy as np

from synthgen.evaluate.block.plots import plot_errors
from synthgen.evaluate.block.results import TOLERANCE_BY_STAGE, BlockResults
from synthgen.evaluate.block.scores import position_errors
from synthgen.evaluate.block.tables import display_unit, row_label, score_tables, summary_sentences
from synthgen.evaluate.result import REPORT_TEMPLATE
from synthgen.viewing.page import data_url, render_page, without_folders
from synthgen.viewing.sheet import tile_pictures

_WORST_CASES = 6  # Each is estimated again for its picture, and makes the page larger.
_NOTE = (
    "A miss is a failure. Errors are the mean and standard deviation of their sizes, without the misses. "
    "The interval is that of the column before it."
)


def render_report(results: BlockResults) -> str:
    """Return the page's HTML."""
    headline = results.headline
    return render_page(
        REPORT_TEMPLATE,
        name=without_folders(results.evaluated.test_set.name),
        sentences=summary_sentences(without_folders(results.summary())),
        note=_NOTE,
        tables=score_tables(results),
        headline=f"{headline.stage}, {row_label(headline)}",
        plots=data_url(plot_errors(results), "PNG"),
        worst_cases=_draw_worst_cases(results),
    )


def _draw_worst_cases(results: BlockResults) -> list[dict[str, str]]:
    """Return a caption and a picture for each of the headline's largest errors, relative to the tolerance."""
    row = results.headline
    errors = results.errors(row)
    tolerance = TOLERANCE_BY_STAGE[row.stage]
    relative_errors = np.fmax(position_errors(errors) / tolerance.distance, np.abs(errors[:, 2]) / tolerance.angle)
    figures = []
    for index in np.argsort(-relative_errors, kind="stable")[:_WORST_CASES]:
        case = results.estimates[row][index].case
        shots = row.select_shots(case)
        picture = results.evaluated.draw(row.stage, case, shots)
        if picture is None:
            picture = tile_pictures(shot.image() for shot in shots)
        caption = f"Scene {case.scene}: {_describe_error(row.stage, errors[index])}"
        figures.append({"caption": caption, "picture": data_url(picture)})
    return figures


def _describe_error(stage: str, error: np.ndarray) -> str:
    phrases = []
    for quantity, value in zip(("x", "y", "theta"), error, strict=True):
        if np.isfinite(value):
            unit = display_unit(stage, quantity)
            phrases.append(f"{quantity} {value * unit.scale:+.1f} {unit.symbol}")
    return ", ".join(phrases) or "no answer"
