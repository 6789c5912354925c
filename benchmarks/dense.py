"""Scores the dense method on the benchmarks. It goes on where it stopped."""

import time
from pathlib import Path

import click
import numpy as np
from steps import evaluate, markdown, render, stage
from tables import SEED, SETS, TESTS

import synthgen

IMAGES = 199_680  # seen in training
TIMED = 10  # poses


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/tables", show_default=True)
@click.option("--shipped", is_flag=True, help="Evaluate the shipped weights, and train nothing.")
def main(out: Path, shipped: bool) -> None:
    names, run = [*SETS, "lab-cycles"], "shipped:dense" if shipped else str(out.absolute() / "runs/dense")
    render(out, {name: [*TESTS[name], "--seed", SEED] for name in names})
    if not shipped:
        render(out, {"dense": ["--task", "dense", "--set", "backgrounds.painted=0"]})
        train = ["train", "data/dense", "--method", "dense", "--images", IMAGES, "--out", run]
        stage(out, {"runs/dense.done": train}, 1)
    tests = {f"dense-{name}": [f"data/{name}", *["--fused-only"] * (name != "lab"), "--model", run] for name in names}
    found = [*evaluate(out, tests).values()]
    fused = [each["fine"]["all"]["both"] for each in found]
    rows = {
        "grasped": [f"{each['grasp']['success']:.1%}" for each in found],
        "its 95% interval": ["{:.0%} to {:.0%}".format(*each["grasp"]["interval"]) for each in found],
        "no answer": [f"{each['misses'] / each['count']:.1%}" for each in fused],
        "median error": [f"{1000 * each['grasp']['median_error']:.2f} mm" for each in found],
        "median angle error": [f"{np.degrees(each['median']['theta']):.2f}°" for each in fused],
    }
    print(markdown(names, rows))
    print(f"One image of lab: {found[0]['fine']['one']['first']['success']['all']:.1%} grasped.")
    print(f"A pose of nine images takes {_seconds(out / 'data/lab', run):.2f} s.")


def _seconds(lab: Path, run: str) -> float:
    """The mean, with the images' decoding."""
    data, locator, started = synthgen.Dataset(lab, "all"), synthgen.DenseLocator(run), time.perf_counter()
    for first in range(0, 9 * TIMED, 9):
        samples = [data[i] for i in range(first, first + 9)]
        locator.locate(
            [
                {"image": s.image, "joints": s.label["objects"]["robot"]["joints"], "camera": s.label["camera"]["id"]}
                for s in samples
            ]
        )
    return (time.perf_counter() - started) / TIMED


if __name__ == "__main__":
    main()
