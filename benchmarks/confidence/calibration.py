"""Calibrates from real photographs, whole, in subsets and with faults, and records each camera.

The frames.json needs a `camera_from_base`, at the top or in each frame, and a `K` in each. `benchmarks/photos.py --only
full` trains a MODEL for it. It calls only what release 0.1.0 documents, so it measures that release too.
"""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import yourdfpy
from dense_scenes import Frame, change_joint, turn_camera
from records import Records, camera_record

import synthgen
from synthgen.errors import InputError

REFERENCE_ERROR = (0.01, np.radians(0.5))  # The references are good to about this.
MAX_ADD = 0.1  # Metres. The area under the curve of ADD goes this far.
FAULT_FRAMES = 5

existing = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("file", metavar="frames.json", type=existing)
@click.argument("model", type=existing)
@click.option("--other-robot", type=existing, help="Another robot's frames.json, whose photographs must be refused.")
@click.option("--subsets", default=8, show_default=True, help="For each trial.")
@click.option("--seed", default=15, show_default=True, help="The method was tuned on seed 1.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
def main(file: Path, model: Path, other_robot: Path | None, subsets: int, seed: int, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    photographs = Photographs(file)
    others = Photographs(other_robot).frames if other_robot else []
    locator = synthgen.DenseLocator(model)
    records = Records(out, f"calibration, {file.parent.name}")
    for trial, case, frames in cases(photographs.frames, others, subsets, seed):
        if records.has(trial, case):
            continue
        try:
            (calibration,) = locator.calibrate(frames)
        except InputError as error:  # A flipped sign may take a joint beyond its limits.
            records.add(trial, case, answered=False, confidence=0.0, right=False, why_not=str(error))
        else:
            records.add(trial, case, **photographs.score(calibration, frames))

    for line in records.lines:
        if line["trial"] == "clean, all photographs" and line["answered"]:
            print(f"All photographs, {line['case']}: ADD {1000 * line['add']:.1f} mm.")
    singles = [line for line in records.lines if line["trial"] == "clean, one photograph"]
    area = np.mean([max(1 - line.get("add", np.inf) / MAX_ADD, 0) for line in singles])
    missed = [line["case"] for line in singles if not line["answered"]]
    print(f"One at a time: {len(singles) - len(missed)} of {len(singles)} found, AUC {100 * area:.1f}. Not {missed}.")


class Photographs:
    """A frames.json with its reference pose."""

    def __init__(self, file: Path) -> None:
        content = json.loads(file.read_text())
        self.reference = np.array(content.get("camera_from_base") or content["frames"][0]["camera_from_base"])
        robot = yourdfpy.URDF.load(str(file.parent / content["urdf"]), load_meshes=False)
        self.frames = []
        for entry in content["frames"]:
            robot.update_cfg(entry["joints"])
            self.frames.append(
                {
                    "image": cv2.imread(str(file.parent / entry["image"]), cv2.IMREAD_COLOR_RGB),
                    "joints": entry["joints"],
                    "K": entry["K"],
                    "origins": [robot.get_transform(link)[:, 3] for link in robot.link_map],  # for scoring alone
                }
            )

    def score(self, calibration: Any, frames: list[Frame]) -> dict[str, Any]:
        """Return a case's record. ADD is the mean distance between the links' origins under the two poses."""
        record = camera_record(calibration, self.reference, REFERENCE_ERROR)
        if calibration.found:
            origins = np.concatenate([frame["origins"] for frame in frames])
            differences = origins @ (calibration.camera_from_base - self.reference).T
            record["add"] = float(np.linalg.norm(differences, axis=1).mean())
        return record


def cases(frames: list[Frame], others: list[Frame], subsets: int, seed: int) -> Iterator[tuple[str, str, list[Frame]]]:
    """Yield each case's trial, name and frames."""
    yield "clean, all photographs", "with K", frames
    yield "clean, all photographs", "without K", _without_K(frames)
    for index, frame in enumerate(frames):
        yield "clean, one photograph", str(index), [frame]

    joints = list(frames[0]["joints"])
    for case in range(subsets):
        rng = np.random.default_rng([seed, case])
        two, three, more, chosen = (_subset(frames, count, rng) for count in (2, 3, 3, FAULT_FRAMES))
        joint = joints[case % len(joints)]
        later_joints = [frame["joints"] for frame in [*chosen[1:], chosen[0]]]
        zoom = np.diag([1.1, 1.1, 1] if case % 2 else [0.9, 0.9, 1])
        trials = {
            "clean, two photographs": two,
            "clean, three photographs": three,
            "clean, three without K": _without_K(more),
            "one joint 2° off": change_joint(chosen, joint, offset=np.radians(2)),
            "a sign flipped": change_joint(chosen, joint, gain=-1),
            "out of step": [frame | {"joints": values} for frame, values in zip(chosen, later_joints, strict=True)],
            "wrong K": [frame | {"K": (frame["K"] @ zoom).tolist()} for frame in chosen],
            "bumped camera": [*chosen[:3], *(_bumped(frame, case) for frame in chosen[3:])],
            "blur": [_blurred(frame) for frame in three],
        }
        if others:
            strangers = _subset(others, 1 + case % 3, rng)
            trials["wrong robot"] = [
                frame | {"image": other["image"], "K": other["K"]}
                for frame, other in zip(three, strangers, strict=False)
            ]
        for trial, changed in trials.items():
            yield trial, str(case), changed


def _subset(frames: list[Frame], count: int, rng: np.random.Generator) -> list[Frame]:
    return [frames[index] for index in np.sort(rng.choice(len(frames), count, replace=False))]


def _without_K(frames: list[Frame]) -> list[Frame]:
    return [frame | {"K": None} for frame in frames]


def _bumped(frame: Frame, case: int) -> Frame:
    degrees = [0.5, 2.0][case % 2]
    return frame | {"image": turn_camera(frame["image"], np.array(frame["K"]), degrees, case)}


def _blurred(frame: Frame) -> Frame:
    std_px = len(frame["image"]) / 200
    return frame | {"image": cv2.GaussianBlur(frame["image"], (0, 0), std_px)}


if __name__ == "__main__":
    main()
