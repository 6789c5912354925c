"""Scores both estimators on the four jointed objects, in Cycles. It goes on where it stopped."""

from pathlib import Path

import click
import numpy as np
from steps import evaluate, markdown, render, stage

from synthgen.evaluate.articulated.criteria import CRITERIA
from synthgen.resources import cores

SEED = 2015
IMAGES = {"laptop": 12_000, "cabinet": 12_000, "cupboard": 12_000, "train": 24_000}  # seen in training
TRAINING = [
    "--n",
    8000,
    "--set",
    "image={width: 320, height: 240}",
    "--set",
    "labels.passes=[mask, depth, sensor_depth]",
]
TEST = ["--set", "extends=unseen", "--engine", "cycles", "--seed", SEED, "--shard-size", 25]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/jointed", show_default=True)
@click.option("--shipped", is_flag=True, help="Evaluate the shipped weights, and train nothing.")
def main(out: Path, shipped: bool) -> None:
    render(out, {f"{name}-test": ["--task", name, *TEST] for name in IMAGES})
    if not shipped:
        render(out, {name: ["--task", name, *TRAINING] for name in IMAGES})
        runs = {
            f"runs/{k}.done": ["train", f"data/{k}", "--images", n, "--out", f"runs/{k}"] for k, n in IMAGES.items()
        }
        stage(out, runs, cores())
    models = {name: f"shipped:{name}" if shipped else f"runs/{name}" for name in IMAGES}
    found = evaluate(out, {name: [f"data/{name}-test", "--model", model] for name, model in models.items()})
    rows = {}
    for method in ("chain", "per-part"):
        scores = np.array([[each["methods"][method][key] for key in (*CRITERIA, "seconds")] for each in found.values()])
        for name, (*rates, seconds) in zip([*found, "all four"], [*scores, scores.mean(axis=0)], strict=True):
            rows[f"{method}, {name}"] = [*(f"{rate:.2%}" for rate in rates), f"{seconds:.2f}"]
    print(markdown([*CRITERIA.values(), "seconds an image"], rows))


if __name__ == "__main__":
    main()
