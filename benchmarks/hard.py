"""Scores both methods for the block on the hard benchmarks, in Cycles. It goes on where it stopped.

Each method gets all nine photographs of a pose. With --equal, both are also trained from scratch for the same time.
"""

from pathlib import Path
from typing import Any

import click
from steps import evaluate, markdown, render, stage
from tables import SEED, TESTS

from synthgen.resources import cores

POSES = {"lab-hard": 15, "field-hard": 15, "adv-hard": 30}
EQUAL_LAB_POSES = 50
# For --equal: the scenes of each preset, and the minutes of one core. Those of the three steps add up to the fourth's.
EQUAL_SCENES = {"coarse-robust": 12_000, "tool-robust": 3_000, "fine-robust": 12_000, "dense": 12_000}
EQUAL_MINUTES = {"coarse-robust": 7, "tool-robust": 2, "fine-robust": 7, "dense": 16}
EQUAL_SEED = 7005

Scores = dict[str, Any]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/tables", show_default=True)
@click.option("--equal", is_flag=True, help="Also train and compare the methods at an equal budget.")
def main(out: Path, equal: bool) -> None:
    hard = ["--engine", "cycles", "--shard-size", 1, "--seed", SEED]
    render(out, {name: ["--task", name, "--n", count, *hard] for name, count in POSES.items()})
    print(_compare(out, "shipped", POSES, three_steps=[], dense=["shipped:dense"]))
    if equal:
        render(out, {"lab": [*TESTS["lab"], "--seed", SEED]})
        *three_steps, dense = _train_equally(out)
        print(_compare(out, "equal", {"lab": EQUAL_LAB_POSES} | POSES, three_steps, [dense]))


def _train_equally(out: Path) -> list[str]:
    """Return the runs of the coarse, tool, fine and dense networks."""
    options = ["--seed", EQUAL_SEED, "--set", "backgrounds.painted=0"]
    render(out, {f"equal-{task}": ["--task", task, "--n", count, *options] for task, count in EQUAL_SCENES.items()})
    jobs = {}
    for task, minutes in EQUAL_MINUTES.items():
        command = ["train", f"data/equal-{task}", "--minutes", minutes, "--out", f"runs/equal-{task}"]
        if task == "dense":
            command += ["--method", "dense", "--set", "network.dense.pretrained=false"]
        jobs[f"runs/equal-{task}.done"] = command
    stage(out, jobs, cores())
    return [f"runs/equal-{task}" for task in EQUAL_MINUTES]


def _compare(out: Path, weights: str, poses: dict[str, int], three_steps: list[str], dense: list[str]) -> str:
    """Return a table with a column for each test set. `weights` names the scores' files."""
    tests = {}
    for method, models in (("three-steps", three_steps), ("dense", dense)):
        options = [word for model in models for word in ("--model", model)]
        for name, count in poses.items():
            tests[f"{weights}-{method}-{name}"] = [f"data/{name}", "--n", count, "--fused-only", *options]
    scores = evaluate(out, tests)
    ours = [scores[f"{weights}-three-steps-{name}"] for name in poses]
    dense_scores = [scores[f"{weights}-dense-{name}"] for name in poses]
    rows = {
        "three steps, end to end": [_rate(each["three_step"]["all"]["both"], "all") for each in ours],
        "... the coarse step": [_rate(each["coarse"]["all"], "position") for each in ours],
        "... the fine step": [_rate(each["fine"]["all"]["both"], "all") for each in ours],
        "... its median error": [_median_error(each) for each in ours],
        "dense": [_rate(each["fine"]["all"]["both"], "all") for each in dense_scores],
        "... no answer": [str(each["fine"]["all"]["both"]["misses"]) for each in dense_scores],
        "... median error": [_median_error(each) for each in dense_scores],
    }
    return markdown([f"{name}, {count} poses" for name, count in poses.items()], rows)


def _rate(score: Scores, criterion: str) -> str:
    """Return a rate of success with its 95% interval."""
    low, high = score["interval"][criterion]
    return f"{score['success'][criterion]:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def _median_error(scores: Scores) -> str:
    median = scores["grasp"]["median_error"]
    return "none" if median is None else f"{1000 * median:.1f} mm"


if __name__ == "__main__":
    main()
