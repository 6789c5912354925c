"""Renders the scenes of the dense method's trials, and gives each trial's frames with its fault in them.

The scenes are unpacked into plain files, so that any release can be measured on the same ones.
"""

import json
import subprocess
import sys
import tarfile
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

Frame = dict[str, Any]

IMAGES_PER_SCENE = 9  # Three cameras see three arm poses.
_ROBOT_FOLDER = Path(__file__).parents[2] / "assets/irb120"
_SECOND_BOX = "{shape: box, size_mm: {uniform: [30, 90]}, place: {radius_m: 0.4}}"
_SPECK = "{x: 0.5, y: 0.5, z: 0.5}"  # Millimetres. The arm still needs a place to point at.

# The options of `synthgen render` for each set of scenes.
_SETS = {
    "lab": ["--task", "lab"],
    "adv": ["--task", "adv"],
    "empty": ["--task", "adv", "--set", f"objects.block.size_mm={_SPECK}"],
    "two": ["--task", "lab", "--set", f"distractors.second={_SECOND_BOX}"],
    "lengths": ["--task", "lab"],
    "other": ["--task", "lab"],
}
# The joints' origins in the URDF that is rendered, where they differ from those that the method is told.
_ORIGINS = {
    "lengths": {"0 0 0.29": "0 0 0.2915", "0 0 0.27": "0 0 0.268", "0.302 0 0": "0.304 0 0"},
    "other": {"0 0 0.29": "0 0 0.32", "0 0 0.27": "0 0 0.34", "0.302 0 0": "0.35 0 0"},
}


class Trial(NamedTuple):
    """A set of scenes, and what is done to the frames of each."""

    scenes: str
    add_fault: Callable[[list[Frame], list[Any], int], list[Frame]] = lambda frames, labels, scene: frames


def render_scenes(out: Path, names: Container[str], count: int, seed: int) -> None:
    """Render and unpack each of these sets that is not in `out` yet."""
    for index, (name, options) in enumerate(_SETS.items()):
        if name not in names or (out / name).exists():
            continue
        out.mkdir(parents=True, exist_ok=True)
        dataset = out / f"{name}.dataset"
        command = ["render", *options, "--n", count, "--seed", 100 * seed + index, "--out", dataset]
        if name in _ORIGINS:
            command += ["--robot", _write_changed_robot(out / f"{name}.urdf", _ORIGINS[name])]
        subprocess.check_call([sys.executable, "-m", "synthgen", *map(str, command)], stdout=2)
        for shard in dataset.rglob("*.tar"):
            with tarfile.open(shard) as archive:
                archive.extractall(out / name, filter="data")


def load_trial(out: Path, trial: Trial, scene: int) -> tuple[list[Frame], list[Any]]:
    """Return one scene's frames, with the trial's fault, and their true labels."""
    first = scene * IMAGES_PER_SCENE
    files = sorted((out / trial.scenes).glob("*.json"))[first : first + IMAGES_PER_SCENE]
    labels = [json.loads(file.read_text()) for file in files]
    frames = []
    for file, label in zip(files, labels, strict=True):
        image = cv2.imread(str(file.with_suffix(".jpg")), cv2.IMREAD_COLOR_RGB)
        frames.append({"image": image, "joints": label["objects"]["robot"]["joints"], "camera": label["camera"]["id"]})
    return trial.add_fault(frames, labels, scene), labels


def turn_camera(image: np.ndarray, K: np.ndarray, degrees: float, seed: int) -> np.ndarray:
    """Return what a camera would have seen after turning about its centre, around a random axis."""
    axis = np.random.default_rng(seed).normal(size=3)
    rotation = Rotation.from_rotvec(np.radians(degrees) * axis / np.linalg.norm(axis)).as_matrix()
    homography = K @ rotation @ np.linalg.inv(K)
    return cv2.warpPerspective(image, homography, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def change_joint(frames: list[Frame], joint: str, gain: float = 1.0, offset: float = 0.0) -> list[Frame]:
    """Return the frames with one joint's values multiplied and shifted."""
    return [frame | {"joints": frame["joints"] | {joint: gain * frame["joints"][joint] + offset}} for frame in frames]


def _write_changed_robot(path: Path, origins: dict[str, str]) -> Path:
    text = (_ROBOT_FOLDER / "irb120.urdf").read_text()
    text = text.replace('filename="', f'filename="{_ROBOT_FOLDER}/')
    for old, new in origins.items():
        text = text.replace(f'xyz="{old}"', f'xyz="{new}"')
    path.write_text(text)
    return path


def _one_joint_off(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    sign = 1 if scene // 6 % 2 else -1
    return change_joint(frames, f"joint_{scene % 6 + 1}", offset=sign * np.radians(2))


def _every_joint_off(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    offsets = np.random.default_rng(scene).normal(0, np.radians(0.7), 6)
    for joint, offset in zip(frames[0]["joints"], offsets, strict=True):
        frames = change_joint(frames, joint, offset=offset)
    return frames


def _one_sign_flipped(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    return change_joint(frames, f"joint_{scene % 6 + 1}", gain=-1)


def _out_of_step(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    return [frame | {"joints": frames[index - 3]["joints"]} for index, frame in enumerate(frames)]


def _wrong_focal_length(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    factor = 1.1 if scene % 2 else 0.9
    changed = []
    for frame, label in zip(frames, labels, strict=True):
        K = np.array(label["camera"]["K"]) @ np.diag([factor, factor, 1])
        changed.append(frame | {"K": K.tolist(), "distortion": label["camera"]["distortion"]})
    return changed


def _bumped_camera(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    """The first camera turns before its last photograph."""
    degrees = [0.2, 0.5, 2.0][scene % 3]
    turned = turn_camera(frames[6]["image"], np.array(labels[6]["camera"]["K"]), degrees, scene)
    return [*frames[:6], frames[6] | {"image": turned}, *frames[7:]]


def _blurred(frames: list[Frame], labels: list[Any], scene: int) -> list[Frame]:
    std_px = 2 + scene % 4
    return [frame | {"image": cv2.GaussianBlur(frame["image"], (0, 0), std_px)} for frame in frames]


TRIALS = {
    "clean": Trial("lab"),
    "clean, among paper": Trial("adv"),
    "clean, three photographs": Trial("lab", lambda frames, labels, scene: frames[3:6]),
    "clean, one photograph": Trial("lab", lambda frames, labels, scene: frames[3:4]),
    "one joint 2° off": Trial("lab", _one_joint_off),
    "every joint off": Trial("lab", _every_joint_off),
    "link lengths": Trial("lengths"),
    "a sign flipped": Trial("lab", _one_sign_flipped),
    "out of step": Trial("lab", _out_of_step),
    "no block": Trial("empty"),
    "two boxes": Trial("two"),
    "wrong K": Trial("lab", _wrong_focal_length),
    "bumped camera": Trial("lab", _bumped_camera),
    "blur": Trial("lab", _blurred),
    "wrong robot": Trial("other"),
}
