"""Renders, trains and evaluates, and prints the paper's Tables 1 to 8 as Markdown: ours, and the paper's in brackets.

It goes on where it stopped. The paper's figures are from Loing, Marlet and Aubry (2018).
"""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from steps import evaluate, markdown, render, stage

from synthgen.resources import cores

SEED = 2018  # of the test scenes. Choose recipes on another.
SCENES = {"coarse": 100_000, "tool": 20_000, "fine": 90_000}
FEWER_SCENES = {"coarse": 3_000, "fine": 20_000}  # with --shipped: for Table 1, and for 2,000 of validation
IMAGES = {"coarse": 502_784, "tool": 109_056, "fine": 708_224, "heads": 2_000}  # seen in training
HEADS = {"x": "x alone", "grid": "(x, y) squares", "separate": "x, y and θ"}
SETS = "lab", "field", "adv"
TESTS = {name: ["--task", name, "--n", 200, "--shard-size", 10] for name in SETS} | {
    "lab-marker": ["--task", "lab-marker", "--n", 220, "--shard-size", 10],
    "lab-cycles": ["--task", "lab", "--n", 50, "--engine", "cycles", "--set", "cycles.samples=2", "--shard-size", 1],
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
    own = [] if shipped else [*SCENES]
    renders = {task: ["--task", task, "--n", n] for task, n in (SCENES if own else FEWER_SCENES).items()}
    renders |= {name: [*options, "--seed", SEED] for name, options in TESTS.items()}
    render(out, renders)

    runs = {task: [f"data/{task}", "--images", round(scale * IMAGES[task])] for task in own}
    for heads in HEADS:
        recipe = ["--recipe", "pretrained", "--set", f"network.classifier.heads={heads}"]
        runs[f"heads-{heads}"] = ["data/coarse", "--images", round(scale * IMAGES["heads"]), *recipe]
    stage(out, {f"runs/{name}.done": ["train", *how, "--out", f"runs/{name}"] for name, how in runs.items()}, cores())

    models = {task: ["--model", f"runs/{task}"] if own else [] for task in SCENES}
    three = [word for option in models.values() for word in option]
    tests = {name: [f"data/{name}", *three] for name in (*SETS, "lab-cycles")}
    tests |= {"lab-50": ["data/lab", "--n", 50, *three], "synthetic": ["data/fine", "--n", 2000, *models["fine"]]}
    tests |= {"marker": ["data/lab-marker", "--method", "marker"]}
    for heads in HEADS:
        tests[f"heads-{heads}"] = ["data/lab", "--coarse-only", "--model", f"runs/heads-{heads}"]
    print("\n".join(_tables(evaluate(out, tests))))
    if own:
        from synthgen.training.curves import draw_curves

        curves = {task: json.loads((out / "runs" / task / "curves.json").read_text()) for task in own}
        (out / "curves.png").write_bytes(draw_curves(curves))


def _tables(found: dict[str, Any]) -> Iterable[str]:
    lab, fused = found["lab"], {name: found[name]["fine"]["all"]["both"] for name in SETS}
    steps = {
        "three steps, one view": lab["three_step"]["one"]["first"],
        "three steps, six views": lab["three_step"]["all"]["both"],
    }
    designs = {title: found[f"heads-{heads}"]["coarse"]["one"] for heads, title in HEADS.items()}
    yield _rates(1, "Coarse, one camera, by heads", designs | {"default recipe": lab["coarse"]["one"]}, COARSE, 1)
    single = {"validation": found["synthetic"]["fine"]["one"]} | {n: found[n]["fine"]["one"]["first"] for n in SETS}
    yield _rates(2, "Fine, one camera and one clamp orientation", single, FINE, 3)
    cameras, clamps = {"0": "camera 0", "1": "camera 1", "2": "camera 2", "all": "all"}, ("first", "second", "both")
    rows = {
        f"{ERRORS[key][0]}, {clamp}": [_error(lab["fine"][camera][clamp], key) for camera in cameras]
        for key in ERRORS
        for clamp in clamps
    }
    yield _table(3, "Fine errors on lab, by camera and clamp orientation", [*cameras.values()], rows)
    yield _rates(4, "Coarse, three cameras", {name: found[name]["coarse"]["all"] for name in SETS}, COARSE, 4)
    yield _rates(
        5, "One step against three, on lab", {"one step, one view": lab["single_step"]["one"]} | steps, FINE, 4
    )
    yield _rates(
        6, "A marker against three steps", {"marker, one view": found["marker"]["marker"]["one"]} | steps, FINE, 2
    )
    yield _rates(7, "Fine, three cameras and two clamp orientations", fused, FINE, 4)
    rows = {name: [_error(score, key) for score in fused.values()] for key, (name, _) in ERRORS.items()}
    yield _table(8, "Fine errors, three cameras and two clamp orientations", SETS, rows)
    columns = {name: found[name] for name in SETS} | {
        "lab, first 50": found["lab-50"],
        "in Cycles": found["lab-cycles"],
    }
    rows = {
        "coarse within 60 mm": [f"{each['coarse']['all']['success']['position']:.1%}" for each in columns.values()],
        "clamp found": [f"{each['clamp']['success']:.1%}" for each in columns.values()],
        "median fine error": [f"{1000 * each['grasp']['median_error']:.1f} mm" for each in columns.values()],
        "grasped": [f"{each['grasp']['success']:.1%}" for each in columns.values()],
        "its 95% interval": ["{:.0%} to {:.0%}".format(*each["grasp"]["interval"]) for each in columns.values()],
    }
    yield _table(0, "The paper's method", [*columns], rows)


def _error(score: dict[str, Any], key: str) -> str:
    return "±".join(f"{ERRORS[key][1] * score[kind][key]:.1f}" for kind in ("mean", "deviation"))


def _rates(number: int, title: str, scores: dict[str, Any], names: dict[str, str], count: int) -> str:
    rows = {names[key]: [f"{100 * s['success'][key]:.1f}" for s in scores.values()] for key in [*names][:count]}
    return _table(number, f"{title} (%)", [*scores], rows)


def _table(number: int, title: str, header: Sequence[str], rows: dict[str, list[str]]) -> str:
    theirs = iter(PAPER.get(number, "").replace("|", " ").split())
    both = {
        name: [cell if (other := next(theirs, "-")) == "-" else f"{cell} ({other})" for cell in cells]
        for name, cells in rows.items()
    }
    return f"### {f'Table {number}. ' if number else ''}{title}\n\n{markdown(header, both)}"


if __name__ == "__main__":
    main()
