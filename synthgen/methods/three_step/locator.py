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
from synthgen.images import Photo, as_rgb_array
from synthgen.methods.three_step import steps
from synthgen.methods.three_step.card import DESIGNS, ThreeStepCard
from synthgen.methods.three_step.picture import draw_estimate
from synthgen.methods.three_step.predictor import Predictor
from synthgen.methods.three_step.steps import Estimate, View
from synthgen.training.inference import SavedModel

_MAX_TOOL_DISTANCE = 10  # Metres from the base, on each axis. A larger value was most likely given in millimetres.


class Locator:
    """Finds a block on the robot's support, in photographs from cameras that are not calibrated.

    `models` are runs' folders or files of weights, in any order. A step without one uses the shipped weights.
    """

    def __init__(self, *models: str | os.PathLike[str], device: str = "auto") -> None:
        self._device = device
        self.models: dict[str, Predictor] = {}  # those loaded so far, by step
        self.sources: dict[str, str] = {}  # where each was loaded from
        for path in models:
            self._add(os.fspath(path))

    def model(self, step: str) -> Predictor:
        """Return the `coarse`, `tool` or `fine` network. A shipped one is loaded when it is first needed."""
        if step not in self.models:
            self._add(f"shipped:{step}")
        return self.models[step]

    def coarse(self, images: Sequence[Photo], *, present: bool = False) -> Estimate:
        """Return the object's pose from one photograph of each camera, with the arm in any pose.

        If the robot and one object are known to be `present`, the most probable pose is the answer, however unsure.
        """
        return steps.fuse([self.overview(image) for image in _as_sequence(images)], present=present)

    def fine(
        self, images: Sequence[Photo], tool: ArrayLike, after: Estimate | None = None, *, present: bool = False
    ) -> Estimate:
        """Return the object's pose from photographs with the tool pointing down above it.

        `tool` is the tool's (x, y, heading) in the base frame, in metres and radians. The views of the estimate that
        this comes `after` count too.
        """
        tool_pose = _as_tool_pose(tool)
        earlier_views = after.views if after else ()
        close_ups = [self.close_up(image, tool_pose) for image in _as_sequence(images)]
        return steps.fuse([*earlier_views, *close_ups], present=present)

    def find_tool(self, image: Photo) -> tuple[float, float]:
        """Return the (u, v) pixel of the tool's tip."""
        view = steps.find_tip(self.model("tool"), as_rgb_array(image))
        return view.tip or (np.nan, np.nan)

    def overview(self, image: Photo) -> View:
        """Return the coarse network's view of one photograph."""
        pixels = as_rgb_array(image)
        nominal_view = self.model("coarse").card.nominal_view
        if nominal_view:
            nominal_view.check_aspect_ratio(pixels)
        return steps.predict_overview(self.model("coarse"), pixels)

    def close_up(self, image: Photo, tool: Pose) -> View:
        """Return the fine network's view of one photograph, taken with the tool at this pose in the base frame."""
        tip_view = steps.find_tip(self.model("tool"), as_rgb_array(image))
        return steps.predict_close_up(self.model("fine"), tip_view, self.zoom, tool)

    @property
    def zoom(self) -> float:
        """How many times smaller a close-up is than the view in which the tool was found."""
        return self.model("fine").card.zoom / self.model("tool").card.zoom

    @staticmethod
    def draw(estimate: Estimate) -> Image.Image:
        """Return a picture of the views, their close-ups, and the belief from above."""
        return draw_estimate(estimate)

    def check_robot(self, step: str, tool_frame: Mapping[str, Any], whose: str) -> None:
        """Refuse a network that was trained on another robot than the one that `tool_frame` describes.

        `whose` names that robot in the message, as in "that of frames.json".
        """
        part = differing_part(vars(self.model(step).card.tool_frame), tool_frame)
        if part:
            raise InputError(
                f"The {step} network ({self.sources[step]}) is for another {part} than {whose}. "
                "Render and train all the networks with the same scene, and give each run with --model."
            )

    def _add(self, source: str) -> None:
        """Load a network, unless its step has one already or it is for another robot than the first."""
        saved = SavedModel(source, self._device, ThreeStepCard, DESIGNS, "synthgen.methods.three_step.model:Model")
        model = Predictor(saved.card, saved.run)
        step = model.card.name
        if step in self.models:
            raise InputError(f"{self.sources[step]} and {source} are both {step} networks. Give one of each kind.")
        self.models[step] = model
        self.sources[step] = source
        first = next(iter(self.models))
        try:
            self.check_robot(step, vars(self.models[first].card.tool_frame), self.sources[first])
        except InputError:
            del self.models[step]
            del self.sources[step]
            raise


def _as_tool_pose(tool: ArrayLike) -> Pose:
    values = np.asarray(tool, float)
    if values.shape != (3,) or not np.isfinite(values).all() or np.abs(values[:2]).max() > _MAX_TOOL_DISTANCE:
        raise InputError(f"Expected the tool's x and y in metres and its heading in radians, not {tool!r}.")
    return Pose(*values.tolist())


def _as_sequence(images: Sequence[Photo]) -> Sequence[Photo]:
    """Return the photographs as they are, or in a list if the caller gave a single one."""
    is_single_array = isinstance(images, np.ndarray) and images.ndim < 4
    if is_single_array or isinstance(images, str | Path | Image.Image):
        return [images]  # type: ignore[list-item]
    if not len(images):
        raise InputError("Expected at least one image.")
    return images
