"""Scores the dense method on the benchmarks. It goes on where it stopped."""

import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from steps import evaluate, markdown, render, stage
from tables import SEED, SETS, TESTS

import synthgen

TRAINING_IMAGES = 199_680
TIMED_POSES = 10
IMAGES_PER_POSE = 9  # The `lab` preset has three cameras and three arm poses.


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/tables", show_default=True)
@click.option("--shipped", is_flag=True, help="Evaluate the shipped weights, and train nothing.")
def main(out: Path, shipped: bool) -> None:
    names = list(SETS)
    render(out, {name: [*TESTS[name], "--seed", SEED] for name in names})
    model = "shipped:dense" if shipped else _train(out)

    evaluations = {}
    for name in names:
        # Single images are scored on `lab` alone.
        options = [] if name == "lab" else ["--fused-only"]
        evaluations[f"dense-{name}"] = [f"data/{name}", *options, "--model", model]
    scores = evaluate(out, evaluations)

    print(markdown(names, _table_rows(list(scores.values()))))
    single_image_success = scores["dense-lab"]["fine"]["one"]["first"]["success"]["all"]
    print(f"One image of lab: {single_image_success:.1%} grasped.")
    print(f"A pose of nine images takes {_seconds_per_pose(out / 'data/lab', model):.2f} s.")


def _train(out: Path) -> str:
    """Render the training set and train on it. Returns the run's folder."""
    run = str(out.absolute() / "runs/dense")
    render(out, {"dense": ["--task", "dense", "--set", "backgrounds.painted=0"]})
    command = ["train", "data/dense", "--method", "dense", "--images", TRAINING_IMAGES, "--out", run]
    stage(out, {"runs/dense.done": command}, 1)
    return run


def _table_rows(scores_by_set: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return each row's title with a cell for each test set."""
    grasps = [scores["grasp"] for scores in scores_by_set]
    all_images = [scores["fine"]["all"]["both"] for scores in scores_by_set]
    return {
        "grasped": [f"{grasp['success']:.1%}" for grasp in grasps],
        "its 95% interval": ["{:.0%} to {:.0%}".format(*grasp["interval"]) for grasp in grasps],
        "no answer": [f"{fused['misses'] / fused['count']:.1%}" for fused in all_images],
        "median error": [f"{1000 * grasp['median_error']:.2f} mm" for grasp in grasps],
        "median angle error": [f"{np.degrees(fused['median']['theta']):.2f}°" for fused in all_images],
    }


def _seconds_per_pose(lab: Path, model: str) -> float:
    """Return the mean time of `locate`, including the decoding of the images."""
    data = synthgen.Dataset(lab, "all")
    locator = synthgen.DenseLocator(model)
    started = time.perf_counter()
    for pose in range(TIMED_POSES):
        frames = []
        for index in range(pose * IMAGES_PER_POSE, (pose + 1) * IMAGES_PER_POSE):
            sample = data[index]
            joints = sample.label["objects"]["robot"]["joints"]
            frames.append({"image": sample.image, "joints": joints, "camera": sample.label["camera"]["id"]})
        locator.locate(frames)
    return (time.perf_counter() - started) / TIMED_POSES


if __name__ == "__main__":
    main()
