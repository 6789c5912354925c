"""An evaluation on jointed objects as tables, and as one HTML page with its worst cases."""

from pathlib import Path
from typing import Any

import numpy as np

from synthgen.evaluate.articulated import criteria
from synthgen.evaluate.articulated.run import ArticulatedResults
from synthgen.evaluate.table import TextTable, about_models
from synthgen.viewing.page import embedded, page, without_folders

_WORST = 8


def tables(summary: dict[str, Any], titles: dict[str, str]) -> list[TextTable]:
    methods = summary["methods"]
    found = [criteria.table(each, f"{titles[k]}, {each['seconds']:.2f} s an image") for k, each in methods.items()]
    if joints := next(iter(methods.values()))["joints"]:
        rows = [[name, *(_error(each["joints"][name]) for each in methods.values())] for name in joints]
        found.append(TextTable("Median error of the joint values", ["", *methods], rows))
    return found


def _error(joint: dict[str, Any]) -> str:
    error = joint["median_error"]
    return "-" if error > 1e6 else f"{1000 * error:.1f} mm" if joint["slides"] else f"{np.degrees(error):.2f}°"


def report(evaluation: ArticulatedResults, summary: dict[str, Any]) -> str:
    method, trial = next(iter(evaluation.trials.items()))
    verdicts = np.concatenate([np.nanmin(by_part, axis=1) for by_part in trial.verdicts.values()])
    shots, worst = [*evaluation.shots()], []
    for row in np.lexsort([[trial.answers[shot].confidence for _, shot in shots], verdicts.sum(axis=1)])[:_WORST]:
        (sequence, shot), failed = shots[row], np.array([*criteria.CRITERIA.values()])[verdicts[row, :3] == 0]
        found, pictures = trial.answers[shot], shot.pictures()
        picture = evaluation.locators[sequence].draw(
            found, pictures["image"], pictures["K"], pictures.get("distortion")
        )
        errors = f"fails {', '.join(failed)}" if len(failed) else "right"
        caption = f"{sequence.name}, frame {shot.frame}: {errors}; confidence {found.confidence:.0%}"
        worst.append({"caption": caption, "picture": embedded(picture)})
    return page(
        Path(__file__).parent.with_name("report.html"),
        name=without_folders(evaluation.name),
        sentences=about_models(without_folders(summary["models"])),
        note="An image counts only if all its parts are right, and a missing estimate is wrong.",
        tables=tables(summary, evaluation.titles),
        shown=evaluation.titles[method],
        worst=worst,
    )
