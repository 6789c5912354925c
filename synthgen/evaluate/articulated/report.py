"""One self-contained HTML page of an evaluation on jointed objects: the tables, and the worst cases."""

from typing import Any

import numpy as np

from synthgen.evaluate.articulated.criteria import failed_criteria, image_verdicts
from synthgen.evaluate.articulated.run import ArticulatedResults
from synthgen.evaluate.articulated.tables import evaluation_tables
from synthgen.evaluate.result import REPORT_TEMPLATE
from synthgen.evaluate.table import describe_models
from synthgen.viewing.page import data_url, render_page, without_folders

_WORST_CASES = 8  # Each has a picture, which makes the page larger.


def render_report(results: ArticulatedResults, summary: dict[str, Any], titles: dict[str, str]) -> str:
    """Return the page's HTML. `titles` are the estimators', by their names."""
    return render_page(
        REPORT_TEMPLATE,
        name=without_folders(results.dataset),
        sentences=describe_models(without_folders(summary["models"])),
        note="An image counts only if all its parts are right, and a missing estimate is wrong.",
        tables=evaluation_tables(summary, titles),
        headline=titles[results.first_estimator],
        worst_cases=_draw_worst_cases(results),
    )


def _draw_worst_cases(results: ArticulatedResults) -> list[dict[str, str]]:
    """Return a caption and a picture for the images that meet the fewest criteria, the least confident first."""
    run = results.runs[results.first_estimator]
    verdicts = np.concatenate([image_verdicts(part_verdicts) for part_verdicts in run.verdicts.values()])
    confidences = [run.articulations[shot].confidence for _, shot in results.frames]
    worst_first = np.lexsort([confidences, verdicts.sum(axis=1)])  # The last key is the primary one.

    figures = []
    for index in worst_first[:_WORST_CASES]:
        sequence, shot = results.frames[index]
        articulation = run.articulations[shot]
        inputs = shot.pictures()
        picture = results.models[sequence].draw(articulation, inputs["image"], inputs["K"], inputs.get("distortion"))
        failed = failed_criteria(verdicts[index])
        outcome = f"fails {', '.join(failed)}" if failed else "right"
        caption = f"{sequence.name}, frame {shot.frame}: {outcome}; confidence {articulation.confidence:.0%}"
        figures.append({"caption": caption, "picture": data_url(picture)})
    return figures
