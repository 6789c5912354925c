"""Trains on renders of the robot in a frames.json, calibrates from its photographs, and scores against their masks.

Each frame needs a `K`, a `mask` and a `camera_from_base`. The last two are for scoring alone.
It goes on where it stopped.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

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
from synthgen.methods.dense.camera_search import ROBOT_WINDOW_MARGIN
from synthgen.methods.dense.detector import SearchWindow
from synthgen.methods.dense.windows import robot_window


class Experiment(NamedTuple):
    """One row of the table. By default it is a brief run, which changes nothing."""

    scenes: int = 4_000  # rendered
    images: int = 6_000  # seen in training
    preset_changes: tuple[str, ...] = ()
    recipe_changes: tuple[str, ...] = ()


EXPERIMENTS = {
    "full": Experiment(scenes=20_000, images=36_000),
    "brief": Experiment(),
    "no-backgrounds": Experiment(preset_changes=("backgrounds.painted=0",)),
    "no-own-colours": Experiment(preset_changes=("materials.robot={keep: 0, jitter: 0}",)),
    "no-clutter": Experiment(
        preset_changes=("distractors={clutter: null, cable: null}", "materials={clutter: null, cable: null}")
    ),
    "no-imagenet": Experiment(recipe_changes=("network.dense.pretrained=false",)),
}
COLUMNS = ["Minutes", "Keypoints", "Good from one photograph", "IoU from all", "Without K"]
MIN_GOOD_IOU = 0.85  # A calibration whose silhouette overlaps the mask this well counts as good.
MAX_KEYPOINT_ERROR = 0.05  # Of the window around the robot. A keypoint this near counts as right.
FRACTION_BITS = 4  # OpenCV draws with fixed-point coordinates.
MAX_COORDINATE = 1e5  # Pixels. It keeps a vertex far outside the image from overflowing those.

Frame = dict[str, Any]  # an entry of the frames.json


@click.command(help=__doc__)
@click.argument("file", metavar="frames.json", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/photos", show_default=True)
@click.option("--only", type=click.Choice(list(EXPERIMENTS)), multiple=True, help="By default, every run.")
def main(file: Path, out: Path, only: tuple[str, ...]) -> None:
    contents = json.loads(file.read_text())
    urdf = file.parent / contents["urdf"]
    rows = {}
    for name in only or EXPERIMENTS:
        locator = synthgen.DenseLocator(_render_and_train(name, urdf, out))
        rows[name] = _table_row(locator, load_urdf(urdf), contents["frames"], file.parent)
    print(markdown(COLUMNS, rows))


def _render_and_train(name: str, urdf: Path, out: Path) -> Path:
    """Run one experiment's commands, and return its run's folder."""
    experiment = EXPERIMENTS[name]
    # An experiment that changes only the recipe shares the brief run's dataset.
    data = "data/brief" if experiment.recipe_changes else f"data/{name}"
    render = ["render", "--task", "calibrate", "--robot", urdf, "--n", experiment.scenes]
    render += [*_set_options(experiment.preset_changes), "--out", data]
    train = ["train", data, "--method", "dense", "--robot", urdf, "--images", experiment.images]
    train += [*_set_options(experiment.recipe_changes), "--out", f"runs/{name}"]
    stage(out, {f"{data}.done": render, f"runs/{name}.done": train}, 1)
    return out / "runs" / name


def _set_options(changes: tuple[str, ...]) -> list[str]:
    options = []
    for change in changes:
        options += ["--set", change]
    return options


def _table_row(locator: "synthgen.DenseLocator", robot: Body, frames: list[Frame], folder: Path) -> list[str]:
    """Return a cell for each of the columns."""

    def mean_iou(group: list[Frame], with_K: bool) -> float:
        """Calibrate from a group of frames, and score on the same ones. A failure scores zero."""
        inputs = [{"image": folder / frame["image"], "joints": frame["joints"]} for frame in group]
        if with_K:
            inputs = [entry | {"K": frame["K"]} for entry, frame in zip(inputs, group, strict=True)]
        (calibration,) = locator.calibrate(inputs)
        if not calibration.found:
            return 0.0
        return float(np.mean([_silhouette_iou(robot, calibration, frame, folder) for frame in group]))

    good_count = sum(mean_iou([frame], with_K=True) >= MIN_GOOD_IOU for frame in frames)
    keypoint_accuracy = np.mean([_keypoint_accuracy(locator, frame, folder) for frame in frames])
    return [
        f"{locator.model.card.training['seconds'] / 60:.0f}",
        f"{keypoint_accuracy:.0%}",
        f"{good_count} of {len(frames)}",
        f"{mean_iou(frames, with_K=True):.3f}",
        f"{mean_iou(frames, with_K=False):.3f}",
    ]


def _silhouette_iou(robot: Body, calibration: Calibration, frame: Frame, folder: Path) -> float:
    """Return the intersection over union of the frame's mask and the silhouette of the URDF's own meshes."""
    mask = cv2.imread(str(folder / frame["mask"]), cv2.IMREAD_GRAYSCALE) > 0
    drawn_links = [index for index, link in enumerate(robot.links) if link.meshes]
    base_from_links = robot.forward(joint_values(robot, drawn_links, frame["joints"], ""))
    canvas = np.zeros(mask.shape, np.uint8)
    for link, camera_from_link in zip(robot.links, calibration.camera_from_base @ base_from_links, strict=True):
        for mesh in link.meshes:
            pixels, _ = project(mesh.vertices, camera_from_link, calibration.K, calibration.distortion)
            triangles = pixels.clip(-MAX_COORDINATE, MAX_COORDINATE)[mesh.faces]
            for triangle in np.round(2**FRACTION_BITS * triangles).astype(np.int32):
                cv2.fillConvexPoly(canvas, triangle, 1, shift=FRACTION_BITS)
    silhouette = canvas > 0
    return float((mask & silhouette).sum() / (mask | silhouette).sum())


def _keypoint_accuracy(locator: "synthgen.DenseLocator", frame: Frame, folder: Path) -> float:
    """Return the share of the keypoints whose most probable peak is near to where the frame's own pose puts them."""
    detector = locator.detector
    view = locator.load_view(folder / frame["image"], frame["joints"], frame_index=0)
    camera_from_support = frame["camera_from_base"] @ invert(np.array(detector.robot.support_from_base))
    keypoints = detector.robot.keypoint_positions(view.link_poses)
    true_pixels, _ = project(keypoints, camera_from_support, np.array(frame["K"]))

    centre, side = robot_window(true_pixels, view.image.size)
    step = ROBOT_WINDOW_MARGIN * side / detector.robot_window_px
    (peaks,) = detector.detect_robot([SearchWindow(view.image, centre, step)])
    errors = np.hypot(*(peaks.pixels[:, 0] - true_pixels).T)
    return float(np.mean(errors < MAX_KEYPOINT_ERROR * side))


if __name__ == "__main__":
    main()
