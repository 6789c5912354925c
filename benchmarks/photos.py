"""Trains on renders of the robot in a frames.json, calibrates from its photographs, and scores against their masks.

Each frame needs a `K`, a `mask` and a `camera_from_base`. The last two are for scoring alone.
It goes on where it stopped.
"""

import json
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from steps import markdown, stage

import synthgen
from synthgen.bodies.body import Body
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.urdf import load_urdf
from synthgen.geometry.camera import project
from synthgen.geometry.transforms import invert
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.windows import robot_window

FULL = 20_000, 36_000  # scenes rendered, and images seen
BRIEF = 4_000, 6_000
# What each brief run changes, in the preset and in the recipe.
CHANGES = {
    "brief": ([], []),
    "no-backgrounds": (["backgrounds.painted=0"], []),
    "no-own-colours": (["materials.robot={keep: 0, jitter: 0}"], []),
    "no-clutter": (["distractors={clutter: null, cable: null}", "materials={clutter: null, cable: null}"], []),
    "no-imagenet": ([], ["network.dense.pretrained=false"]),
}
GOOD = 0.85  # IoU
NEAR = 0.05  # of the window around the robot


@click.command(help=__doc__)
@click.argument("file", metavar="frames.json", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/photos", show_default=True)
@click.option("--only", type=click.Choice(["full", *CHANGES]), multiple=True, help="By default, every run.")
def main(file: Path, out: Path, only: tuple[str, ...]) -> None:
    given, rows = json.loads(file.read_text()), {}
    urdf = file.parent / given["urdf"]
    for name in only or ["full", *CHANGES]:
        (scenes, images), changes = FULL if name == "full" else BRIEF, CHANGES.get(name, ([], []))
        preset, recipe = ([word for change in each for word in ("--set", change)] for each in changes)
        data = f"data/{'brief' if recipe else name}"
        render = ["render", "--task", "calibrate", "--robot", urdf, "--n", scenes, *preset, "--out", data]
        train = ["train", data, "--method", "dense", "--robot", urdf, "--images", images, *recipe]
        stage(out, {f"{data}.done": render, f"runs/{name}.done": [*train, "--out", f"runs/{name}"]}, 1)
        rows[name] = _scores(synthgen.DenseLocator(out / "runs" / name), load_urdf(urdf), given["frames"], file.parent)
    print(markdown(["Minutes", "Keypoints", "Good from one photograph", "IoU from all", "Without K"], rows))


def _scores(locator: Any, robot: Body, frames: list[dict[str, Any]], folder: Path) -> list[str]:
    def overlaps(some: list[dict[str, Any]], *keys: str) -> float:
        (found,) = locator.calibrate([{"image": folder / f["image"]} | {k: f[k] for k in keys} for f in some])
        return float(np.mean([_overlap(robot, found, frame, folder) for frame in some])) if found.found else 0.0

    alone = np.array([overlaps([frame], "joints", "K") for frame in frames])
    return [
        f"{locator.model.card.training['seconds'] / 60:.0f}",
        f"{np.mean([_keypoints(locator, frame, folder) for frame in frames]):.0%}",
        f"{(alone >= GOOD).sum()} of {len(frames)}",
        f"{overlaps(frames, 'joints', 'K'):.3f}",
        f"{overlaps(frames, 'joints'):.3f}",
    ]


def _overlap(robot: Body, found: Calibration, frame: dict[str, Any], folder: Path) -> float:
    """Of the mask with the silhouette of the URDF's own meshes."""
    mask = cv2.imread(str(folder / frame["mask"]), cv2.IMREAD_GRAYSCALE) > 0
    drawn = np.zeros(mask.shape, np.uint8)
    poses = robot.forward(joint_values(robot, [i for i, k in enumerate(robot.links) if k.meshes], frame["joints"], ""))
    for link, pose in zip(robot.links, found.camera_from_base @ poses, strict=True):
        for mesh in link.meshes:
            pixels = project(mesh.vertices, pose, found.K, found.distortion)[0].clip(-1e5, 1e5)
            for triangle in np.round(16 * pixels[mesh.faces]).astype(np.int32):
                cv2.fillConvexPoly(drawn, triangle, 1, shift=4)
    return float((mask & (drawn > 0)).sum() / (mask | (drawn > 0)).sum())


def _keypoints(locator: Any, frame: dict[str, Any], folder: Path) -> float:
    """The share whose likeliest place is near to where the given pose has it."""
    rig, side, sight = locator.eyes.rig, locator.eyes.side, locator.sight(folder / frame["image"], frame["joints"], 0)
    camera_from_support = frame["camera_from_base"] @ invert(np.array(rig.support_from_base))
    true = project(rig.points(sight.poses), camera_from_support, np.array(frame["K"]))[0]
    middle, span = robot_window(true, sight.image.size)
    (peaks,) = locator.eyes.peaks("robot", [(sight.image, middle, 1.15 * span / side)], side)
    return float(np.mean(np.hypot(*(peaks.pixels[:, 0] - true).T) < NEAR * span))


if __name__ == "__main__":
    main()
