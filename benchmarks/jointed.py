"""Scores both estimators on the four jointed objects, in Cycles. It goes on where it stopped."""

from pathlib import Path

import click
import numpy as np
from steps import evaluate, markdown, render, stage

from synthgen.evaluate.articulated.criteria import CRITERIA
from synthgen.resources import cores

SEED = 2015
IMAGES = {"laptop": 12_000, "cabinet": 12_000, "cupboard": 12_000, "train": 24_000}  # seen in training
TRAINING_SCENES = 8000
TRAINING = ["--set", "image={width: 320, height: 240}", "--set", "labels.passes=[mask, depth, sensor_depth]"]
TEST = ["--set", "extends=unseen", "--engine", "cycles", "--seed", SEED, "--shard-size", 25]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/jointed", show_default=True)
@click.option("--shipped", is_flag=True, help="Evaluate the shipped weights, and train nothing.")
def main(out: Path, shipped: bool) -> None:
    render(out, {f"{name}-test": ["--task", name, *TEST] for name in IMAGES})
    if not shipped:
        render(out, {name: ["--task", name, "--n", TRAINING_SCENES, *TRAINING] for name in IMAGES})
        runs = {}
        for name, images in IMAGES.items():
            runs[f"runs/{name}.done"] = ["train", f"data/{name}", "--images", images, "--out", f"runs/{name}"]
        stage(out, runs, cores())
    models = {name: f"shipped:{name}" if shipped else f"runs/{name}" for name in IMAGES}
    results = evaluate(out, {name: [f"data/{name}-test", "--model", model] for name, model in models.items()})
    rows = {}
    for method in ("chain", "per-part"):
        columns_by_object = {}
        for name, result in results.items():
            columns_by_object[name] = [result["methods"][method][key] for key in (*CRITERIA, "seconds")]
        columns_by_object["all four"] = np.mean(list(columns_by_object.values()), axis=0).tolist()
        for name, (*rates, seconds) in columns_by_object.items():
            rows[f"{method}, {name}"] = [f"{rate:.2%}" for rate in rates] + [f"{seconds:.2f}"]
    print(markdown([*CRITERIA.values(), "seconds an image"], rows))


if __name__ == "__main__":
    main()
