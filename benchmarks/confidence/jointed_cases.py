"""Renders the trials of the jointed method as plain files: `color.jpg`, `depth.png` and `case.json` in each folder.

A case names its `model` and gives `K`. `instances` holds each part's true `camera_from_part`, for every copy of that
object in the image, and `centres` the middle of each part's bounding box in its own frame.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

import synthgen
from synthgen.sampling.build import build_world

OBJECTS = ("laptop", "cabinet", "cupboard", "train")
CLEAN_SHARE = 3  # Clean scenes for each scene of a fault.
SCENES_PER_KIND = 10_000  # Each kind of scene has a range of its own.
FOCAL_LENGTH_ERROR = 0.1
SIZE_ERROR = 0.004  # It is a millimetre or two on these objects' parts.
BUMP_PX = 6
BLUR_STDS_PX = (2.0, 5.0)
HIDDEN_PARTS = {"camera.keep.visible": ["robot"], "camera.keep.min_visible": 0.4}

# A post takes the object's place in the scenes that have none. The clutter and the cameras follow its size.
POST = """<robot name="post">
  <link name="foot"><visual><geometry><cylinder radius="0.02" length="0.6"/></geometry></visual></link>
  <link name="knob"><visual><geometry><sphere radius="0.04"/></geometry></visual></link>
  <joint name="turn" type="continuous"><parent link="foot"/><child link="knob"/><origin xyz="0 0 0.3"/></joint>
</robot>"""


@dataclass(frozen=True)
class Frame:
    """An RGB-D image, with the truth about the objects in it."""

    color: np.ndarray
    depth: np.ndarray  # metres
    K: np.ndarray
    mask: np.ndarray  # whether each pixel shows the first object
    instances: list[dict[str, np.ndarray]]


def make_cases(folder: Path, seed: int, scenes: int, engine: str) -> None:
    """Render the cases, with `scenes` for each fault and object, unless `folder` has them."""
    if folder.exists():
        return
    draft = folder.with_name(folder.name + ".partial")
    draft.mkdir(parents=True, exist_ok=True)
    (draft / "post.urdf").write_text(POST)

    def render(preset: str, kind: int, count: int, settings: dict[str, Any]) -> list[Frame]:
        spec = synthgen.load_spec(preset, {"extends": "unseen", "textures.seed": seed} | settings)
        indices = range(kind * SCENES_PER_KIND, kind * SCENES_PER_KIND + count)
        passes = ["mask", "sensor_depth"]
        samples = synthgen.generate(spec, indices, seed=seed, passes=passes, engine=engine, workers=1)
        return [_frame_of(sample) for sample in samples]

    rng = np.random.default_rng(seed)
    clean = {name: render(name, kind, CLEAN_SHARE * scenes, {}) for kind, name in enumerate(OBJECTS)}
    empty = render("jointed", 2 * len(OBJECTS), scenes, {"scene.robot.model": str((draft / "post.urdf").absolute())})
    for kind, name in enumerate(OBJECTS):
        frames = clean[name]
        others = [other for other in OBJECTS if other != name]
        wrong = [clean[others[index % len(others)]][index] for index in range(scenes)]
        trials = {
            "clean": frames,
            "hidden parts": render(name, len(OBJECTS) + kind, scenes, HIDDEN_PARTS),
            "no object": [replace(frame, instances=[]) for frame in empty],
            "wrong object": [replace(frame, instances=[]) for frame in wrong],
            "second object": [_with_second_object(frame, frames) for frame in frames[:scenes]],
            "wrong K": [_with_wrong_focal_length(frame, rng) for frame in frames[scenes : 2 * scenes]],
            "link lengths": [_with_other_size(frame, rng) for frame in frames[-scenes:]],
            "bumped camera": [_with_shifted_color(frame, rng) for frame in frames[:scenes]],
            "blur": [_with_blur(frame, rng) for frame in frames[scenes : 2 * scenes]],
        }
        bounds = build_world(synthgen.load_spec(name)).part_bounds
        centres = {part.removeprefix("robot/"): np.mean(box, axis=0).tolist() for part, box in bounds.items()}
        for trial, trial_frames in trials.items():
            for index, frame in enumerate(trial_frames):
                case = {"trial": trial, "model": f"shipped:{name}", "centres": centres}
                _write_case(draft / f"{name}-{trial.replace(' ', '-')}-{index:03d}", frame, case)
    draft.rename(folder)


def _frame_of(sample: Any) -> Frame:
    camera = sample.label["camera"]
    links = sample.label["objects"]["robot"]["links"]
    poses = {name: np.array(camera["camera_from_base"]) @ link["base_from_link"] for name, link in links.items()}
    mask = (sample.mask > 0) & (sample.mask <= len(links))
    return Frame(sample.image, sample.sensor_depth, np.array(camera["K"]), mask, [poses])


def _with_second_object(frame: Frame, pool: list[Frame]) -> Frame:
    """Paste in the object of the frame in which it overlaps this one's least. All frames have the same lens."""
    other = min(pool, key=lambda other: (frame.mask & other.mask).sum() / min(frame.mask.sum(), other.mask.sum()))
    is_hidden = frame.mask & (frame.depth < other.depth)
    is_pasted = other.mask & ~is_hidden
    color = np.where(is_pasted[..., None], other.color, frame.color)
    depth = np.where(is_pasted, other.depth, frame.depth)
    return replace(frame, color=color, depth=depth, instances=frame.instances + other.instances)


def _with_wrong_focal_length(frame: Frame, rng: np.random.Generator) -> Frame:
    K = frame.K.copy()
    K[[0, 1], [0, 1]] *= 1 + rng.choice([-1, 1]) * FOCAL_LENGTH_ERROR
    return replace(frame, K=K)


def _with_other_size(frame: Frame, rng: np.random.Generator) -> Frame:
    """Scale the whole scene about the camera, which leaves its colours as they are."""
    scale = 1 + rng.choice([-1, 1]) * SIZE_ERROR
    poses = {name: pose.copy() for name, pose in frame.instances[0].items()}
    for pose in poses.values():
        pose[:3, 3] *= scale
    return replace(frame, depth=scale * frame.depth, instances=[poses])


def _with_shifted_color(frame: Frame, rng: np.random.Generator) -> Frame:
    """The pose is in the camera's frame, so a bump matters only if it takes the colour out of register."""
    direction = rng.uniform(0, 2 * np.pi)
    shift = np.array([[1, 0, BUMP_PX * np.cos(direction)], [0, 1, BUMP_PX * np.sin(direction)]])
    color = cv2.warpAffine(frame.color, shift, frame.depth.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return replace(frame, color=color)


def _with_blur(frame: Frame, rng: np.random.Generator) -> Frame:
    return replace(frame, color=cv2.GaussianBlur(frame.color, (0, 0), rng.uniform(*BLUR_STDS_PX)))


def _write_case(folder: Path, frame: Frame, case: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    Image.fromarray(frame.color).save(folder / "color.jpg", quality=95)
    cv2.imwrite(str(folder / "depth.png"), np.rint(1000 * frame.depth).astype(np.uint16))
    instances = [{name: pose.tolist() for name, pose in poses.items()} for poses in frame.instances]
    (folder / "case.json").write_text(json.dumps(case | {"K": frame.K.tolist(), "instances": instances}))
