"""Renders, trains and evaluates, and prints the paper's Tables 1 to 8 as Markdown: ours, and the paper's in brackets.

It goes on where it stopped. The paper's figures are from Loing, Marlet and Aubry (2018).
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from steps import evaluate, markdown, render, stage

from synthgen.resources import cores

SEED = 2018  # of the test scenes. Choose recipes on another.
SCENES = {"coarse": 100_000, "tool": 20_000, "fine": 90_000}
FEWER_SCENES = {"coarse": 3_000, "fine": 20_000}  # with --shipped: for Table 1, and for 2,000 of validation
IMAGES = {"coarse": 502_784, "tool": 109_056, "fine": 1_054_672, "heads": 2_000}  # seen in training
HEADS = {"x": "x alone", "grid": "(x, y) squares", "separate": "x, y and θ"}
SETS = "lab", "field", "adv"
TESTS = {name: ["--task", name, "--n", 200, "--shard-size", 10] for name in SETS} | {
    "lab-marker": ["--task", "lab-marker", "--n", 220, "--shard-size", 10],
}
FINE = {"x": "x ≤ 5 mm", "y": "y ≤ 5 mm", "theta": "θ ≤ 2°", "all": "all three"}
COARSE = {"x": "x ≤ 60 mm", "y": "y ≤ 60 mm", "theta": "θ ≤ 10°", "position": "x and y"}
ERRORS = {"x": ("x (mm)", 1000), "y": ("y (mm)", 1000), "theta": ("θ (°)", 180 / math.pi)}
# Row by row, with a bar between rows.
PAPER = {
    1: "97.0 6.1 98.7 -",
    2: "85.3 62.8 61.1 47.5 | 85.3 67.6 65.2 46.3 | 68.4 83.2 78.2 61.0",
    3: "7.5±16.0 8.2±16.6 10.9±21.7 3.4±7.6 | 7.2±15.1 6.7±11.0 10.7±22.7 2.9±4.6 | 4.4±6.9 4.1±6.2 6.1±14.2 2.3±1.8 |"
    "6.7±14.6 7.1±15.6 10.4±21.8 3.0±5.4 | 6.4±14.5 5.5±11.3 9.8±20.8 2.8±4.3 | 4.4±7.7 4.3±6.5 6.5±15.0 2.6±4.4 |"
    "1.4±3.7 1.9±7.8 2.2±8.0 0.8±0.6 | 1.3±3.6 1.4±3.9 2.2±8.5 0.8±0.6 | 1.1±3.4 1.1±4.4 1.3±5.6 0.7±0.6",
    4: "99.8 100.0 84.7 | 100.0 99.1 88.3 | 99.8 99.1 88.7 | 99.8 99.1 77.5",
    5: "20.5 61.1 90.8 | 23.1 65.7 87.6 | 37.6 80.9 96.9 | 2.8 36.9 79.0",
    6: "88.4 61.1 90.8 | 95.0 65.7 87.6",
    7: "91.8 89.5 73.4 | 88.5 86.8 71.0 | 97.9 93.0 86.5 | 79.9 70.2 45.1",
    8: "2.3±1.8 2.3±1.8 4.0±4.4 | 2.6±4.4 2.3±2.0 4.0±5.2 | 0.7±0.6 0.9±0.7 1.1±0.9",
}


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/tables", show_default=True)
@click.option("--scale", default=1.0, show_default=True, help="Multiplies the images that each network sees.")
@click.option("--shipped", is_flag=True, help="Evaluate the shipped weights, and train only Table 1's networks.")
def main(out: Path, scale: float, shipped: bool) -> None:
    trained_tasks = [] if shipped else list(SCENES)
    scene_counts = FEWER_SCENES if shipped else SCENES
    datasets = {task: ["--task", task, "--n", n] for task, n in scene_counts.items()}
    datasets |= {name: [*options, "--seed", SEED] for name, options in TESTS.items()}
    render(out, datasets)
    _train(out, trained_tasks, scale)
    results = evaluate(out, _evaluations(trained_tasks))
    print("\n".join(_tables(results)))
    if trained_tasks:
        from synthgen.training.curves import draw_curves

        curves = {task: json.loads((out / "runs" / task / "curves.json").read_text()) for task in trained_tasks}
        (out / "curves.png").write_bytes(draw_curves(curves))


def _train(out: Path, tasks: list[str], scale: float) -> None:
    """Train a network for each of these tasks, and those of Table 1."""
    runs = {task: [f"data/{task}", "--images", round(scale * IMAGES[task])] for task in tasks}
    for heads in HEADS:
        recipe = ["--recipe", "pretrained", "--set", f"network.classifier.heads={heads}"]
        runs[f"heads-{heads}"] = ["data/coarse", "--images", round(scale * IMAGES["heads"]), *recipe]
    jobs = {f"runs/{name}.done": ["train", *options, "--out", f"runs/{name}"] for name, options in runs.items()}
    stage(out, jobs, cores())


def _evaluations(trained_tasks: list[str]) -> dict[str, list[Any]]:
    """Return the options of each evaluation. The shipped weights stand in for the tasks that were not trained."""
    all_models = []
    for task in trained_tasks:
        all_models += ["--model", f"runs/{task}"]
    fine_model = ["--model", "runs/fine"] if "fine" in trained_tasks else []
    tests: dict[str, list[Any]] = {name: [f"data/{name}", *all_models] for name in SETS}
    tests["synthetic"] = ["data/fine", "--n", 2000, *fine_model]
    tests["marker"] = ["data/lab-marker", "--method", "marker"]
    for heads in HEADS:
        tests[f"heads-{heads}"] = ["data/lab", "--coarse-only", "--model", f"runs/heads-{heads}"]
    return tests


def _tables(results: dict[str, Any]) -> Iterator[str]:
    """Yield the paper's tables in order, and then a summary."""
    lab = results["lab"]
    by_heads = {title: results[f"heads-{heads}"]["coarse"]["one"] for heads, title in HEADS.items()}
    by_heads["default recipe"] = lab["coarse"]["one"]
    yield _success_table(1, "Coarse, one camera, by heads", by_heads, COARSE, row_count=1)

    one_view = {"validation": results["synthetic"]["fine"]["one"]}
    one_view |= {name: results[name]["fine"]["one"]["first"] for name in SETS}
    yield _success_table(2, "Fine, one camera and one clamp orientation", one_view, FINE, row_count=3)

    cameras = {"0": "camera 0", "1": "camera 1", "2": "camera 2", "all": "all"}
    rows = {}
    for key, (title, _) in ERRORS.items():
        for clamp in ("first", "second", "both"):
            rows[f"{title}, {clamp}"] = [_error_cell(lab["fine"][camera][clamp], key) for camera in cameras]
    yield _table(3, "Fine errors on lab, by camera and clamp orientation", list(cameras.values()), rows)

    coarse = {name: results[name]["coarse"]["all"] for name in SETS}
    yield _success_table(4, "Coarse, three cameras", coarse, COARSE, row_count=4)

    three_steps = {
        "three steps, one view": lab["three_step"]["one"]["first"],
        "three steps, six views": lab["three_step"]["all"]["both"],
    }
    one_step = {"one step, one view": lab["single_step"]["one"]}
    yield _success_table(5, "One step against three, on lab", one_step | three_steps, FINE, row_count=4)
    marker = {"marker, one view": results["marker"]["marker"]["one"]}
    yield _success_table(6, "A marker against three steps", marker | three_steps, FINE, row_count=2)

    fused = {name: results[name]["fine"]["all"]["both"] for name in SETS}
    yield _success_table(7, "Fine, three cameras and two clamp orientations", fused, FINE, row_count=4)
    rows = {title: [_error_cell(score, key) for score in fused.values()] for key, (title, _) in ERRORS.items()}
    yield _table(8, "Fine errors, three cameras and two clamp orientations", SETS, rows)
    yield _summary_table(results)


def _summary_table(results: dict[str, Any]) -> str:
    columns = {name: results[name] for name in SETS}
    scores = columns.values()
    end_to_end = [score["three_step"]["all"]["both"] for score in scores]
    rows = {
        "three steps, end to end": [f"{score['success']['all']:.1%}" for score in end_to_end],
        "its 95% interval": ["{:.0%} to {:.0%}".format(*score["interval"]["all"]) for score in end_to_end],
        "coarse within 60 mm": [f"{score['coarse']['all']['success']['position']:.1%}" for score in scores],
        "clamp found": [f"{score['clamp']['success']:.1%}" for score in scores],
        "median fine error": [f"{1000 * score['grasp']['median_error']:.1f} mm" for score in scores],
        "the fine step alone": [f"{score['grasp']['success']:.1%}" for score in scores],
    }
    return f"### The paper's method\n\n{markdown(list(columns), rows)}"


def _error_cell(score: dict[str, Any], key: str) -> str:
    """Return an error's mean and standard deviation, in the unit that ERRORS gives."""
    _, factor = ERRORS[key]
    return f"{factor * score['mean'][key]:.1f}±{factor * score['deviation'][key]:.1f}"


def _success_table(number: int, title: str, scores: dict[str, Any], criteria: dict[str, str], row_count: int) -> str:
    """Return a table with a column for each of `scores`, and a row for each of the first `row_count` criteria."""
    rows = {}
    for key, row_title in list(criteria.items())[:row_count]:
        rows[row_title] = [f"{100 * score['success'][key]:.1f}" for score in scores.values()]
    return _table(number, f"{title} (%)", list(scores), rows)


def _table(number: int, title: str, header: Sequence[str], rows: dict[str, list[str]]) -> str:
    """Return one of the paper's tables, with the paper's figure in brackets after each of ours that has one."""
    paper_cells = iter(PAPER[number].replace("|", " ").split())
    combined: dict[str, list[str]] = {name: [] for name in rows}
    for name, cells in rows.items():
        for cell in cells:
            paper_cell = next(paper_cells, "-")
            combined[name].append(cell if paper_cell == "-" else f"{cell} ({paper_cell})")
    return f"### Table {number}. {title}\n\n{markdown(header, combined)}"


if __name__ == "__main__":
    main()
