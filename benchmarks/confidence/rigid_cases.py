"""Renders the trials of the rigid method, and adds their faults. A trial is a test set as `evaluate` reads one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import synthgen
from synthgen.evaluate.rigid.cases import Photograph, RigidCase, RigidTestSet
from synthgen.evaluate.rigid.dataset_cases import load_photograph, read_dataset_cases
from synthgen.files import SHIPPED_ROOT
from synthgen.formats.bop_export.ply import encode_ply
from synthgen.methods.estimators import RigidClass
from synthgen.methods.rigid.card import RigidCard
from synthgen.training.weights import load_card

SCENE_KINDS = ("own", "other", "clutter", "look-alike")
CLEAN_SHARE = 3  # Clean scenes for each scene of a fault.
LOOK_ALIKE_STRETCH = 1.3  # Along the longest side, so that each end is about 15% of the diameter out of place.
BLUR_STDS_PX = (3.0, 6.0)
DARK_GAINS = (0.04, 0.15)  # Of the pixels' values.
DARK_NOISE = 2.0  # Grey levels.
DEPTH_SCALE_ERROR = 0.1
DEPTH_SHIFT_PX = 15
FLAT_DEPTH_NOISE = 0.001  # Metres.

Fault = Callable[[Photograph, np.random.Generator], Photograph]


def _blurred(photograph: Photograph, rng: np.random.Generator) -> Photograph:
    return photograph._replace(image=cv2.GaussianBlur(photograph.image, (0, 0), rng.uniform(*BLUR_STDS_PX)))


def _darkened(photograph: Photograph, rng: np.random.Generator) -> Photograph:
    dark = rng.normal(photograph.image * rng.uniform(*DARK_GAINS), DARK_NOISE)
    return photograph._replace(image=np.rint(dark).clip(0, 255).astype(np.uint8))


def _with_scaled_depth(photograph: Photograph, rng: np.random.Generator) -> Photograph:
    scale = np.float32(1 + rng.choice([-1, 1]) * DEPTH_SCALE_ERROR)
    return photograph._replace(depth=scale * photograph.depth)


def _with_shifted_depth(photograph: Photograph, rng: np.random.Generator) -> Photograph:
    """As from a depth camera that is not registered to the colour camera."""
    direction = rng.uniform(0, 2 * np.pi)
    shift = np.array([[1, 0, DEPTH_SHIFT_PX * np.cos(direction)], [0, 1, DEPTH_SHIFT_PX * np.sin(direction)]])
    depth = cv2.warpAffine(photograph.depth, shift, photograph.depth.shape[::-1], flags=cv2.INTER_NEAREST)
    return photograph._replace(depth=depth)


def _with_flat_depth(photograph: Photograph, rng: np.random.Generator) -> Photograph:
    """As from a sensor that sees only the table. That is taken to be the plane that best fits the image's middle."""
    depth = photograph.depth
    height, width = depth.shape
    design = np.dstack([*np.indices(depth.shape), np.ones(depth.shape)])
    middle = np.s_[height // 4 : -height // 4, width // 4 : -width // 4]
    is_measured = depth[middle] > 0
    plane, *_ = np.linalg.lstsq(design[middle][is_measured], 1 / depth[middle][is_measured], rcond=None)
    flat = 1 / np.maximum(design @ plane, 1 / depth.max())
    return photograph._replace(depth=rng.normal(flat, FLAT_DEPTH_NOISE).astype(np.float32))


class Trial(NamedTuple):
    shows: str  # One of `SCENE_KINDS`. Only `own` has true copies of the model's objects.
    has_depth: bool = False
    fault: Fault | None = None


TRIALS = {
    "clean": Trial("own"),
    "clean, with depth": Trial("own", has_depth=True),
    "other parts": Trial("other"),
    "other parts, with depth": Trial("other", has_depth=True),
    "clutter only": Trial("clutter"),
    "look-alike parts": Trial("look-alike"),
    "look-alike parts, with depth": Trial("look-alike", has_depth=True),
    "blur": Trial("own", fault=_blurred),
    "darkness": Trial("own", fault=_darkened),
    "depth 10% off": Trial("own", has_depth=True, fault=_with_scaled_depth),
    "depth shifted": Trial("own", has_depth=True, fault=_with_shifted_depth),
    "depth without the parts": Trial("own", has_depth=True, fault=_with_flat_depth),
}


class Scenes(NamedTuple):
    """How the trials' scenes are rendered. Those that `folder` has are used again."""

    folder: Path
    model: str
    objects: tuple[Path, ...]  # the model's files; none for the shipped parts
    unit: str | None
    count: int  # for each fault
    seed: int
    engine: str

    def test_set(self, name: str, classes: Sequence[RigidClass]) -> RigidTestSet:
        """Return a trial's cases, for an estimator with these classes."""
        trial = TRIALS[name]
        data = self._render(trial.shows)
        if trial.shows != "own":
            cases = [self._without_copies(data, index, trial.has_depth) for index in range(self.count)]
            return RigidTestSet(name, data.split, cases, models={})
        count = self.count if trial.fault else CLEAN_SHARE * self.count
        test_set = read_dataset_cases(data, name, classes, count, trial.has_depth)
        if trial.fault is None:
            return test_set
        cases = [self._with_fault(case, trial.fault, index) for index, case in enumerate(test_set.cases)]
        return replace(test_set, cases=cases)

    def _render(self, shows: str) -> synthgen.Dataset:
        assets = SHIPPED_ROOT / "assets"
        if shows == "own":
            files = {"objects": self.objects, "unit": self.unit}
        elif shows == "look-alike":
            files = {"objects": self._write_look_alikes(), "unit": "mm"}
        elif shows == "other":
            files = {"objects": assets / ("parts" if self.objects else "clutter/tools")}
        else:
            files = {"objects": assets / "clutter/household"}
        sets = ["validation_every=0", f"textures.seed={self.seed}"]
        spec = synthgen.spec_from_options(task="objects", sets=sets, **files)
        count = CLEAN_SHARE * self.count if shows == "own" else self.count
        passes = [] if shows == "clutter" else ["sensor_depth"]
        seed = self.seed + SCENE_KINDS.index(shows)  # With one seed, all kinds would share their rooms and cameras.
        synthgen.render_dataset(spec, self.folder / shows, count, seed=seed, passes=passes, engine=self.engine)
        return synthgen.Dataset(self.folder / shows)

    def _write_look_alikes(self) -> Path:
        """Write a longer version of each of the model's objects, in its colours, and return their folder."""
        folder = self.folder / "look-alike-meshes"
        folder.mkdir(parents=True, exist_ok=True)
        _, card = load_card(self.model, RigidCard, ["rigid"])
        for index, each in enumerate(card.objects):
            millimetres = 1000 * each.mesh.vertices
            millimetres[:, np.ptp(millimetres, axis=0).argmax()] *= LOOK_ALIKE_STRETCH
            colors = each.mesh.colors if each.has_colors else None
            (folder / f"longer{index}.ply").write_bytes(encode_ply(millimetres, each.mesh.faces, colors))
        return folder

    def _without_copies(self, data: synthgen.Dataset, index: int, has_depth: bool) -> RigidCase:
        return RigidCase(str(index), lambda: load_photograph(data, index, has_depth), has_depth, truths=[])

    def _with_fault(self, case: RigidCase, fault: Fault, index: int) -> RigidCase:
        return replace(case, load=lambda: fault(case.load(), np.random.default_rng([self.seed, index])))
