"""The three networks together, for a robot's program to call between its moves."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.errors import InputError
from synthgen.fitting.same_robot import differing_part
from synthgen.geometry.planar import Pose
from synthgen.images import Photo, photograph
from synthgen.methods.three_step import steps
from synthgen.methods.three_step.model import Model
from synthgen.methods.three_step.steps import Estimate, View


class Locator:
    """`models` are runs' folders or files of weights, in any order. A step without one uses the shipped weights."""

    def __init__(self, *models: str | os.PathLike[str], device: str = "auto") -> None:
        self._device, self.models = device, dict[str, Model]()
        self.sources: dict[str, str] = {}
        for path in models:
            self._add(Model.load(path, device), os.fspath(path))

    def model(self, step: str) -> Model:
        """The `coarse`, `tool` or `fine` network."""
        if step not in self.models:
            self._add(Model.load(f"shipped:{step}", self._device), f"shipped:{step}")
        return self.models[step]

    def coarse(self, images: Sequence[Photo]) -> Estimate:
        """The object's pose from one photograph of each camera, with the arm in any pose."""
        return steps.fuse([self.overview(image) for image in _listed(images)])

    def fine(self, images: Sequence[Photo], tool: ArrayLike, after: Estimate | None = None) -> Estimate:
        """From photographs with the tool pointing down above the object, at its (x, y, heading) in the base frame.

        The views of the estimate that this comes `after` count too.
        """
        given = np.asarray(tool, float)
        if given.shape != (3,) or not np.isfinite(given).all() or np.abs(given[:2]).max() > 10:
            raise InputError(f"Expected the tool's x and y in metres and its heading in radians, not {tool!r}.")
        views = [self.close_up(image, Pose(*given.tolist())) for image in _listed(images)]
        return steps.fuse([*(after.views if after else ()), *views])

    def find_tool(self, image: Photo) -> tuple[float, float]:
        """The pixel of the tool's tip."""
        return steps.find_tip(self.model("tool"), photograph(image)).tip or (np.nan, np.nan)

    def overview(self, image: Photo) -> View:
        return steps.overview(self.model("coarse"), photograph(image))

    def close_up(self, image: Photo, tool: Pose) -> View:
        found = steps.find_tip(self.model("tool"), photograph(image))
        return steps.close_up(self.model("fine"), found, self.zoom, tool)

    @property
    def zoom(self) -> float:
        """How many times smaller a close-up is than its view."""
        return self.model("fine").card.zoom / self.model("tool").card.zoom

    @staticmethod
    def draw(estimate: Estimate) -> Image.Image:
        """The views, their close-ups, and the belief from above."""
        from synthgen.methods.three_step.picture import picture

        return picture(estimate)

    def check_robot(self, step: str, tool_frame: Mapping[str, Any], whose: str) -> None:
        """Refuse a network that was trained on another robot than the one that `tool_frame` describes."""
        if part := differing_part(vars(self.model(step).card.tool_frame), tool_frame):
            raise InputError(
                f"The {step} network ({self.sources[step]}) is for another {part} than {whose}. "
                "Render and train all the networks with the same scene, and give each run with --model."
            )

    def _add(self, model: Model, source: str) -> None:
        step = model.card.name
        if step in self.models:
            raise InputError(f"{self.sources[step]} and {source} are both {step} networks. Give one of each kind.")
        self.models[step], self.sources[step] = model, source
        first = next(iter(self.models))
        try:
            self.check_robot(step, vars(self.models[first].card.tool_frame), self.sources[first])
        except InputError:
            del self.models[step], self.sources[step]
            raise


def _listed(images: Sequence[Photo]) -> Sequence[Photo]:
    one = isinstance(images, str | Path | Image.Image) or (isinstance(images, np.ndarray) and images.ndim < 4)
    if not one and not len(images):
        raise InputError("Expected at least one image.")
    return [images] if one else images  # type: ignore[list-item]
