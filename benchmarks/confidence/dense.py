"""Runs the shipped dense method on rendered scenes with faults, and records each block and each camera.

It calls only what release 0.1.0 documents, so it measures that release too, once the scenes have been rendered.
"""

import warnings
from pathlib import Path
from typing import Any

import click
import numpy as np
from dense_scenes import TRIALS, load_trial, render_scenes
from records import Records, camera_record

import synthgen
from synthgen.errors import InputError

MAX_DISTANCE = 0.005
MAX_ANGLE = np.radians(2)


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
@click.option("--scenes", default=12, show_default=True, help="For each trial. A later run cannot ask for more.")
@click.option("--seed", default=15, show_default=True, help="The method was tuned on seed 1.")
@click.option("--only", type=click.Choice(list(TRIALS)), multiple=True, help="By default, every trial.")
def main(out: Path, scenes: int, seed: int, only: tuple[str, ...]) -> None:
    folder = out / f"dense-scenes-{seed}"
    trials = only or tuple(TRIALS)
    render_scenes(folder, {TRIALS[trial].scenes for trial in trials}, scenes, seed)
    warnings.simplefilter("ignore")
    locator = synthgen.DenseLocator()
    blocks = Records(out, "dense")
    cameras = Records(out, "calibration, renders")
    for trial in trials:
        for scene in range(scenes):
            if blocks.has(trial, scene):
                continue
            frames, labels = load_trial(folder, TRIALS[trial], scene)
            try:
                found = locator.locate(frames)
            except InputError as error:  # A flipped sign may take a joint beyond its limits.
                blocks.add(trial, scene, answered=False, confidence=0.0, right=False, why_not=str(error))
                continue
            true_poses = {str(label["camera"]["id"]): label["camera"]["camera_from_base"] for label in labels}
            for camera in found.calibrations:
                cameras.add(trial, f"{scene}/{camera.name}", **camera_record(camera, np.array(true_poses[camera.name])))
            blocks.add(trial, scene, **_block_record(found, labels[0]["target"], trial))


def _block_record(found: Any, truth: dict[str, float], trial: str) -> dict[str, Any]:
    """Any one pose is wrong where there is no block. Where there are two boxes, so is one that is not the block's."""
    distance = max(abs(found.x - truth["x"]), abs(found.y - truth["y"]))
    angle = abs((found.theta - truth["theta"] + np.pi / 2) % np.pi - np.pi / 2)
    return {
        "answered": not found.why_not,
        "confidence": found.confidence,
        "right": bool(distance <= MAX_DISTANCE and angle <= MAX_ANGLE and trial != "no block"),
        "why_not": found.why_not,
        "error": distance,
    }


if __name__ == "__main__":
    main()
